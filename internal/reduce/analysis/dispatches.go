package analysis

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// dispatchLogs is what the analysis of each GPU needs to know of its kernels, by Device.Index.
type dispatchLogs map[int]*dispatchLog

type dispatchLog struct {
	tasks tasks
	pids  []int
	// moments are the middles of some kernels, chosen evenly: in each place, the one whose hash is greatest.
	moments [64]struct {
		hash uint64
		ns   int64
	}
}

func (l dispatchLogs) of(gpu int) *dispatchLog {
	if l[gpu] == nil {
		l[gpu] = &dispatchLog{}
	}
	return l[gpu]
}

func (l dispatchLogs) add(kernels []capture.Kernel) {
	for i := range kernels {
		if k := &kernels[i]; k.GPU >= 0 {
			l.of(k.GPU).add(k)
		}
	}
}

func (l *dispatchLog) add(k *capture.Kernel) {
	const maxPIDs, goldenRatio = 16, 0x9E3779B97F4A7C15
	l.tasks.add(k.Name, k.EndNs-k.BeginNs)
	if len(l.pids) < maxPIDs && !slices.Contains(l.pids, k.PID) {
		l.pids = append(l.pids, k.PID)
	}
	hash := uint64(k.BeginNs)*goldenRatio | 1
	if m := &l.moments[hash>>58]; hash > m.hash {
		m.hash, m.ns = hash, k.BeginNs+(k.EndNs-k.BeginNs)/2
	}
}

// ranIn reports whether a kernel is known to have run in one of some stretches.
func (l *dispatchLog) ranIn(stretches []stretch) bool {
	for _, m := range l.moments {
		holds := func(s stretch) bool { return s.beginNs <= m.ns && m.ns < s.endNs }
		if m.hash != 0 && slices.ContainsFunc(stretches, holds) {
			return true
		}
	}
	return false
}
