// Package verdict says what limits a kernel, how that is known, and what to change.
//
// A signal is the load on one part of the GPU, as a share of that part's peak. A kernel is limited by the
// busiest unit if that reaches BoundFrom. If none does, the verdict rests on the length of its calls, the size
// of its grid and how much its waves wait. There is no verdict when the counters cannot rule the alternatives
// out, or when the counts may belong to another kernel. Package analysis judges stretches of time by the same
// signals.
package verdict

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Signal is a figure that a kernel or a stretch of time is judged by.
type Signal int

// The signals.
const (
	SignalBusy Signal = iota
	SignalBandwidth
	SignalMatrix
	SignalVector
	SignalOccupancy
	SignalLDS
	SignalPath
	// SignalCount is their number.
	SignalCount
)

// Signals has the value of each Signal, and NaN for those that the counters do not give.
type Signals [SignalCount]float64

// Sources names the metrics that each Signal comes from.
var Sources = [SignalCount]struct {
	// Whole is the metric that measures all of the signal.
	Whole string
	// Parts are the prefixes of metrics that each measure some of it.
	Parts []string
}{
	SignalBusy:      {"gpu_busy", nil},
	SignalBandwidth: {"memory_bandwidth", []string{"read_bandwidth", "write_bandwidth"}},
	SignalMatrix:    {"mfma_util", []string{"matrix_flops_"}},
	SignalVector:    {"valu_util", []string{"vector_flops_"}},
	SignalOccupancy: {"occupancy", nil},
	SignalLDS:       {"lds_util", nil},
	SignalPath:      {"vmem_util", nil},
}

const (
	// BoundFrom is the load from which a unit is the limit. Well-tuned kernels reach 60 to 80% of a
	// nominal peak.
	BoundFrom = 0.60
	// pathFrom is the same for SignalPath.
	pathFrom = 0.70
)

// unit is a part of the GPU whose peak can be the limit.
type unit struct {
	signal  Signal
	verdict ledger.Verdict
	name    string
}

var units = [...]unit{
	{SignalBandwidth, ledger.VerdictBandwidth, "bandwidth"},
	{SignalMatrix, ledger.VerdictMatrix, "matrix"},
	{SignalVector, ledger.VerdictVector, "vector"},
	{SignalLDS, ledger.VerdictLDS, "LDS"},
}

// byLoad returns the units, the busiest first and the unknown last.
func (s *Signals) byLoad() [len(units)]unit {
	sorted := units
	slices.SortStableFunc(sorted[:], func(a, b unit) int { return cmp.Compare(s[b.signal], s[a.signal]) })
	return sorted
}

// Busiest returns the load of the busiest unit, or 0 if none is known.
func (s *Signals) Busiest() float64 { return orZero(s[s.byLoad()[0].signal]) }

// complete reports whether the load of every unit is known.
func (s *Signals) complete() bool {
	return !slices.ContainsFunc(units[:], func(u unit) bool { return math.IsNaN(s[u.signal]) })
}

// Limit returns the unit that sets the pace, if any does. The memory path is also busy while it waits
// for the others, so it is the limit only when none of them is.
func (s *Signals) Limit() ledger.Verdict {
	if busiest := s.byLoad()[0]; s[busiest.signal] >= BoundFrom {
		return busiest.verdict
	}
	if s.complete() && s[SignalPath] >= pathFrom {
		return ledger.VerdictMemoryPath
	}
	return ""
}

// orZero takes an unknown value for zero.
func orZero(v float64) float64 {
	if math.IsNaN(v) {
		return 0
	}
	return v
}
