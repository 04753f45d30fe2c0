package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/doctor"
)

type doctorFlags struct {
	machine                host.Options
	selfTest, force        bool
	output, replay, format string
}

// diagnosis is what doctor prints.
type diagnosis struct {
	Simulated bool             `json:"simulated"`
	Findings  []doctor.Finding `json:"findings"`
	Bundle    string           `json:"bundle,omitempty"`
}

func newDoctor() *cobra.Command {
	var f doctorFlags
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can record, and say how to cure what cannot",
		Long: `Check the driver, permissions, runtime, profiler lock, virtualization and compiler.

--self-test also samples one GPU for 25 ms, to settle what rocspm has had to assume
about the hardware. Run it while a workload keeps that GPU busy. It writes a bundle of
findings, packets and raw samples for a bug report, with no environment or host name.`,
		Example: "  rocspm doctor\n" +
			"  rocspm doctor --self-test --device 0\n" +
			"  rocspm doctor --replay bundle.zip",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, _ []string) error { return f.run(c.Context(), c.OutOrStdout()) },
	}
	c.Flags().BoolVar(&f.selfTest, "self-test", false,
		"take a short recording, and check the hardware against rocspm's assumptions")
	c.Flags().StringVarP(&f.output, "output", "o", "",
		"the self-test's bundle, a zip `file` (default: a new name in this folder)")
	c.Flags().BoolVar(&f.force, "force", false, "replace a bundle that exists")
	c.Flags().StringVar(&f.replay, "replay", "", "judge the samples in a `bundle` again; no GPU is needed")
	choiceFlag(c, &f.format, "format", "what to print", "table", "json")
	machineFlags(c, &f.machine)
	c.MarkFlagsMutuallyExclusive("replay", "self-test")
	return c
}

func (f *doctorFlags) run(ctx context.Context, w io.Writer) error {
	if f.output != "" && !f.selfTest {
		return usagef("-o names the bundle of --self-test")
	}
	d := diagnosis{Simulated: f.machine.Simulate != ""}
	var evidence *doctor.Evidence
	var err error
	if f.replay != "" {
		evidence, err = doctor.ReadBundle(f.replay)
	} else {
		d.Findings = doctor.Examine(f.machine)
	}
	if f.selfTest {
		today := time.Now().Format(time.DateOnly)
		d.Bundle = cmp.Or(f.output, fmt.Sprintf("rocspm-self-test-%s-%d.zip", today, os.Getpid()))
		if evidence, err = f.test(ctx, d); err != nil {
			d.Bundle = ""
		}
	}
	if err == nil && evidence != nil {
		var findings []doctor.Finding
		findings, d.Simulated, err = doctor.Judge(evidence)
		d.Findings = append(d.Findings, findings...)
	}
	if err = errors.Join(err, d.print(w, f.format)); err != nil {
		return err
	}
	if slices.ContainsFunc(d.Findings, func(f doctor.Finding) bool { return f.Status == doctor.Fail }) {
		return &exitError{status: statusFailure}
	}
	return nil
}

func (f *doctorFlags) test(ctx context.Context, d diagnosis) (*doctor.Evidence, error) {
	gpu, err := f.machine.One()
	if err != nil {
		return nil, fmt.Errorf("no self-test: %w", err)
	}
	file, err := outfile.Create(d.Bundle, outfile.Options{Force: f.force})
	if err != nil {
		return nil, err
	}
	ctx, stop, err := holdingGPU(ctx)
	if err != nil {
		file.Abort()
		return nil, err
	}
	defer stop()
	evidence, err := doctor.SelfTest(ctx, gpu)
	if err == nil {
		err = doctor.WriteBundle(file, evidence, d.Findings)
	}
	if err != nil {
		file.Abort()
		return nil, fmt.Errorf("no self-test: %w", err)
	}
	return evidence, file.Close()
}

func (d diagnosis) print(w io.Writer, format string) error {
	if len(d.Findings) == 0 {
		return nil
	}
	if format == "json" {
		return printJSON(w, d)
	}
	if d.Simulated {
		fmt.Fprint(w, "Simulated: these findings say nothing about any hardware.\n\n")
	}
	var rows [][]string
	for _, f := range d.Findings {
		if f.FoundIn != "" {
			f.Detail += ", found in " + f.FoundIn
		}
		for i, line := range wrap(f.Detail, 66) {
			if i > 0 {
				f.Check, f.Status = "", ""
			}
			rows = append(rows, []string{f.Check, string(f.Status), line})
		}
	}
	err := term.Table(w, []string{"CHECK", "RESULT", "DETAIL"}, rows)
	if err == nil && d.Bundle != "" {
		_, err = fmt.Fprintf(w, "\nWrote %s: findings, packets and raw samples, for a bug report.\n",
			text.Line(d.Bundle))
	}
	return err
}

// wrap breaks text into lines between words.
func wrap(s string, width int) []string {
	lines := []string{""}
	for _, word := range strings.Fields(s) {
		if last := &lines[len(lines)-1]; *last == "" || len(*last)+len(word) < width {
			*last = strings.TrimSpace(*last + " " + word)
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
