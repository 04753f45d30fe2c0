package metrics

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// timedCounters are those that per_cycle takes. An idle GPU's clock is slow, so a count over the
// cycles of a window would understate idle time. Each sample's count is therefore turned into
// nanoseconds, at that sample's clock, and those are summed beside the counts.
// Reduced captures hold those sums, so a change to this list needs a migration.
var timedCounters = []string{
	BusyCounter, "SQ_BUSY_CYCLES", "SQ_BUSY_CU_CYCLES", "SQ_WAVE_CYCLES", "SQ_ACTIVE_INST_VALU",
	"SQ_ACTIVE_INST_VALU2", "SQ_VALU_MFMA_BUSY_CYCLES", "SQ_INST_CYCLES_SALU", "SQ_LDS_IDX_ACTIVE",
	"SQ_LDS_BANK_CONFLICT", "TA_TA_BUSY", "TCP_TCP_TA_DATA_STALL_CYCLES", "SQ_ACTIVE_INST_SCA",
	"SQ_ACTIVE_INST_LDS", "SQ_ACTIVE_INST_VMEM", "SQ_ACTIVE_INST_FLAT", vmemSubset,
}

// Clock says where the cycles of a stream's windows come from.
type Clock struct {
	// Counter is the position of ClockCounter among capture.Counters, or -1 if it is absent or may wrap.
	Counter int
	// Timed has the positions of the counters that Counts.Timed has a column for.
	Timed []int

	// engines is the number of Counter's instances, one for each shader engine.
	engines int
	// column is the first of Counter's columns.
	column   int
	interval int
}

// ClockOf returns the clock of a stream.
func ClockOf(s *capture.Stream) Clock {
	clock := Clock{Counter: -1, interval: s.Interval}
	inputs := Inputs(s)
	for i, c := range capture.Counters(s) {
		if c.Name == ClockCounter && !s.Columns[c.From].Wraps {
			clock.Counter, clock.engines, clock.column = i, c.To-c.From, c.From
		}
		if slices.Contains(timedCounters, inputs[i]) {
			clock.Timed = append(clock.Timed, i)
		}
	}
	return clock
}

// CheckTimed refuses a reduced capture whose bins have other counters in nanoseconds than metrics need.
func CheckTimed(h *capture.Header) error {
	for i := range h.Streams {
		if s := &h.Streams[i]; h.Reduced() && !slices.Equal(s.Timed, ClockOf(s).Timed) {
			return fmt.Errorf("was reduced by rocspm %s, which sums other counters: use that or a newer one", h.Version)
		}
	}
	return nil
}

// Column returns the first column of Counter, or -1.
func (c Clock) Column() int {
	if c.Counter < 0 {
		return -1
	}
	return c.column
}

// Cycles returns the cycles that passed in one shader engine, summed over XCCs as the arguments are.
// counted is the sum of Counter, and nominal the interval times the number of samples.
// Only the first includes the windows that the hardware merged.
func (c Clock) Cycles(counted, nominal float64) float64 {
	if c.Counter < 0 {
		return nominal
	}
	return counted / float64(c.engines)
}

// Periods sets dst to the nanoseconds of a cycle in each row of a batch, or 0 where no cycle was counted.
// The first row begins at startNs, and the rows end at endsNs.
func (c Clock) Periods(dst []float64, b *capture.Batch, startNs int64, endsNs []int64) []float64 {
	dst = simd.Resize(dst, b.Rows)
	clear(dst)
	for _, engine := range b.Values[c.column:][:c.engines] {
		addTo(dst, engine.U32)
		addTo(dst, engine.U16)
	}
	engines := float64(max(c.engines, 1))
	for row, counted := range dst {
		if c.Counter < 0 {
			counted = float64(c.interval)
		}
		if counted > 0 {
			dst[row] = float64(endsNs[row]-startNs) * engines / counted
		}
		startNs = endsNs[row]
	}
	return dst
}

func addTo[T uint16 | uint32](dst []float64, values []T) {
	for i, v := range values[:min(len(values), len(dst))] {
		dst[i] += float64(v)
	}
}

// InTime sets dst, which may be sums, to each row's count in nanoseconds. It rounds the running
// total, so that small counts are not lost.
func InTime(dst, sums []uint64, periods []float64) []uint64 {
	dst = simd.Resize(dst, len(periods))
	total, given := 0.5, int64(0)
	for row, period := range periods {
		total += float64(int64(sums[row])) * period
		dst[row] = uint64(int64(total) - given)
		given = int64(total)
	}
	return dst
}

// TotalsInTime is InTime for running totals, each up to the end of its row.
func TotalsInTime(dst, totals []uint64, periods []float64) {
	dst, totals = dst[:len(periods)], totals[:len(periods)]
	total, before := 0.5, uint64(0)
	for row, period := range periods {
		total += float64(int64(totals[row]-before)) * period
		dst[row], before = uint64(int64(total)), totals[row]
	}
}
