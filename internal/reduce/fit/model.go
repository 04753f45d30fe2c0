package fit

import (
	"cmp"
	"math"
	"slices"
)

const (
	// MaxUnits is the most kernels that have rates of their own in one fit.
	MaxUnits = 1200
	// leastCalls is how many calls a kernel needs to be given rates of its own.
	leastCalls = 20
	// A kernel has up to mostSizes sizes, of sizeCalls or more, whose durations differ by sizeRatio or more. Only
	// the mostSized most frequent kernels have several.
	mostSizes, sizeCalls, sizeRatio, mostSized = 4, 100, 1.2, 64
	// shortGapNs divides the pauses between dispatches from those in which the GPU may go to rest.
	shortGapNs = 50_000
	// marginNs is the time at each end of a gap in which what is counted may be the kernel's beside it, since
	// timestamps are not exact.
	marginNs = 1000
	// A call's head takes its first headNs. Its tail takes the last tailNs, and ends in a drain of drainNs.
	// A call that is shorter than fullNs has them in proportion.
	headNs, tailNs, drainNs, fullNs = 1000, 3500, 1500, 6000
)

// These are the parts of a call, in order. A gap has a margin for a head and another for a drain, and no tail.
const (
	head = iota
	body
	tail
	drain
	parts
)

// Segment is a time in which a kernel ran, and no kernel that began before it did.
// The segments of a GPU are in order, and do not overlap.
type Segment struct {
	BeginNs, EndNs int64
	// Kernel is a Kernel.ID.
	Kernel int32
}

// Segments returns the next few segments each time that it is called, and none at the end. They need last only until
// the next call.
type Segments func() []Segment

// Seeker returns a GPU's segments, beginning with the last one that has ended by a time. It serves one goroutine.
type Seeker func(ns int64) Segments

// Kernel is a set of calls that are taken to work alike.
type Kernel struct {
	// ID is a small number that the caller chooses.
	ID   int32
	Name string
	// Family is the same for kernels that may share rates if they have too few calls for their own.
	Family            int64
	Calls, DurationNs int64
	// Quantile, unless it is nil, returns the duration that a share of the calls do not exceed.
	Quantile func(share float64) int64
}

// cuts returns the durations that part a kernel's calls into sizes. Calls of different lengths have different inputs,
// and do not count at the same rates.
func (k *Kernel) cuts() (cutsNs []int64) {
	sizes := min(k.Calls/sizeCalls, mostSizes)
	for i := int64(1); k.Quantile != nil && i < sizes; i++ {
		shorter := k.Quantile((float64(i) - 0.5) / float64(sizes))
		if longer := k.Quantile((float64(i) + 0.5) / float64(sizes)); float64(longer) > sizeRatio*float64(shorter) {
			cutsNs = append(cutsNs, shorter+(longer-shorter)/2)
		}
	}
	return cutsNs
}

// unit is what has a rate for each of its parts: a kernel, several rare ones, or a kind of gap. The rate of one part
// is called a column, and its number is that of the unit times parts, plus the part.
type unit struct {
	name              string
	calls, durationNs int64
	// A kernel with several sizes has a unit for each, in a row and the shortest first. Only the first has the other
	// fields. size is the position of a unit in that row.
	cutsNs []int64
	size   int32
}

// Model is the unknowns of one GPU's fit.
type Model struct {
	// The last three units are for the remaining kernels, for short gaps and for long gaps.
	units []unit
	// unitOf is indexed by Kernel.ID.
	unitOf []int32
}

func (m *Model) rest() int32     { return int32(len(m.units) - 3) }
func (m *Model) shortGap() int32 { return int32(len(m.units) - 2) }
func (m *Model) longGap() int32  { return int32(len(m.units) - 1) }

