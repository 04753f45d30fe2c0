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
	saturatedValue = 1 << 64
	// surveySize is how many intervals are looked at to find the usual one.
	surveySize = 4096
)

// gpuSurvey holds the values of one GPU, and what they show about its counters and timing.
type gpuSurvey struct {
	agent *Agent
	// values is in time order.
	values spill.List[Value]
	// latest has the last value of each XCC, for as long as periods are being collected.
	latest map[int]Value
	// series is keyed by Value.Series.
	series map[uint32]*seriesStats
	// first and last are the earliest and latest timestamps, in ticks.
	first, last uint64
	// periods has the ticks between the first consecutive samples.
	periods []uint64
	// cycles has the first values of SQ_CYCLES.
	cycles []uint64
}

// seriesStats describes the values of one instance of one counter on one GPU.
type seriesStats struct {
	Series
	// maxValue is the greatest value that is not saturated.
	maxValue float64
	// notCount is true if some value is not a whole number of up to 32 bits.
	notCount bool
	// column is its position in the stream's columns, or -1 if it is left out.
	column int
}

// survey distributes the sorted values among the surveys of their agents.
func (set *Set) survey(surveys map[uint32]*gpuSurvey, describe func(*Agent, uint32) (Series, error)) error {
	instances := 0
	sorted := set.values.Sorted()
	for item := sorted.Next(); item != nil; item = sorted.Next() {
		v := &item.Value
		g := surveys[v.Agent]
		if g == nil {
			g = &gpuSurvey{
				agent: set.Agents[v.Agent], series: map[uint32]*seriesStats{}, latest: map[int]Value{}, first: v.Ticks,
			}
			surveys[v.Agent] = g
		}
		l := g.series[v.Series]
		if l == nil {
			series, err := describe(g.agent, v.Series)
			if err != nil {
				return err
			}
			l = &seriesStats{Series: series, column: -1}
			g.series[v.Series] = l
			instances++
		}
		switch {
		case instances > MaxSeries:
			return fmt.Errorf("more than %d counter instances have values", MaxSeries)
		case g.values.Err() != nil:
			return g.values.Err()
		}
		g.add(l, v)
	}
	return set.values.Err()
}

func (g *gpuSurvey) add(l *seriesStats, v *Value) {
	g.values.Append(*v)
	g.last = v.Ticks
	if v.Count < saturatedValue {
		l.maxValue = max(l.maxValue, v.Count)
		l.notCount = l.notCount || v.Count > math.MaxUint32 || v.Count != math.Trunc(v.Count)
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

// lowerMedian returns the median, or the lower of the two middle values. It returns 0 for no values.
func lowerMedian(values []uint64) uint64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// device describes the GPU as far as the file has values for it, so that a sum over its XCCs and
// shader engines is divided by the right number.
func (g *gpuSurvey) device() capture.Device {
	a := g.agent
	target, _, _ := strings.Cut(a.Target, ":")
	d := capture.Device{
		Index: a.GPU, Product: target, Target: target, Node: a.Node, SEs: 1,
		ClockHz: 1e6 * float64(a.MHz), TickHz: tickHz,
	}
	for _, l := range g.series {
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
func (g *gpuSurvey) timing(stated int, d capture.Device) (cycles int, ticks uint64) {
	stated = (stated + aqlprofile.MinInterval/2) &^ (aqlprofile.MinInterval - 1)
	cycles = cmp.Or(stated, int(min(lowerMedian(g.cycles), math.MaxInt32)))
	// A lone sample has no neighbour to measure by.
	guess := float64(cmp.Or(cycles, aqlprofile.DefaultInterval)) / cmp.Or(d.ClockHz, 2.1e9) * tickHz
	return cycles, cmp.Or(lowerMedian(g.periods), max(1, uint64(math.Round(guess))))
}

// xccsWithValues counts the XCCs that have any value, which may be fewer than the device has.
func (g *gpuSurvey) xccsWithValues() int {
	var set uint64
	for _, l := range g.series {
		set |= 1 << l.XCC
	}
	return bits.OnesCount64(set)
}

// numberInstances gives the instances of each counter one number within their shader engine, as a capture has
// them, by counting through the shader arrays and their workgroup processors.
func (g *gpuSurvey) numberInstances() {
	last := map[uint64]Place{}
	for _, l := range g.series {
		p := last[l.Order]
		last[l.Order] = Place{WGP: max(p.WGP, l.WGP), Instance: max(p.Instance, l.Instance)}
	}
	for _, l := range g.series {
		p := last[l.Order]
		l.Instance += (l.Array*(p.WGP+1) + l.WGP) * (p.Instance + 1)
	}
}

// byCounter groups the series by counter, and sorts each group by shader engine and instance. The counters are
// sorted by Series.Order.
func (g *gpuSurvey) byCounter() [][]*seriesStats {
	series := slices.SortedFunc(maps.Values(g.series), func(a, b *seriesStats) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), a.SE-b.SE, a.Instance-b.Instance, a.XCC-b.XCC)
	})
	var groups [][]*seriesStats
	for i, l := range series {
		if i == 0 || l.Order != series[i-1].Order {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], l)
	}
	return groups
}

// addColumns gives the series of one counter their columns, named and sized as a recording of ours
// would have them.
func addColumns(stream *capture.Stream, d capture.Device, series []*seriesStats) {
	product := counters.Product{Target: d.Target}
	name := series[0].Name
	counter, _ := product.Counter(name) // for one that the tables lack, the series alone decide
	block, _ := product.Block(counter.Block)
	width := 16
	for _, l := range series {
		block.PerSE = block.PerSE || l.SE > 0
		block.Instances = max(block.Instances, l.Instance+1)
		if l.maxValue > math.MaxUint16 || block.Name == "SQ" || block.Name == "" {
			width = 32
		}
	}
	first := len(stream.Columns)
	for i, l := range series {
		if i == 0 || l.SE != series[i-1].SE || l.Instance != series[i-1].Instance {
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
		stream.Columns[first+i].Partial = len(series) < series[0].Instances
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
