package doctor

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// GPULatency is the result of 'rocspm latency'.
type GPULatency struct {
	GPU       int  `json:"gpu"`
	Simulated bool `json:"simulated"`
	*Latency
	name string
}

// RunLatency measures the one GPU that the options choose.
func RunLatency(ctx context.Context, machine host.Options, iterations int, timeout time.Duration) (*GPULatency, error) {
	machine.Override = true // AMD refuses only SPM on some GPUs, and this check does not use it
	gpu, err := machine.One()
	if err != nil {
		return nil, err
	}
	ctx, stop, err := app.HoldingGPU(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	device, err := gpu.Open()
	if err != nil {
		return nil, err
	}
	defer device.Close()
	late := fmt.Errorf("timed out in %v; raise --timeout, or lower --iterations", timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
	defer cancel()
	r, err := MeasureLatency(ctx, device, gpu.Product.XCCs, iterations)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", gpu, err)
	}
	return &GPULatency{gpu.Index, gpu.Simulated, r, gpu.String()}, nil
}

// Print writes the round-trip times and the clock offset as text.
func (r *GPULatency) Print(w io.Writer) error {
	if r.Simulated {
		fmt.Fprintln(w, "Simulated: these are round trips between two threads, and say nothing about a GPU.")
	}
	fmt.Fprintf(w, "%v, %s rounds\n", r.name, text.Count(int64(r.Iterations)))
	fmt.Fprintf(w, "round trip    minimum %s, median %s, 99th percentile %s\n",
		text.Duration(r.MinNs), text.Duration(r.MedianNs), text.Duration(r.P99Ns))
	_, err := fmt.Fprintf(w, "clock offset  %d ns, error bound %s (CLOCK_BOOTTIME less the GPU's clock at %s)\n",
		r.OffsetNs, text.Duration(r.OffsetErrorNs), text.SI(r.TickHz, "Hz"))
	if !r.Consistent {
		_, err = fmt.Fprintln(w, "warning: the rounds disagree about the offset, "+
			"so the GPU's clock does not tick at that rate")
	}
	return err
}
