package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// Options says what Diagnose does.
type Options struct {
	Machine  host.Options
	SelfTest bool
	// Bundle is the file for the self-test's evidence. If it is empty, a new name is chosen.
	Bundle string
	// Force allows an existing bundle to be replaced.
	Force bool
	// Replay names a bundle to judge again. This machine is then not examined.
	Replay string
}

// Diagnosis is the result of 'rocspm doctor'.
type Diagnosis struct {
	Simulated bool      `json:"simulated"`
	Findings  []Finding `json:"findings"`
	Bundle    string    `json:"bundle,omitempty"`
}

// Diagnose runs the checks that the options ask for. With an error, it still returns the findings so far.
func Diagnose(ctx context.Context, o Options) (*Diagnosis, error) {
	d := &Diagnosis{Simulated: o.Machine.Simulate != ""}
	if o.Replay != "" {
		evidence, err := ReadBundle(o.Replay)
		if err != nil {
			return d, err
		}
		return d, d.judge(evidence)
	}
	d.Findings = Examine(o.Machine)
	if !o.SelfTest {
		return d, nil
	}
	today := time.Now().Format(time.DateOnly)
	o.Bundle = cmp.Or(o.Bundle, fmt.Sprintf("rocspm-self-test-%s-%d.zip", today, os.Getpid()))
	evidence, err := runSelfTest(ctx, o, d.Findings)
	if err != nil {
		return d, err
	}
	d.Bundle = o.Bundle
	return d, d.judge(evidence)
}

func (d *Diagnosis) judge(evidence *Evidence) error {
	findings, simulated, err := Judge(evidence)
	d.Findings = append(d.Findings, findings...)
	d.Simulated = simulated
	return err
}

// runSelfTest runs the self-test, and writes its bundle.
func runSelfTest(ctx context.Context, o Options, findings []Finding) (*Evidence, error) {
	gpu, err := o.Machine.One()
	if err != nil {
		return nil, fmt.Errorf("no self-test: %w", err)
	}
	ctx, stop, err := app.HoldingGPU(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	file, err := outfile.Create(o.Bundle, outfile.Options{Force: o.Force})
	if err != nil {
		return nil, err
	}
	evidence, err := SelfTest(ctx, gpu)
	if err == nil {
		err = WriteBundle(file, evidence, findings)
	}
	if err != nil {
		file.Abort()
		return nil, fmt.Errorf("no self-test: %w", err)
	}
	return evidence, file.Close()
}

// Failed reports whether any check has failed.
func (d *Diagnosis) Failed() bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Status == Fail })
}

// Print writes a table.
func (d *Diagnosis) Print(w io.Writer) error {
	if d.Simulated {
		fmt.Fprint(w, "Simulated: these findings say nothing about any hardware.\n\n")
	}
	var rows [][]string
	for _, f := range d.Findings {
		if f.FoundIn != "" {
			f.Detail += ", found in " + f.FoundIn
		}
		width := 66
		for word := range strings.FieldsSeq(f.Detail) {
			width = max(width, len(word)) // a path must stay whole
		}
		check, status := f.Check, string(f.Status)
		for _, line := range term.Wrap(f.Detail, width) {
			rows = append(rows, []string{check, status, line})
			check, status = "", ""
		}
	}
	err := term.Table(w, []string{"CHECK", "RESULT", "DETAIL"}, rows)
	if err == nil && d.Bundle != "" {
		_, err = fmt.Fprintf(w, "\nWrote %s: findings, packets and raw samples, for a bug report.\n",
			text.Line(d.Bundle))
	}
	return err
}
