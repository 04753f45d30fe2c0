package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/doctor"
)

type latencyFlags struct {
	machine    host.Options
	iterations int
	timeout    time.Duration
	format     string
}

func newLatency() *cobra.Command {
	f := latencyFlags{timeout: 10 * time.Second}
	c := &cobra.Command{
		Use:   "latency",
		Short: "Time CPU-GPU round trips, and bound the offset between their clocks",
		Long: `Measure how quickly the CPU and a GPU can signal each other through host memory. In each
round, the GPU waits for a value that the CPU writes, reads its own clock, and writes a value
back. That also bounds the offset between their clocks. No counters are sampled.

Without --device, the first GPU that an application would see is measured.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
	}
	c.Flags().IntVar(&f.iterations, "iterations", 1000, "how many `rounds` to time")
	c.Flags().Var((*timeValue)(&f.timeout), "timeout", "give up after this long, and let the queue run out")
	choiceFlag(c, &f.format, "format", "what to print", "table", "json")
	deviceFlag(c, &f.machine)
	simulateFlags(c, &f.machine)
	return c
}

func (f *latencyFlags) run(c *cobra.Command, _ []string) error {
	if f.iterations < 1 || f.iterations > doctor.MaxIterations || f.timeout == 0 {
		return usagef("--iterations must be from 1 to %s, and --timeout more than zero",
			text.Count(doctor.MaxIterations))
	}
	result, err := doctor.RunLatency(c.Context(), f.machine, f.iterations, f.timeout)
	if err != nil {
		return err
	}
	return show(c, f.format, result)
}
