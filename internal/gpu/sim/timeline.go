package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sort"
	"time"
)

// slot is a step in a round of the workload.
type slot struct {
	step
	stage *stage
	// place is the slot's position among those of its stage.
	place int
	// closes says that this is the last slot of its stage.
	closes bool
	slopes slopes
	// load is all that runs in the slot, and floor what is left of it while the slot's kernel ramps and drains.
	load, floor *kernel
}

// round is the times at which the slots of one round begin, and then its length.
type round []int64

// timeline lays a workload out in time. Slots are numbered on through all rounds, and times count
// from the first start packet.
type timeline struct {
	slots       []slot
	usual, slow round
	// From the slot slowFrom on, a slot begins when it would if every round were slow, less shift.
	slowFrom int
	shift    int64
	// phase is how far the first round has come at the first start packet.
	phase int64
	// collective says that the workload has collectives, and so keeps step with the other GPUs.
	collective bool
	// throttledFrom is the onset of a fault that lowers the clock.
	throttledFrom int64
}

func newTimeline(c Config) *timeline {
	t := &timeline{usual: round{0}, slow: round{0}, slowFrom: math.MaxInt}
	t.throttledFrom = c.earliest("throttle", "overheat")
	all := stagesOf(cmp.Or(c.Workload, Workloads[0]), c.Product)
	random := rand.New(rand.NewPCG(1, 1))
	joint := map[kernel]*kernel{}
	for i := range all {
		stage := &all[i]
		count := stage.repeats * len(stage.steps)
		for place := range count {
			s := slot{step: stage.steps[place%len(stage.steps)], stage: stage, place: place, closes: place == count-1}
			s.slopes, s.load, s.floor = slopesOf(s.name), s.kernel, hollow
			if place >= count-stage.overlapped {
				load := s.beside(stage.collective)
				joint[load] = cmp.Or(joint[load], &load)
				s.load, s.floor = joint[load], stage.collective
			}
			if stage.launch != instantly {
				s.length += time.Duration(float64(s.length) * 0.1 * (random.Float64() - 0.5))
			}
			t.add(s)
		}
	}
	if t.collective = len(joint) > 0; t.collective {
		t.keepStep(c)
	} else if onset := c.earliest(slowing...); onset != never {
		t.slowFrom = t.usual.at(onset-1) + 1
		if onset == 0 {
			t.slowFrom = 0
		}
		t.shift = t.slow.begin(t.slowFrom) - t.usual.begin(t.slowFrom)
	}
	return t
}

func (t *timeline) add(s slot) {
	last, length := len(t.slots), int64(s.length)
	t.slots = append(t.slots, s)
	t.usual = append(t.usual, t.usual[last]+length)
	if s.name != "" {
		length += length / 2
	}
	t.slow = append(t.slow, t.slow[last]+length)
}

func (r round) begin(n int) int64 {
	slots := len(r) - 1
	return int64(n/slots)*r[slots] + r[n%slots]
}

func (r round) at(ns int64) int {
	slots := len(r) - 1
	within := ns % r[slots]
	return int(ns/r[slots])*slots + sort.Search(slots, func(i int) bool { return r[i+1] > within })
}

func (t *timeline) slot(n int) *slot { return &t.slots[n%len(t.slots)] }

// begin returns when a slot begins, and so when the one before it ends.
func (t *timeline) begin(n int) int64 {
	if n > t.slowFrom {
		return t.slow.begin(n) - t.shift - t.phase
	}
	return t.usual.begin(n) - t.phase
}

// at returns the slot that runs at a time.
func (t *timeline) at(ns int64) int {
	ns += t.phase
	if n := t.usual.at(ns); n < t.slowFrom {
		return n
	}
	return max(t.slowFrom, t.slow.at(max(ns+t.shift, 0)))
}

// ramp returns how the load of a slot comes and goes.
func (t *timeline) ramp(n int) ramp { return t.slot(n).slopes.over(t.begin(n), t.begin(n+1)) }

// throttled reports whether a fault lowers the clock in a slot. It does so only while kernels run.
func (t *timeline) throttled(n int) bool {
	return t.throttledFrom != never && t.slot(n).load.name != "" &&
		(t.throttledFrom == 0 || n >= t.slowFrom && t.begin(n) >= t.throttledFrom)
}

// clock returns the share of the peak clock in a slot, at a time. It wanders a little.
func (t *timeline) clock(n int, ns float64) float64 {
	clock := t.slot(n).load.clock * (1 + 0.01*math.Sin(ns/50e6))
	if t.throttled(n) {
		return clock / 1.5
	}
	return clock
}
