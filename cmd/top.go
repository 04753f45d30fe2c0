package cmd

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/driver/record"
	"github.com/rocspm/rocspm/internal/driver/top"
)

func newTop() *cobra.Command {
	t := top.Top{Refresh: 250 * time.Millisecond}
	c := &cobra.Command{
		Use:   "top",
		Short: "Watch what the GPUs are doing now",
		Long: `Show each GPU's state, bandwidth, matrix use and clock over the last second, with a
short history and the busiest kernels. q quits. To a pipe it prints plain lines.

It attaches to your running recorders. If there are none, or you choose GPUs, it
samples by itself and writes nothing. It then holds the GPUs, so quit it before you record.`,
		Example: "  rocspm top\n  rocspm top --refresh 1s --duration 1m > gpus.log\n  rocspm top --simulate mi300x:2",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if t.Refresh < 100*time.Millisecond {
				return usagef("--refresh must be at least 100ms")
			}
			t.Stdin, t.Stdout, t.Stderr = c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr()
			err := t.Run()
			if errors.Is(err, record.ErrReported) {
				return &exitError{status: statusFailure}
			}
			return err
		},
	}
	c.Flags().IntSliceVar(&t.PIDs, "pid", nil, "process `id` of the recorder to watch (default: all of yours)")
	c.Flags().Var((*timeValue)(&t.Refresh), "refresh", "time between updates")
	c.Flags().Var((*timeValue)(&t.Duration), "duration", "end after this long")
	machineFlags(c, &t.Machine)
	c.MarkFlagsMutuallyExclusive("pid", "device")
	c.MarkFlagsMutuallyExclusive("pid", "simulate")
	return c
}
