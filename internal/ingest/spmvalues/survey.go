package spmvalues

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

const (
	// tickHz is the usual rate of the GPU's clock. The file does not give it.
	tickHz = 100e6
	// invalid is 2^64-1 as a double, which AMD's decoder gives for a saturated counter.
	invalid = 1 << 64
	// surveySize is how many intervals are looked at to find the usual one.
	surveySize = 4096
)

// survey is the values of one GPU, and what they show of its layout.
type survey struct {
	agent       *Agent
	values      spill.List[Value] // in time order
	latest      map[int]Value     // by XCC, while periods are wanted
	lanes       map[uint32]*lane  // by series
	first, last uint64            // ticks
	periods     []uint64          // ticks between samples
	cycles      []uint64          // values of SQ_CYCLES
}

// lane is one instance of one counter on one GPU.
type lane struct {
	Series
	most   float64 // of its valid values
	unfit  bool    // it has a value that is not a 32-bit count
	column int     // in the stream, or -1 if it is left out
}

// survey deals the sorted values to the surveys of their agents.
func (set *Set) survey(surveys map[uint32]*survey, describe func(*Agent, uint32) (Series, error)) error {
	lanes := 0
	sorted := set.values.Sorted()
	for item := sorted.Next(); item != nil; item = sorted.Next() {
		v := &item.Value
		g := surveys[v.Agent]
		if g == nil {
			g = &survey{agent: set.Agents[v.Agent], lanes: map[uint32]*lane{}, latest: map[int]Value{}, first: v.Ticks}
			surveys[v.Agent] = g
		}
		l := g.lanes[v.Series]
		if l == nil {
			series, err := describe(g.agent, v.Series)
			if err != nil {
				return err
			}
			l = &lane{Series: series, column: -1}
			g.lanes[v.Series] = l
			lanes++
		}
		switch {
		case lanes > MaxSeries:
			return fmt.Errorf("more than %d counter instances have values", MaxSeries)
		case g.values.Err() != nil:
			return g.values.Err()
		}
		g.add(l, v)
	}
	return set.values.Err()
}

func (g *survey) add(l *lane, v *Value) {
	g.values.Append(*v)
	g.last = v.Ticks
	if v.Count < invalid {
		l.most = max(l.most, v.Count)
		l.unfit = l.unfit || v.Count > math.MaxUint32 || v.Count != math.Trunc(v.Count)
		if len(g.cycles) < surveySize && l.Name == metrics.ClockCounter && v.Count >= 1 {
			g.cycles = append(g.cycles, uint64(v.Count))
		}
	}
	if len(g.periods) < surveySize {
		if before, ok := g.latest[l.XCC]; ok && before.Dispatch == v.Dispatch && before.Ticks < v.Ticks {
			g.periods = append(g.periods, v.Ticks-before.Ticks)
		}
		g.latest[l.XCC] = *v
	}
}

// lowerMedian returns 0 for no values.
func lowerMedian(values []uint64) uint64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// device describes the GPU as far as the file has values for it, so that a sum over its XCCs and
// shader engines is divided by the right number.
func (g *survey) device() capture.Device {
	a := g.agent
	target, _, _ := strings.Cut(a.Target, ":")
	d := capture.Device{
		Index: a.GPU, Product: target, Target: target, Node: a.Node, SEs: 1,
		ClockHz: 1e6 * float64(a.MHz), TickHz: tickHz,
	}
	for _, l := range g.lanes {
		d.XCCs, d.SEs = max(d.XCCs, l.XCC+1), max(d.SEs, l.SE+1)
	}
	d.CUs = a.CUs * d.XCCs / max(a.XCCs, d.XCCs)
	if usual, err := counters.Lookup(target); err == nil {
		if p, err := counters.Identify(target, a.DeviceID, d.XCCs, usual.SEs, d.CUs); err == nil {
			d.Product = p.Name
			d.Bandwidth = p.Bandwidth
			d.ClockHz = cmp.Or(p.ClockHz, d.ClockHz)
		}
	}
	return d
}

// timing returns the interval in cycles, which is 0 if the file does not show it, and in ticks.
func (g *survey) timing(stated int, d capture.Device) (cycles int, ticks uint64) {
	stated = (stated + aqlprofile.MinInterval/2) &^ (aqlprofile.MinInterval - 1)
	cycles = cmp.Or(stated, int(min(lowerMedian(g.cycles), math.MaxInt32)))
	// A lone sample has no neighbour to measure by.
	guess := float64(cmp.Or(cycles, aqlprofile.DefaultInterval)) / cmp.Or(d.ClockHz, 2.1e9) * tickHz
	return cycles, cmp.Or(lowerMedian(g.periods), max(1, uint64(math.Round(guess))))
}

// xccsWithValues may be fewer than the device's XCCs.
func (g *survey) xccsWithValues() int {
	var set uint64
	for _, l := range g.lanes {
		set |= 1 << l.XCC
	}
	return bits.OnesCount64(set)
}

// byCounter returns the lanes of each counter, by shader engine and instance. Counters come by
// their Order, which does not depend on that of the records.
func (g *survey) byCounter() [][]*lane {
	lanes := slices.SortedFunc(maps.Values(g.lanes), func(a, b *lane) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), a.SE-b.SE, a.Instance-b.Instance, a.XCC-b.XCC)
	})
	var groups [][]*lane
	for i, l := range lanes {
		if i == 0 || l.Order != lanes[i-1].Order {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], l)
	}
	return groups
}

// addColumns gives the lanes of one counter their columns, named and sized as a recording of ours
// would have them.
func addColumns(stream *capture.Stream, d capture.Device, lanes []*lane) {
	product := counters.Product{Target: d.Target}
	name := lanes[0].Name
	counter, _ := product.Counter(name) // for one that the tables lack, the lanes alone decide
	block, _ := product.Block(counter.Block)
	width := 16
	for _, l := range lanes {
		block.PerSE = block.PerSE || l.SE > 0
		block.Instances = max(block.Instances, l.Instance+1)
		if l.most > math.MaxUint16 || block.Name == "SQ" || block.Name == "" {
			width = 32
		}
	}
	first := len(stream.Columns)
	for i, l := range lanes {
		if i == 0 || l.SE != lanes[i-1].SE || l.Instance != lanes[i-1].Instance {
			c := capture.Column{
				Name: name, Counter: name, Block: block.Name, SE: -1, Instance: l.Instance,
				Bits: width, Offset: offsetOf(len(stream.Columns)),
			}
			if block.PerSE {
				c.Name = fmt.Sprintf("%s_se%d", c.Name, l.SE)
				c.SE = l.SE
			}
			if block.Instances > 1 {
				c.Name = fmt.Sprintf("%s_i%d", c.Name, l.Instance)
			}
			stream.Columns = append(stream.Columns, c)
		}
		l.column = len(stream.Columns) - 1
	}
	for i := range stream.Columns[first:] {
		stream.Columns[first+i].Partial = len(lanes) < lanes[0].Instances
	}
	stream.SegmentSize = (offsetOf(len(stream.Columns)-1)/linePair + 1) * linePair
}

// linePair is the bytes of a line of low halves and the line of high halves after it.
const linePair = 2 * capture.HighHalf

// offsetOf places a column in a segment, after the four lanes of the timestamp.
func offsetOf(column int) int {
	const lanes = capture.HighHalf / 2
	return (column+4)/lanes*linePair + (column+4)%lanes*2
}
