package output

import (
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Kernel is all the dispatches of one name, as in 'rocspm report --format json'. docs/kernels.md
// says what its figures mean.
type Kernel struct {
	Name              string
	Calls, Overlapped int64
	Duration          time.Duration // of all calls
	Sampled           time.Duration // the part of that which Metrics and Counters cover
	P50, P99          time.Duration // of one call

	// Metrics, their standard Errors and Counters go by name. NaN stands for no value.
	Metrics, Errors, Counters map[string]float64
	Method                    string // "shared" or "fitted"

	Verdict          string // empty if the counters cannot tell
	Evidence, Advice []string
}

// ReadKernels returns the kernels of a capture, longest first. If the capture is damaged, it returns
// those before the damage, and an error.
func ReadKernels(path string) (all []Kernel, err error) {
	err = asFile(path, func(path string) error {
		c, err := analysis.ReadAll(path, func() (capture.Source, error) { return ingest.Open(path) })
		if c == nil {
			return err
		}
		for _, e := range job.Combine(c).Kernels {
			all = append(all, newKernel(&e.Entry))
		}
		return err
	})
	return all, err
}

func newKernel(e *ledger.Entry) Kernel {
	return Kernel{
		Name: e.Name, Calls: e.Calls, Overlapped: e.Overlapped,
		Duration: time.Duration(e.DurationNs), Sampled: time.Duration(e.SampledNs),
		P50: time.Duration(e.P50Ns), P99: time.Duration(e.P99Ns),
		Metrics: e.Metrics, Errors: e.Errors, Counters: e.Counters, Method: string(e.Method),
		Verdict: string(e.Verdict), Evidence: e.Evidence, Advice: e.Advice,
	}
}
