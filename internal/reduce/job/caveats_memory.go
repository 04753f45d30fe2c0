package job

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// The codes of the caveats that say what the counters of memory traffic cannot tell.
const (
	// LateWrites says that the writes of a kernel or a range may be those of the kernels before it.
	LateWrites = "late_writes"
	// AbovePeak says that a bandwidth is more than the GPU's memory can deliver. A run can have it too.
	AbovePeak = "above_peak"
)

const (
	// lateWritesBelow is the bytes that a call must write for those that linger in L2 to be a small part. It is
	// four times the L2 of an MI300X or an MI355X.
	lateWritesBelow = 128 << 20
	// noticeableWrites is the share of the peak bandwidth from which writes are worth a caveat.
	noticeableWrites = 0.02

	whereMeasured = "Bandwidth is measured where traffic leaves L2, so it includes hits in the last-level cache " +
		"and traffic to other devices."
)

var bandwidths = []string{"memory_bandwidth", "read_bandwidth", "write_bandwidth"}

// memoryCaveats returns those of an entry that has samples.
func memoryCaveats(e *Entry) (all []Caveat) {
	if e.Device == nil || e.Device.Bandwidth == 0 {
		return nil
	}
	peak, writes := e.Device.Bandwidth, e.Metrics.Get("write_bandwidth")
	callSeconds := float64(e.BusyNs+e.OutsideNs) / 1e9 / float64(max(e.Calls, 1))
	if each := writes * callSeconds; writes >= noticeableWrites*peak &&
		each < lateWritesBelow {
		all = append(all, Caveat{
			Code: LateWrites, Metrics: []string{"write_bytes", "write_bandwidth", "memory_bandwidth"},
			Text: fmt.Sprintf("Writes are counted when they leave L2, so its %s a call may include those of "+
				"earlier kernels, and lack some of its own.", text.SI(each, "B")),
		})
	}
	above := Caveat{Code: AbovePeak, Text: fmt.Sprintf("It passes the HBM peak of %s. %s",
		text.SI(peak, "B/s"), whereMeasured)}
	for _, name := range bandwidths {
		if e.Metrics.Get(name) > peak {
			above.Metrics = append(above.Metrics, name)
		}
	}
	if above.Metrics != nil {
		all = append(all, above)
	}
	return all
}

// abovePeak explains the GPUs whose bandwidth passed the peak at any time.
func (r *Run) abovePeak() []Caveat {
	all := r.gpuCaveats(AbovePeak, func(g *analysis.GPU) string {
		for _, name := range bandwidths {
			if s := g.Statistic(name); s != nil && s.HardwarePeak > 0 && float64(s.Peak) > s.HardwarePeak {
				return fmt.Sprintf("The bandwidth passes the HBM peak of %s at times. %s",
					text.SI(s.HardwarePeak, "B/s"), whereMeasured)
			}
		}
		return ""
	})
	for i := range all {
		all[i].Metrics = bandwidths
	}
	return all
}