// NewModel gives a unit to each frequent kernel, and one to the other kernels of each family. If that
// makes more than limit, the least frequent share one. The kernels must be in order of ID.
func NewModel(kernels []Kernel, limit int) *Model {
	type key struct {
		id     int32
		family int64
	}
	type candidate struct {
		unit
		ids   []int32
		first int32
	}
	var candidates []*candidate
	byKey, ids := map[key]*candidate{}, 0
	for _, k := range kernels {
		at := key{k.ID, k.Family}
		if k.Calls < leastCalls {
			at.id = -1
		}
		c := byKey[at]
		if c == nil {
			c = &candidate{unit: unit{name: k.Name, cutsNs: k.cuts()}}
			byKey[at], candidates = c, append(candidates, c)
		}
		c.calls += k.Calls
		c.durationNs += k.DurationNs
		c.ids, ids = append(c.ids, k.ID), int(k.ID)+1
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.calls, a.calls) })
	candidates = candidates[:min(len(candidates), limit)]
	m, sized := &Model{}, 0
	for _, c := range candidates {
		if c.cutsNs != nil {
			if sized++; sized > mostSized {
				c.cutsNs = nil
			}
		}
		c.first, m.units = int32(len(m.units)), append(m.units, c.unit)
		for i := range c.cutsNs {
			m.units = append(m.units, unit{size: int32(i + 1)})
		}
	}
	m.unitOf = slices.Repeat([]int32{int32(len(m.units))}, ids)
	for _, c := range candidates {
		for _, id := range c.ids {
			m.unitOf[id] = c.first
		}
	}
	m.units = append(m.units, unit{name: "(other)"}, unit{name: "(idle)"}, unit{name: "(idle)"})
	return m
}

// Repeats reports whether any kernel runs often enough for a fit to say something of it.
func (m *Model) Repeats() bool { return m.units[0].calls >= leastGroups }

// Cursor is how far the samples of one XCC have come through their GPU's segments.
type Cursor struct {
	model    *Model
	segments Segments
	// ahead has the segments that have been read and not passed.
	ahead []Segment
	// now is the interval that was found last.
	now interval
	// lastEndNs is the end of the segment before the next, or math.MinInt64.
	lastEndNs int64
}

// NewCursor returns a cursor before the first segment.
func NewCursor(m *Model, segments Segments) *Cursor {
	c := &Cursor{model: m, segments: segments, lastEndNs: math.MinInt64}
	c.now.cuts[parts] = math.MinInt64
	return c
}

// interval is a segment, or the gap between two.
type interval struct {
	// cuts has the beginning of each part, and then the end of the last.
	cuts [parts + 1]int64
	unit int32
	// untraced marks the time before the first segment and after the last, when work that the trace does not
	// show may have run.
	untraced bool
}

// set stores the fields one by one, which is much faster than a copy of a value that has just been put together.
func (in *interval) set(unit int32, untraced bool, headNs, bodyNs, tailNs, drainNs, endNs int64) {
	in.unit, in.untraced = unit, untraced
	in.cuts[head], in.cuts[body], in.cuts[tail], in.cuts[drain], in.cuts[parts] = headNs, bodyNs, tailNs, drainNs, endNs
}

func (in *interval) beginNs() int64 { return in.cuts[0] }
func (in *interval) endNs() int64   { return in.cuts[parts] }

// timeIn returns how much of one part lies between two times.
func (in *interval) timeIn(part int, fromNs, toNs int64) int64 {
	from := max(in.cuts[part], fromNs)
	return max(min(in.cuts[part+1], toNs), from) - from
}

// at returns the interval that holds a time, which is valid until the next call. A time before the last interval
// is taken to lie in it.
func (c *Cursor) at(ns int64) *interval {
	if ns >= c.now.endNs() {
		c.advance(ns)
	}
	return &c.now
}

func (c *Cursor) advance(ns int64) {
	var s *Segment
	for s == nil {
		if len(c.ahead) == 0 {
			if c.ahead = c.segments(); len(c.ahead) == 0 {
				break
			}
		}
		if s = &c.ahead[0]; s.EndNs <= ns {
			c.lastEndNs, c.ahead, s = s.EndNs, c.ahead[1:], nil
		}
	}
	if s != nil && s.BeginNs <= ns {
		begin, end := s.BeginNs, s.EndNs
		scale := uint32(min(end-begin, fullNs))
		c.now.set(c.model.unitOf[s.Kernel], false, begin, begin+int64(headNs*scale/fullNs),
			end-int64(tailNs*scale/fullNs), end-int64(drainNs*scale/fullNs), end)
		for _, cut := range c.model.units[c.now.unit].cutsNs {
			if end-begin > cut {
				c.now.unit++
			}
		}
		return
	}
	begin, end := c.lastEndNs, int64(math.MaxInt64)
	if s != nil {
		end = s.BeginNs
	}
	unit, margin, untraced := c.model.longGap(), int64(marginNs), s == nil || begin == math.MinInt64
	if !untraced && end-begin < shortGapNs {
		unit, margin = c.model.shortGap(), min(margin, (end-begin)/2)
	}
	c.now.set(unit, untraced, begin, begin+margin, end-margin, end-margin, end)
}
