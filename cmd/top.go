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
	var format string
	c := &cobra.Command{
		Use:   "top",
		Short: "Watch what the GPUs are doing now",
		Long: `Show each GPU's state, bandwidth, matrix use and clock over the last second, with a
short history, the busiest kernels and any doubt about the figures. The arrow keys scroll,
and q quits. To a pipe it prints plain lines, and --format json prints one reading.

It attaches to your running recorders, or else to the node's exporter. If there is neither,
it samples by itself and writes nothing, and gives way to anyone who records.`,
		Example: `  rocspm top
  rocspm top --refresh 1s --duration 1m > gpus.log
  rocspm top --format json
  rocspm top --simulate mi300x:2`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if t.Refresh < 100*time.Millisecond {
				return usagef("--refresh must be at least 100ms")
			}
			t.Stdin, t.Stdout, t.Stderr = c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr()
			t.JSON = format == "json"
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
	choiceFlag(c, &format, "format", "text keeps watching, and json prints one reading", "text", "json")
	machineFlags(c, &t.Machine)
	c.MarkFlagsMutuallyExclusive("pid", "device")
	c.MarkFlagsMutuallyExclusive("pid", "simulate")
	return c
}
