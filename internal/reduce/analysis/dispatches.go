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
	l.tasks.add(k.Name, 1, k.EndNs-k.BeginNs)
	l.witness(k.PID, k.BeginNs, k.BeginNs+(k.EndNs-k.BeginNs)/2)
}

// witness takes those of a reduced capture.
func (l dispatchLogs) witness(all []capture.Witness, inside capture.Bounds) {
	for _, w := range all {
		if inside.Touches(w.Ns, w.Ns) {
			l.of(w.GPU).witness(w.PID, w.Ns, w.Ns)
		}
	}
}

func (l *dispatchLog) witness(pid int, beginNs, middleNs int64) {
	const maxPIDs, goldenRatio = 16, 0x9E3779B97F4A7C15
	if len(l.pids) < maxPIDs && !slices.Contains(l.pids, pid) {
		l.pids = append(l.pids, pid)
	}
	hash := uint64(beginNs)*goldenRatio | 1
	if m := &l.moments[hash>>58]; hash > m.hash {
		m.hash, m.ns = hash, middleNs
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
