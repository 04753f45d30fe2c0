package fit

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
)

const (
	// MaxColumns is the most kernel rates in one fit. Solving it takes their cube at worst.
	MaxColumns = 1200
	// leastCalls is how many calls a kernel needs to be given a rate of its own.
	leastCalls = 20
	// shortGapNs divides the pauses between dispatches from those in which the GPU may go to rest.
	shortGapNs = 50_000
)

// Segment is a time in which a kernel ran, and no kernel that began before it did.
// The segments of a GPU are in order, and do not overlap.
type Segment struct {
	BeginNs, EndNs int64
	// ElapsedNs is how long the kernel had already run at BeginNs.
	ElapsedNs int64
	// Tag is for the caller's use.
	Tag int64
	// Kernel is a Kernel.ID.
	Kernel int32
}

// Kernel is a set of calls that are taken to work at one rate.
type Kernel struct {
	// ID is a small number that the caller chooses.
	ID   int32
	Name string
	// Family is the same for kernels that may share a rate if they have too few calls for their own.
	Family            int64
	Calls, DurationNs int64
	// FirstNs is when the first call began.
	FirstNs int64
}

// column is one unknown rate, with the calls of all the kernels that share it.
type column struct {
	name              string
	calls, durationNs int64
	firstNs           int64
}

// Model is the unknowns of one GPU's fit.
type Model struct {
	// columns has the kernels' in order of first call, which keeps the equations near their diagonal.
	// The last three are for the remaining kernels, for short gaps and for long gaps.
	columns []column
	// columnOf is indexed by Kernel.ID.
	columnOf []int32
}

func (m *Model) rest() int32     { return int32(len(m.columns) - 3) }
func (m *Model) shortGap() int32 { return int32(len(m.columns) - 2) }
func (m *Model) longGap() int32  { return int32(len(m.columns) - 1) }

// NewModel gives a column to each frequent kernel, and one to the other kernels of each family. If that
// makes more than limit, the least frequent share one. The kernels must be in order of ID.
func NewModel(kernels []Kernel, limit int) *Model {
	type key struct {
		id     int32
		family int64
	}
	type candidate struct {
		column
		ids []int32
	}
	var candidates []*candidate
	byKey, ids := map[key]*candidate{}, 0
	for _, k := range kernels {
		at := key{k.ID, k.Family}
		if k.Calls < leastCalls {
			at.id = noKernel
		}
		c := byKey[at]
		if c == nil {
			c = &candidate{column: column{name: k.Name, firstNs: k.FirstNs}}
			byKey[at], candidates = c, append(candidates, c)
		}
		c.calls += k.Calls
		c.durationNs += k.DurationNs
		c.ids, ids = append(c.ids, k.ID), int(k.ID)+1
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.calls, a.calls) })
	candidates = candidates[:min(len(candidates), limit)]
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.firstNs, b.firstNs) })
	m := &Model{columnOf: slices.Repeat([]int32{int32(len(candidates))}, ids)}
	for i, c := range candidates {
		m.columns = append(m.columns, c.column)
		for _, id := range c.ids {
			m.columnOf[id] = int32(i)
		}
	}
	m.columns = append(m.columns, column{name: "(other)"}, column{name: "(idle)"}, column{name: "(idle)"})
	return m
}

// Cursor is how far the samples of one XCC have come through their GPU's segments.
type Cursor struct {
	segments *spill.Reader[Segment]
	// lastEndNs is the end of the segment before the reader's, if begun says that there is one.
	lastEndNs int64
	begun     bool
}

// NewCursor returns a cursor before the first segment.
func NewCursor(segments *spill.List[Segment]) *Cursor { return &Cursor{segments: segments.Read()} }

// interval is a segment, or the gap between two.
type interval struct {
	beginNs, endNs int64
	column, kernel int32
}

const (
	// untraced is the column of the time before the first segment and after the last, when work that
	// the trace does not show may have run.
	untraced = -1
	// noKernel is the kernel of a gap.
	noKernel = -1
)

// at returns the interval that holds a time. The times of successive calls must not decrease.
func (c *Cursor) at(ns int64, m *Model) interval {
	s := c.segments.Peek()
	for ; s != nil && s.EndNs <= ns; s = c.segments.Peek() {
		c.lastEndNs, c.begun = s.EndNs, true
		c.segments.Skip()
	}
	switch {
	case s == nil:
		return interval{ns, math.MaxInt64, untraced, noKernel}
	case s.BeginNs <= ns:
		return interval{s.BeginNs, s.EndNs, m.columnOf[s.Kernel], s.Kernel}
	case !c.begun:
		return interval{ns, s.BeginNs, untraced, noKernel}
	case s.BeginNs-c.lastEndNs < shortGapNs:
		return interval{c.lastEndNs, s.BeginNs, m.shortGap(), noKernel}
	}
	return interval{c.lastEndNs, s.BeginNs, m.longGap(), noKernel}
}
