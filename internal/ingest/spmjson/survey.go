package spmjson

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
	"github.com/rocspm/rocspm/internal/capture"
)

const (
	// tickHz is the usual rate of the GPU's clock. The file does not give it.
	tickHz = 100e6
	// invalid is 2^64-1 as a double, which AMD's decoder gives for a saturated counter.
	invalid = 1 << 64
	// surveySize is how many intervals are looked at to find the usual one.
	surveySize = 4096
)

// survey is what the values of one GPU show of its layout.
type survey struct {
	agent       *agent
	lanes       map[uint32]*lane // by series
	first, last uint64           // ticks
	periods     []uint64         // ticks between samples
	cycles      []uint64         // values of SQ_CYCLES
}

// lane is one instance of one counter on one GPU.
type lane struct {
	counterInfo
	place
	handle uint64
	most   float64 // of its valid values
	unfit  bool    // it has a value that is not a 32-bit count
	column int     // in the stream, or -1 if it is left out
}

// surveyor learns the layout of each GPU from sorted runs of values.
type surveyor struct {
	*results
	surveys map[uint32]*survey // by agent
	lanes   int
}

func (s *surveyor) inspect(values []value) {
	var previous [64]*value // by XCC
	for i := range values {
		v := &values[i]
		g := s.surveys[v.agent]
		if g == nil {
			g = &survey{agent: s.agents[v.agent], lanes: map[uint32]*lane{}, first: v.ticks}
			s.surveys[v.agent] = g
		}
		l := g.lanes[v.series]
		if l == nil {
			if l = s.newLane(g, v.series); l == nil {
				return
			}
		}
		g.first, g.last = min(g.first, v.ticks), max(g.last, v.ticks)
		if v.count < invalid {
			l.most, l.unfit = max(l.most, v.count), l.unfit || v.count > math.MaxUint32 || v.count != math.Trunc(v.count)
			if len(g.cycles) < surveySize && l.name == "SQ_CYCLES" && v.count >= 1 {
				g.cycles = append(g.cycles, uint64(v.count))
			}
		}
		if p := previous[l.xcc]; p != nil && len(g.periods) < surveySize && p.agent == v.agent && p.dispatch == v.dispatch && p.ticks < v.ticks {
			g.periods = append(g.periods, v.ticks-p.ticks)
		}
		previous[l.xcc] = v
	}
}

func (s *surveyor) newLane(g *survey, index uint32) *lane {
	series := s.series[index]
	info, ok := s.counters[counterKey{g.agent.handle, series.counter}]
	if !ok {
		info = s.counters[counterKey{0, series.counter}] // one that names no agent
	}
	if s.lanes++; s.lanes > maxSeries {
		s.err = cmp.Or(s.err, fmt.Errorf("%s: more than %d counter instances have values", s.name, maxSeries))
	} else if info.name == "" {
		s.err = cmp.Or(s.err, fmt.Errorf("%s: records of agent %d use counter %d, which \"counters\" does not name", s.name, g.agent.handle, series.counter))
	}
	if s.err != nil {
		return nil
	}
	at, ok := info.places[series.instance]
	if !ok {
		at = placeOf(series.instance)
	}
	g.lanes[index] = &lane{counterInfo: info, place: at, handle: series.counter, column: -1}
	return g.lanes[index]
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
	target, _, _ := strings.Cut(a.target, ":")
	d := capture.Device{Index: a.gpu, Product: target, Target: target, Node: a.node, SEs: 1, ClockHz: 1e6 * float64(a.mhz), TickHz: tickHz}
	for _, l := range g.lanes {
		d.XCCs, d.SEs = max(d.XCCs, l.xcc+1), max(d.SEs, l.se+1)
	}
	d.CUs = a.cus * d.XCCs / max(a.xccs, d.XCCs)
	if usual, err := counters.Lookup(target); err == nil {
		if p, err := counters.Identify(target, a.deviceID, d.XCCs, usual.SEs, d.CUs); err == nil {
			d.Product, d.Bandwidth, d.ClockHz = p.Name, p.Bandwidth, cmp.Or(p.ClockHz, d.ClockHz)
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
		set |= 1 << l.xcc
	}
	return bits.OnesCount64(set)
}

// byCounter returns the lanes of each counter, by shader engine and instance. Counters come in the
// order of their handles, which does not depend on that of the records.
func (g *survey) byCounter() [][]*lane {
	lanes := slices.SortedFunc(maps.Values(g.lanes), func(a, b *lane) int {
		return cmp.Or(cmp.Compare(a.handle, b.handle), a.se-b.se, a.instance-b.instance, a.xcc-b.xcc)
	})
	var groups [][]*lane
	for i, l := range lanes {
		if i == 0 || l.handle != lanes[i-1].handle {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], l)
	}
	return groups
}

// addColumns gives the lanes of one counter their columns, named and sized as a recording of ours
// would have them.
func addColumns(stream *capture.Stream, d capture.Device, lanes []*lane) {
	product, name := counters.Product{Target: d.Target}, lanes[0].name
	counter, _ := product.Counter(name) // for one that the tables lack, the lanes alone decide
	block, _ := product.Block(counter.Block)
	width := 16
	for _, l := range lanes {
		block.PerSE, block.Instances = block.PerSE || l.se > 0, max(block.Instances, l.instance+1)
		if l.most > math.MaxUint16 || block.Name == "SQ" || block.Name == "" {
			width = 32
		}
	}
	first := len(stream.Columns)
	for i, l := range lanes {
		if i == 0 || l.se != lanes[i-1].se || l.instance != lanes[i-1].instance {
			c := capture.Column{Name: name, Counter: name, Block: block.Name, SE: -1, Instance: l.instance, Bits: width, Offset: offsetOf(len(stream.Columns))}
			if block.PerSE {
				c.Name, c.SE = fmt.Sprintf("%s_se%d", c.Name, l.se), l.se
			}
			if block.Instances > 1 {
				c.Name = fmt.Sprintf("%s_i%d", c.Name, l.instance)
			}
			stream.Columns = append(stream.Columns, c)
		}
		l.column = len(stream.Columns) - 1
	}
	for i := range stream.Columns[first:] {
		stream.Columns[first+i].Partial = len(lanes) < lanes[0].instances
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
