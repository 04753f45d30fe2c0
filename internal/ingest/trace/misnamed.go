package trace

import (
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// ROCm 7.2.0 gives the kernels of a graph each other's names, and keeps their times in the right order. A graph
// repeats itself, from one layer of a model to the next and from one launch to the next. So where the times of
// one repetition match those of the one before, the names must too. A swap is a call that breaks this rule
// beyond doubt: it has another name than the call in its place before, and every call of its own name there
// took a very different time.
const (
	// leastKernels is the size from which a launch is checked, and mostKernels how much of one is.
	leastKernels, mostKernels = 4, 8192
	// longestPeriod is the most kernels that a layer can have.
	longestPeriod = 128
	// leastSwaps is the number that shows a launch to be misnamed.
	leastSwaps = 4
	// noiseNs is the difference between two times that means nothing.
	noiseNs = 2000
)

// launchID identifies the kernels of one graph launch, which share the correlation id of its call.
type launchID struct {
	correlation int64
	source      int32
}

// graphCall is a kernel of a graph.
type graphCall struct {
	name spill.Text
	ns   int64
}

// graphState is the launch that a queue is running, and the last of its launches that seemed sound.
type graphState struct {
	id, previousID  launchID
	calls, previous []graphCall
}

// graphLaunch is the result of checking one launch, or the part of it that ran on one queue.
type graphLaunch struct {
	launchID
	misnamed bool
}

// nameCheck finds the graph launches whose kernels are misnamed.
type nameCheck struct {
	launches spill.List[graphLaunch]
	found    bool
}

// add takes the next dispatch of a queue.
func (c *nameCheck) add(g *graphState, d *storedDispatch) {
	if id := (launchID{d.correlation, d.source}); id != g.id {
		c.endLaunch(g)
		g.id = id
	}
	if d.correlation > 0 && len(g.calls) < mostKernels {
		g.calls = append(g.calls, graphCall{d.name, d.end - d.begin})
	}
}

func (c *nameCheck) endLaunch(g *graphState) {
	calls := g.calls
	g.calls = calls[:0]
	if len(calls) < leastKernels {
		return
	}
	swaps := 0
	if period := periodOf(calls); period > 0 {
		for at := period; at+period <= len(calls); at += period {
			swaps += countSwaps(calls[at-period:at], calls[at:at+period])
		}
	}
	misnamed := swaps >= leastSwaps
	if !misnamed {
		if len(g.previous) == len(calls) && countSwaps(g.previous, calls) >= leastSwaps {
			misnamed = true // Nothing says which of the two is wrong.
			c.launches.Append(graphLaunch{g.previousID, true})
		}
		g.calls, g.previous, g.previousID = g.previous[:0], calls, g.id
	}
	c.found = c.found || misnamed
	c.launches.Append(graphLaunch{g.id, misnamed})
}

// alike reports whether two times can be those of the same work.
func alike(a, b int64) bool { return max(a, b)-min(a, b) <= noiseNs+min(a, b)/4 }

// unlike reports whether a time is too far above another for that.
func unlike(long, short int64) bool { return long/2 > short+noiseNs/2 }

// periodOf returns the number of calls after which the times repeat best, or 0 if under three quarters do.
func periodOf(calls []graphCall) (period int) {
	// A few hundred calls from the middle are enough, and leave out those before the first layer.
	const enough = 4 * longestPeriod
	calls = calls[max(len(calls)-enough, 0)/2:]
	calls = calls[:min(len(calls), enough)]
	fewest := len(calls)
	for p := 2; p <= min(longestPeriod, len(calls)/3); p++ {
		// The first p calls count as misses, so that a multiple of the period does not win by chance.
		misses, most := p, min(fewest, p+(len(calls)-p)/4)
		for i := p; i < len(calls) && misses < most; i++ {
			if !alike(calls[i].ns, calls[i-p].ns) {
				misses++
			}
		}
		if misses < most {
			period, fewest = p, misses
		}
	}
	return period
}

// countSwaps counts those of one repetition. It is 0 unless four fifths of the times match, and unless two calls at
// least have changed places.
func countSwaps(before, after []graphCall) (count int) {
	matches, renamed := 0, 0
	for i, call := range after {
		if alike(call.ns, before[i].ns) {
			matches++
		}
		if call.name != before[i].name {
			renamed++
		}
	}
	if renamed < 2 || 5*matches < 4*len(after) {
		return 0
	}
	shortest, longest := map[spill.Text]int64{}, map[spill.Text]int64{}
	for _, call := range before {
		if least, known := shortest[call.name]; !known || call.ns < least {
			shortest[call.name] = call.ns
		}
		longest[call.name] = max(longest[call.name], call.ns)
	}
	for i, call := range after {
		least, known := shortest[call.name]
		if known && call.name != before[i].name && alike(call.ns, before[i].ns) &&
			(unlike(least, call.ns) || unlike(call.ns, longest[call.name])) {
			count++
		}
	}
	if count < 2 {
		return 0
	}
	return count
}

// finish returns corrections.misnamed. A launch whose names are all shifted alike shows no swap, so if a quarter
// of a process's launches are misnamed, none of them is believed.
func (c *nameCheck) finish(j *Join) map[launchID]bool {
	if !c.found {
		return nil
	}
	launches, wrong := map[int32]int{}, map[int32]int{}
	for all := c.launches.Read(); all.Peek() != nil; all.Skip() {
		launches[all.Peek().source]++
		if all.Peek().misnamed {
			wrong[all.Peek().source]++
		}
	}
	misnamed := map[launchID]bool{}
	for all := c.launches.Read(); all.Peek() != nil; all.Skip() {
		if l := all.Peek(); l.misnamed || 4*wrong[l.source] >= launches[l.source] {
			misnamed[l.launchID] = true
		}
	}
	j.fail(c.launches.Err())
	j.find(capture.NoteMisnamedKernels, true, "The trace gives a graph's kernels each other's names, as ROCm 7.2.0 "+
		"does: their times repeat in a fixed order, and their names do not. The kernels of %s are listed "+
		"together as %s, with no verdict. Trace with graphs off, or with a later ROCm.",
		text.Plural(len(misnamed), "graph replay"), capture.MisnamedKernel)
	return misnamed
}
