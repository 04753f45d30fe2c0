package collective

import (
	"math"
	"slices"
)

// DelayFrom is the share of their working time that a straggler costs the others, at least.
const DelayFrom = 0.02

// Straggler is a GPU that makes the others wait, step after step.
type Straggler struct {
	// GPU is its position among those given to Compare.
	GPU int
	// SpanNs is the time from its first meeting to its last, and DelayNs how much of that a typical other GPU spent
	// in waiting for it, with no other kernel to run.
	SpanNs, DelayNs int64
	// Excess is how much longer it spent in each activity than that typical GPU did, in the same time.
	// Cause is the activity with the most.
	Excess map[Activity]int64
	Cause  Activity
}

// attendance is one GPU's record at the meetings of its team.
type attendance struct {
	gpu int
	// first and last are the positions of its first and last matched call.
	first, last int32
	// lateNs has, for each meeting, how long after the median of the others it arrived.
	lateNs []float32
	meanNs float64
	spanNs float64
	// shares divides the span.
	shares [activities]float64
}

// stragglers returns the GPUs that are late too regularly for chance, and whose lateness leaves the others with
// nothing to do.
//
// From one meeting to a much later one, all GPUs pass the same time. So whatever the others spend more in exposed
// communication, the straggler spends more on something else, and that is the cause. The time just before each
// arrival would mislead: a GPU that has fallen behind is then seen computing, whatever held it up.
func (t *team) stragglers(gpus []GPU) (found []Straggler) {
	all := t.attendances(gpus)
	if len(all) < 2 {
		return nil
	}
	// Delays are one-sided, so that every GPU may be late on average.
	usualNs := max(lowMedian(all, func(a *attendance) float64 { return a.meanNs }), 0)
	var late, punctual []*attendance
	for _, a := range all {
		if a.regularlyLate(usualNs, len(all)) {
			late = append(late, a)
		} else {
			punctual = append(punctual, a)
		}
	}
	if len(punctual) == 0 {
		return nil
	}
	var typical [activities]float64
	for activity := range typical {
		typical[activity] = lowMedian(punctual, func(a *attendance) float64 { return a.shares[activity] })
	}
	for _, a := range late {
		delayNs := min(a.meanNs*float64(len(a.lateNs)), (typical[Communicating]-a.shares[Communicating])*a.spanNs)
		if delayNs > DelayFrom*a.spanNs*(1-typical[HostWait]-typical[Idle]) {
			found = append(found, a.straggler(delayNs, typical))
		}
	}
	return found
}

// attendances returns the records of the GPUs that were at enough meetings.
func (t *team) attendances(gpus []GPU) (all []*attendance) {
	byGPU := map[int32]*attendance{}
	var arrivals []int64
	for i := range t.meetings {
		m := &t.meetings[i]
		if !m.contested() {
			continue
		}
		arrivals = arrivals[:0]
		for _, s := range m.seats {
			arrivals = append(arrivals, s.arrivalNs)
		}
		slices.Sort(arrivals)
		for _, s := range m.seats {
			a := byGPU[s.gpu]
			if a == nil {
				a = &attendance{gpu: int(s.gpu), first: s.call}
				byGPU[s.gpu], all = a, append(all, a)
			}
			a.first, a.last = min(a.first, s.call), max(a.last, s.call)
			a.lateNs = append(a.lateNs, float32(s.arrivalNs-medianWithout(arrivals, s.arrivalNs)))
		}
	}
	for _, a := range all {
		a.sum(gpus[a.gpu].Log)
	}
	return slices.DeleteFunc(all, func(a *attendance) bool { return len(a.lateNs) < MinMeetings || a.spanNs <= 0 })
}

// medianWithout returns the median of sorted values, less one of them.
func medianWithout(sorted []int64, own int64) int64 {
	at := func(i int) int64 {
		if sorted[i] >= own {
			return sorted[i+1]
		}
		return sorted[i]
	}
	low, high := at((len(sorted)-2)/2), at((len(sorted)-1)/2)
	return low + (high-low)/2
}

func lowMedian(all []*attendance, of func(*attendance) float64) float64 {
	values := make([]float64, len(all))
	for i, a := range all {
		values[i] = of(a)
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func (a *attendance) sum(log *Log) {
	for _, ns := range a.lateNs {
		a.meanNs += float64(ns) / float64(len(a.lateNs))
	}
	a.spanNs = float64(log.calls[a.last].endNs - log.calls[a.first].endNs)
	for _, c := range log.calls[a.first+1 : a.last+1] {
		for activity, ns := range c.spent {
			a.shares[activity] += float64(ns) / a.spanNs
		}
	}
}

// regularlyLate reports whether chance would seldom make any of so many GPUs as late as this one. It tests both how
// often the GPU is late and by how much, as it may be late at only one of a step's many collectives. Neither test is
// passed by a few long stalls.
func (a *attendance) regularlyLate(usualNs float64, gpus int) bool {
	const seldom = 0.01
	var signs, sum, squares float64
	least := math.Inf(1)
	for _, late := range a.lateNs {
		ns := float64(late) - usualNs
		if ns != 0 {
			signs += math.Copysign(1, ns)
		}
		sum, squares, least = sum+ns, squares+ns*ns, min(least, ns)
	}
	// This is Hoeffding's bound, which holds for any noise that is symmetric.
	n, bound := float64(len(a.lateNs)), math.Sqrt(2*math.Log(float64(gpus)/seldom))
	if n < 2*bound*bound && least > 2*DelayFrom*a.spanNs/n {
		return true // too few meetings for a test, and it was clearly late at every one
	}
	return signs > bound*math.Sqrt(n) || sum > bound*math.Sqrt(squares)
}

func (a *attendance) straggler(delayNs float64, typical [activities]float64) Straggler {
	s := Straggler{GPU: a.gpu, SpanNs: int64(a.spanNs), DelayNs: int64(delayNs), Excess: map[Activity]int64{}}
	for activity := range activities {
		if activity == Communicating {
			continue
		}
		s.Excess[activity] = int64(math.Round((a.shares[activity] - typical[activity]) * a.spanNs))
		if s.Excess[activity] > s.Excess[s.Cause] {
			s.Cause = activity
		}
	}
	return s
}
