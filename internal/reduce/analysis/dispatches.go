package analysis

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// dispatchLogs has a log for each Device.Index.
type dispatchLogs map[int]*dispatchLog

// dispatchLog shows that kernels ran on a GPU: in which processes, and at some moments. That tells
// counters that were not counting from an idle GPU. The kernels' times are in the ledger.
type dispatchLog struct {
	pids map[int]bool
	// moments is an even sample of the middles of the kernels. Each kernel hashes to one element, which keeps
	// the kernel with the greatest hash.
	moments [64]struct {
		hash uint64
		ns   int64
	}
}

func (l dispatchLogs) of(gpu int) *dispatchLog {
	if l[gpu] == nil {
		l[gpu] = &dispatchLog{pids: map[int]bool{}}
	}
	return l[gpu]
}

// usedBy notes that a process ran kernels on a GPU, and returns that GPU's log.
func (l dispatchLogs) usedBy(gpu, pid int) *dispatchLog {
	log := l.of(gpu)
	log.pids[pid] = true
	return log
}

func (l dispatchLogs) add(kernels []capture.Kernel, inside capture.Bounds) {
	var log *dispatchLog
	var last *capture.Kernel
	for i := range kernels {
		k := &kernels[i]
		if k.GPU < 0 || !inside.Touches(k.BeginNs, k.EndNs) {
			continue
		}
		if last == nil || k.GPU != last.GPU || k.PID != last.PID {
			log, last = l.usedBy(k.GPU, k.PID), k
		}
		log.add(k.BeginNs, k.BeginNs+(k.EndNs-k.BeginNs)/2)
	}
}

// addStored takes the few kernels that a reduced capture keeps for this purpose.
func (l dispatchLogs) addStored(all []capture.Witness, inside capture.Bounds) {
	for _, w := range all {
		if inside.Touches(w.Ns, w.Ns) {
			l.usedBy(w.GPU, w.PID).add(w.Ns, w.Ns)
		}
	}
}

func (l *dispatchLog) add(beginNs, middleNs int64) {
	const goldenRatio = 0x9E3779B97F4A7C15
	hash := uint64(beginNs)*goldenRatio | 1
	if m := &l.moments[hash>>58]; hash > m.hash {
		m.hash, m.ns = hash, middleNs
	}
}

// ranIn reports whether a kernel is known to have run in one of some stretches.
func (l *dispatchLog) ranIn(stretches []phaseSums) bool {
	for _, m := range l.moments {
		holds := func(s phaseSums) bool { return s.beginNs <= m.ns && m.ns < s.endNs }
		if m.hash != 0 && slices.ContainsFunc(stretches, holds) {
			return true
		}
	}
	return false
}

// timesByGPU returns GPU.KernelTimes for each Device.Index.
func timesByGPU(accounts *ledger.Ledger) map[int]map[string]Calls {
	all := map[int]map[string]Calls{}
	for _, t := range accounts.KernelTimes() {
		if all[t.GPU] == nil {
			all[t.GPU] = map[string]Calls{}
		}
		all[t.GPU][t.Name] = Calls{t.Calls, t.DurationNs}
	}
	return all
}
