package cmd

import (
	"context"
	"fmt"
	"io"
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
		Long: `Play ping-pong with a GPU's first XCC through host memory: it waits for a
value that the CPU writes, reads its clock, and writes one back. SPM is not used.
Without --device, the first GPU that an application would see is measured.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, _ []string) error { return f.run(c.Context(), c.OutOrStdout()) },
	}
	c.Flags().IntVar(&f.iterations, "iterations", 1000, "how many `rounds` to time")
	c.Flags().Var((*timeValue)(&f.timeout), "timeout", "give up after this long, and let the queue run out")
	choiceFlag(c, &f.format, "format", "what to print", "table", "json")
	deviceFlag(c, &f.machine)
	simulateFlags(c, &f.machine)
	return c
}

func (f *latencyFlags) run(ctx context.Context, w io.Writer) error {
	if f.iterations < 1 || f.iterations > doctor.MaxIterations || f.timeout == 0 {
		return usagef("--iterations must be from 1 to %s, and --timeout more than zero",
			text.Count(doctor.MaxIterations))
	}
	f.machine.Override = true // what AMD refuses is SPM
	gpu, err := f.machine.One()
	if err != nil {
		return err
	}
	ctx, stop, err := holdingGPU(ctx)
	if err != nil {
		return err
	}
	defer stop()
	device, err := gpu.Open()
	if err != nil {
		return err
	}
	defer device.Close()
	late := fmt.Errorf("timed out in %v; raise --timeout, or lower --iterations", f.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, late)
	defer cancel()
	r, err := doctor.MeasureLatency(ctx, device, gpu.Product.XCCs, f.iterations)
	if err != nil {
		return fmt.Errorf("%v: %w", gpu, err)
	}
	if f.format == "json" {
		return printJSON(w, struct {
			GPU       int  `json:"gpu"`
			Simulated bool `json:"simulated"`
			*doctor.Latency
		}{gpu.Index, gpu.Simulated, r})
	}
	if gpu.Simulated {
		fmt.Fprintln(w, "Simulated: these are round trips between two threads, and say nothing about a GPU.")
	}
	fmt.Fprintf(w, "%v, %s rounds\n", gpu, text.Count(int64(r.Iterations)))
	fmt.Fprintf(w, "round trip    minimum %s, median %s, 99th percentile %s\n",
		text.Duration(r.MinNs), text.Duration(r.MedianNs), text.Duration(r.P99Ns))
	_, err = fmt.Fprintf(w, "clock offset  %d ns, error bound %s (CLOCK_BOOTTIME less the GPU's clock at %s)\n",
		r.OffsetNs, text.Duration(r.OffsetErrorNs), text.SI(r.TickHz, "Hz"))
	if !r.Consistent {
		_, err = fmt.Fprintln(w, "warning: the rounds disagree about the offset, "+
			"so the GPU's clock does not tick at that rate")
	}
	return err
}
