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
	agent       *agent
	values      spill.List[value] // in time order
	latest      map[int]value     // by XCC, while periods are wanted
	lanes       map[uint32]*lane  // by series
	first, last uint64            // ticks
	periods     []uint64          // ticks between samples
	cycles      []uint64          // values of SQ_CYCLES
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

// survey deals the sorted values to the surveys of their agents.
func (r *results) survey(surveys map[uint32]*survey) error {
	lanes := 0
	sorted := r.values.Sorted()
	for item := sorted.Next(); item != nil; item = sorted.Next() {
		v := &item.Value
		g := surveys[v.agent]
		if g == nil {
			g = &survey{agent: r.agents[v.agent], lanes: map[uint32]*lane{}, latest: map[int]value{}, first: v.ticks}
			surveys[v.agent] = g
		}
		l := g.lanes[v.series]
		if l == nil {
			l = r.newLane(g.agent, r.series[v.series])
			g.lanes[v.series] = l
			lanes++
		}
		switch {
		case lanes > maxSeries:
			return fmt.Errorf("more than %d counter instances have values", maxSeries)
		case l.name == "":
			return fmt.Errorf(`records of agent %d use counter %d, which "counters" does not name`,
				g.agent.handle, l.handle)
		case g.values.Err() != nil:
			return g.values.Err()
		}
		g.add(l, v)
	}
	return r.values.Err()
}

func (r *results) newLane(a *agent, s series) *lane {
	info, ok := r.counters[counterKey{a.handle, s.counter}]
	if !ok {
		info = r.counters[counterKey{0, s.counter}] // one that names no agent
	}
	at, ok := info.places[s.instance]
	if !ok {
		at = placeOf(s.instance)
	}
	return &lane{counterInfo: info, place: at, handle: s.counter, column: -1}
}

func (g *survey) add(l *lane, v *value) {
	g.values.Append(*v)
	g.last = v.ticks
	if v.count < invalid {
		l.most = max(l.most, v.count)
		l.unfit = l.unfit || v.count > math.MaxUint32 || v.count != math.Trunc(v.count)
		if len(g.cycles) < surveySize && l.name == metrics.ClockCounter && v.count >= 1 {
			g.cycles = append(g.cycles, uint64(v.count))
		}
	}
	if len(g.periods) < surveySize {
		if before, ok := g.latest[l.xcc]; ok && before.dispatch == v.dispatch && before.ticks < v.ticks {
			g.periods = append(g.periods, v.ticks-before.ticks)
		}
		g.latest[l.xcc] = *v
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
	target, _, _ := strings.Cut(a.target, ":")
	d := capture.Device{
		Index: a.gpu, Product: target, Target: target, Node: a.node, SEs: 1,
		ClockHz: 1e6 * float64(a.mhz), TickHz: tickHz,
	}
	for _, l := range g.lanes {
		d.XCCs, d.SEs = max(d.XCCs, l.xcc+1), max(d.SEs, l.se+1)
	}
	d.CUs = a.cus * d.XCCs / max(a.xccs, d.XCCs)
	if usual, err := counters.Lookup(target); err == nil {
		if p, err := counters.Identify(target, a.deviceID, d.XCCs, usual.SEs, d.CUs); err == nil {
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
	product := counters.Product{Target: d.Target}
	name := lanes[0].name
	counter, _ := product.Counter(name) // for one that the tables lack, the lanes alone decide
	block, _ := product.Block(counter.Block)
	width := 16
	for _, l := range lanes {
		block.PerSE = block.PerSE || l.se > 0
		block.Instances = max(block.Instances, l.instance+1)
		if l.most > math.MaxUint16 || block.Name == "SQ" || block.Name == "" {
			width = 32
		}
	}
	first := len(stream.Columns)
	for i, l := range lanes {
		if i == 0 || l.se != lanes[i-1].se || l.instance != lanes[i-1].instance {
			c := capture.Column{
				Name: name, Counter: name, Block: block.Name, SE: -1, Instance: l.instance,
				Bits: width, Offset: offsetOf(len(stream.Columns)),
			}
			if block.PerSE {
				c.Name = fmt.Sprintf("%s_se%d", c.Name, l.se)
				c.SE = l.se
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
