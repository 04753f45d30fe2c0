package steps

import (
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// Part is something that the time of a step goes to: a kernel's verdict, or one of the constants.
type Part string

// The parts that are no verdict.
const (
	// Unjudged is the time of the kernels that have no verdict.
	Unjudged Part = "unjudged"
	// Communication is the time in which only collectives run.
	Communication Part = "communication"
	// Copy is the time in which a memory copy runs, and no kernel.
	Copy Part = "copy"
	// DispatchGap is idle time before a kernel that had already been launched.
	DispatchGap Part = "dispatch_gap"
	// HostWait is idle time before a kernel that the host launched after the GPU had run out of work.
	HostWait Part = "host_wait"
	// Untraced is time in which the counters saw work, and no traced kernel ran.
	Untraced Part = "untraced"
	// OtherProcesses is the time in which only the kernels of other processes run.
	OtherProcesses Part = "other_processes"
)

const (
	// LongGapNs is the length from which a gap is kept by the kernel that ends it. A queued kernel that takes so long
	// to begin waits for more than its dispatch.
	LongGapNs = 20_000
	// UntimedWaitNs is the length from which a gap is taken for a HostWait, if the launch was not timed.
	UntimedWaitNs = 10_000
)

// use is one way in which a step spends time, whatever the verdicts turn out to be. Reduced captures store the numbers.
type use int32

const (
	// computing and communicating are a kernel's time. Each moment goes to one kernel, and to a collective only if no
	// other kernel runs.
	computing use = iota
	communicating
	// waiting is a long HostWait, and stalled is a long DispatchGap. Both are kept by the kernel that ends them.
	waiting
	stalled
	// The rest are kept for the step as a whole. lagging is a short HostWait, and dispatching a short DispatchGap.
	lagging
	dispatching
	copying
	sharing
	untraced
	uses
)

// gapFiller finds what the GPU did while none of a lane's kernels ran.
type gapFiller struct {
	// doneNs is the time up to which that is known, or 0 before the first kernel.
	doneNs int64
	// untilNs is when the copies and the other processes' kernels so far end.
	untilNs [2]int64
	open    filling
	// filled lists the gaps that were not all idle, and have not been logged yet.
	filled []filling
}

// filling is the time that copies and other processes took of the gap that ends at endNs.
type filling struct {
	endNs int64
	ns    [2]int64
}

func (g *gapFiller) advance(nowNs int64) {
	for i, untilNs := range g.untilNs {
		if ns := min(untilNs, nowNs) - g.doneNs; ns > 0 && g.doneNs != 0 {
			g.open.ns[i] += ns
			g.doneNs += ns
		}
	}
	g.doneNs = max(g.doneNs, nowNs)
}

// cover takes a time of copying or sharing. Those and the kernels come in order of their beginnings.
func (g *gapFiller) cover(u use, beginNs, endNs int64) {
	g.advance(beginNs)
	g.untilNs[u-copying] = max(g.untilNs[u-copying], endNs)
}

func (g *gapFiller) run(k *kernel) {
	g.advance(k.beginNs)
	if g.open != (filling{}) {
		g.open.endNs = k.beginNs
		g.filled, g.open = append(g.filled, g.open), filling{}
	}
	g.doneNs = max(g.doneNs, k.endNs)
}

// running is how far the kernels of a lane that have been measured reach.
type running struct {
	// compute and collective are the kernels of each kind that end last.
	compute, collective kernel
}

// measure logs a piece, which lasts until the next kernel begins. If trimmed is set, or there is no next kernel, it
// lasts only until its own kernels have ended.
func (w *window) measure(p piece, trimmed bool) {
	log, r := w.log, &w.running
	h := header{BeginNs: w.kernels[p.from].beginNs, Steps: 1, Kernels: int64(p.to - p.from)}
	if p.template != nil {
		h.Pattern = int64(p.template.pattern)
	} else {
		h.Pattern = int64(log.restOf(w.gpu, w.pid))
	}
	for i := p.from; i < p.to; i++ {
		k, last := &w.kernels[i], i == len(w.kernels)-1
		latest := &r.compute
		if log.names[k.name].class == symbol.ClassCollective {
			latest = &r.collective
		}
		if k.endNs >= latest.endNs || latest.endNs == 0 {
			*latest = *k
		}
		// Nothing begins between two beginnings, so that time is first busy and then idle.
		nowNs, nextNs := k.beginNs, max(r.compute.endNs, r.collective.endNs, k.endNs)
		if !last {
			nextNs = w.kernels[i+1].beginNs
		}
		run := func(u use, k *kernel) {
			if ns := min(k.endNs, nextNs) - nowNs; ns > 0 && k.endNs != 0 {
				log.spend(u, k.name, ns)
				nowNs += ns
			}
		}
		if latest == &r.compute {
			run(computing, k)
		}
		run(computing, &r.compute)
		run(communicating, &r.collective)
		if nowNs < nextNs && (!trimmed || i < p.to-1) {
			w.measureGap(&h, nowNs, &w.kernels[i+1])
			nowNs = nextNs
		}
		h.EndNs = nowNs
	}
	log.add(h)
}

// measureGap takes the time from when the lane's kernels ended until the next begins.
func (w *window) measureGap(h *header, fromNs int64, next *kernel) {
	ns, g := next.beginNs-fromNs, &w.gaps
	for ; len(g.filled) > 0 && g.filled[0].endNs <= next.beginNs; g.filled = g.filled[1:] {
		for i := 0; i < len(g.untilNs) && g.filled[0].endNs == next.beginNs; i++ {
			filledNs := min(g.filled[0].ns[i], ns)
			w.log.spend(copying+use(i), 0, filledNs)
			ns -= filledNs
		}
	}
	long := ns >= LongGapNs
	late := next.launchNs > fromNs || next.launchNs == 0 && ns >= UntimedWaitNs
	h.Late += int64(count(late))
	h.Untimed += int64(count(next.launchNs == 0))
	switch {
	case late && long:
		w.log.spend(waiting, next.name, ns)
	case long:
		w.log.spend(stalled, next.name, ns)
	case late:
		w.log.spend(lagging, 0, ns)
	default:
		w.log.spend(dispatching, 0, ns)
	}
}
