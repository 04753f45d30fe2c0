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

--self-test also samples one GPU for 25 ms, to settle what rocspm has had to assume
about the hardware. Run it while a workload keeps that GPU busy. It writes a bundle of
findings, packets and raw samples for a bug report, with no environment or host name.`,
		Example: "  rocspm doctor\n" +
			"  rocspm doctor --self-test --device 0\n" +
			"  rocspm doctor --replay bundle.zip",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error {
			if o.Bundle != "" && !o.SelfTest {
				return usagef("-o names the bundle of --self-test")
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
	c.Flags().BoolVar(&o.SelfTest, "self-test", false,
		"take a short recording, and check the hardware against rocspm's assumptions")
	c.Flags().StringVarP(&o.Bundle, "output", "o", "",
		"the self-test's bundle, a zip `file` (default: a new name in this folder)")
	c.Flags().BoolVar(&o.Force, "force", false, "replace a bundle that exists")
	c.Flags().StringVar(&o.Replay, "replay", "", "judge the samples in a `bundle` again; no GPU is needed")
	choiceFlag(c, &format, "format", "what to print", "table", "json")
	machineFlags(c, &o.Machine)
	c.MarkFlagsMutuallyExclusive("replay", "self-test")
	return c
}
