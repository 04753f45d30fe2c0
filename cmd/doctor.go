package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/driver/doctor"
)

func newDoctor() *cobra.Command {
	var o doctor.Options
	var format string
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can record, and say how to cure what cannot",
		Long: `Check the driver, permissions, runtime, profiler lock, virtualization and compiler.

--verify also runs small kernels of known work on one idle GPU, records them as record
does, and compares bytes, FLOPs, times and verdicts with the known answers. Run it
first on a real GPU. It takes under a minute, and at most 512 MiB of the GPU's memory.

--self-test runs no kernel. It samples one GPU for 25 ms, to settle what rocspm has had
to assume about the hardware. Run it while a workload keeps that GPU busy.

Both write a bundle of findings, packets and samples for a bug report, with no
environment or host name.`,
		Example: "  rocspm doctor\n" +
			"  rocspm doctor --verify --device 0\n" +
			"  rocspm doctor --replay bundle.zip",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error {
			if o.Bundle != "" && !o.SelfTest && !o.Verify {
				return usagef("-o names the bundle of --verify or --self-test")
			}
			d, err := doctor.Diagnose(c.Context(), o)
			if len(d.Findings) > 0 {
				err = errors.Join(err, show(c, format, d))
			}
			if err == nil && d.Failed() {
				return &exitError{status: statusFailure}
			}
			return err
		},
	}
	c.Flags().BoolVar(&o.Verify, "verify", false,
		"run kernels of known work on an idle GPU, and check rocspm's figures against them")
	c.Flags().BoolVar(&o.SelfTest, "self-test", false,
		"take a short recording, and check the hardware against rocspm's assumptions")
	c.Flags().StringVarP(&o.Bundle, "output", "o", "",
		"the bundle, a zip `file` (default: a new name in this folder)")
	c.Flags().BoolVar(&o.Force, "force", false, "replace a bundle that exists")
	c.Flags().StringVar(&o.Replay, "replay", "", "judge the samples in a `bundle` again; no GPU is needed")
	choiceFlag(c, &format, "format", "what to print", "table", "json")
	machineFlags(c, &o.Machine)
	c.MarkFlagsMutuallyExclusive("replay", "self-test")
	c.MarkFlagsMutuallyExclusive("replay", "verify")
	return c
}
