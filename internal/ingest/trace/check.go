package trace

import "iter"

// maxQueues limits the queues that are checked. The kernels of later ones are believed.
const maxQueues = 4096

// distinct yields each dispatch once, in order of their beginnings, with its position in that order. It leaves
// the number of repeats in repeated.
func (j *Join) distinct() iter.Seq2[int64, *storedDispatch] {
	return func(yield func(int64, *storedDispatch) bool) {
		var last, d storedDispatch
		var position int64
		j.repeated = 0
		all := j.dispatches.Sorted()
		for item := all.Next(); item != nil && j.err == nil; item = all.Next() {
			repeats := j.repeats(&last, &item.Value)
			last, d = item.Value, item.Value
			if repeats {
				j.repeated++
				continue
			}
			if !yield(position, &d) {
				return
			}
			position++
		}
	}
}

// corrections is what a check of the trace against itself has found wrong with its dispatches.
type corrections struct {
	// ends maps the position of a dispatch to the end that it gets in place of a late one.
	ends map[int64]int64
	// misnamed has the graph launches whose kernels have each other's names.
	misnamed map[launchID]bool
}

// queueState is what the check keeps of one queue.
type queueState struct {
	// last is the latest dispatch to begin, and position is its own.
	last     storedDispatch
	position int64
	// kernels counts the dispatches, and overruns those that end well after the next one has begun.
	kernels, overruns int64
	graph             graphState
}

// checkDispatches passes over the dispatches of each queue, and reports what it finds wrong.
func (j *Join) checkDispatches() corrections {
	queues := map[queueKey]*queueState{}
	var ordered []*queueState
	var ends endCheck
	var names nameCheck
	defer names.launches.Close()
	for position, d := range j.distinct() {
		key := queueKey{d.source, d.agent, d.queue}
		q := queues[key]
		if q == nil && len(queues) < maxQueues && d.agent != foreignAgent {
			q = &queueState{}
			queues[key], ordered = q, append(ordered, q)
		}
		if q == nil {
			continue
		}
		ends.add(q, d)
		names.add(&q.graph, d)
		q.last, q.position = *d, position
		q.kernels++
	}
	for _, q := range ordered {
		names.endLaunch(&q.graph)
	}
	return corrections{ends.finish(j), names.finish(j)}
}
