package trace

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// A queue runs its kernels in turn, so one that ends well after the next has begun has an end that was stamped
// late. ROCm does that when its conversion of the GPU's clock steps, by up to some milliseconds. But a queue can
// also be told to overlap its kernels, so the call must be unlike the kernel's others too.
const (
	// overrunNs is how far an end must pass the next beginning. Sound traces reach 0.6 us.
	overrunNs = 10_000
	// serialFrom is the number of kernels for each overrun from which a queue is taken to run them in turn.
	serialFrom = 20
	// A late call takes more than these multiples of the usual time, on such a queue and on any other.
	lateRatio, lateRatioAnywhere = 2, 20
	// usualCalls is how many of a kernel's calls give its usual time.
	usualCalls = 15
	// maxOverruns limits those that are examined.
	maxOverruns = 1 << 16
)

// overrun is a dispatch that ends well after the next one on its queue has begun.
type overrun struct {
	queue                        *queueState
	kernel                       kernelKey
	position, begin, end, nextNs int64
}

// kernelKey is the calls that should take about equally long.
type kernelKey struct {
	name spill.Text
	grid [3]uint32
}

// endCheck finds the ends that were stamped late.
type endCheck struct{ overruns []overrun }

// add takes the next dispatch of a queue.
func (c *endCheck) add(q *queueState, next *storedDispatch) {
	if d := &q.last; q.kernels > 0 && !d.queueUnknown && d.end-next.begin > overrunNs {
		q.overruns++
		if len(c.overruns) < maxOverruns {
			kernel := kernelKey{d.name, d.grid}
			c.overruns = append(c.overruns, overrun{q, kernel, q.position, d.begin, d.end, next.begin})
		}
	}
}

// finish returns corrections.ends. A late call gets its kernel's usual time, or ends where the next begins if
// that is about as soon.
func (c *endCheck) finish(j *Join) map[int64]int64 {
	if len(c.overruns) == 0 {
		return nil
	}
	usual := c.usualTimes(j)
	ends := map[int64]int64{}
	var worst overrun
	var worstNs, removedNs int64
	for _, o := range c.overruns {
		serial, ns, end := o.queue.overruns*serialFrom <= o.queue.kernels, o.end-o.begin, o.nextNs
		late := serial
		if times := usual[o.kernel]; len(times) > 0 {
			usualNs := times[len(times)/2]
			late = serial && ns/lateRatio > usualNs || ns/lateRatioAnywhere > usualNs
			if (end-o.begin)/lateRatio > usualNs {
				end = o.begin + usualNs
			}
		}
		if !late {
			continue
		}
		ends[o.position] = end
		removedNs += o.end - end
		if o.end-end > worstNs {
			worst, worstNs = o, o.end-end
		}
	}
	if len(ends) > 0 {
		j.find(capture.NoteLateEnd, true, "The trace stamps the end of %s late: after the next kernel of the same "+
			"queue had begun. The worst is a call of %.60q, which it shows as %s and is counted as %s. "+
			"In all, %s was taken off.", text.Plural(len(ends), "kernel"), j.names.Get(worst.kernel.name),
			text.Duration(worst.end-worst.begin), text.Duration(ends[worst.position]-worst.begin),
			text.Duration(removedNs))
	}
	return ends
}

// usualTimes returns, for each kernel with an overrun, the sorted times of its first calls that had none.
func (c *endCheck) usualTimes(j *Join) map[kernelKey][]int64 {
	usual, suspect := map[kernelKey][]int64{}, map[int64]bool{}
	for _, o := range c.overruns {
		usual[o.kernel], suspect[o.position] = nil, true
	}
	for position, d := range j.distinct() {
		key := kernelKey{d.name, d.grid}
		if times, wanted := usual[key]; wanted && len(times) < usualCalls && !suspect[position] {
			usual[key] = append(times, d.end-d.begin)
		}
	}
	for _, times := range usual {
		slices.Sort(times)
	}
	return usual
}
