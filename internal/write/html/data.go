package html

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/report"
)

// data is what the page's script draws. Times are nanoseconds since each capture's start.
type data struct {
	GPUs     []gpuData       `json:"gpus"`
	First    int             `json:"first"` // the GPU to show at first
	Kinds    []analysis.Kind `json:"kinds"`
	Letters  string          `json:"letters"` // that stand for them in tables
	Lanes    [][]lane        `json:"lanes"`   // by capture
	Names    []string        `json:"names"`   // of spans
	nameAt   map[string]int
	nameRoom int
}

type gpuData struct {
	Label    string    `json:"label"`
	Index    int       `json:"index"`
	Capture  int       `json:"capture"`
	PIDs     []int     `json:"pids"`
	Begin    int64     `json:"begin"`
	End      int64     `json:"end"`
	Charts   []chart   `json:"charts"`
	Levels   []level   `json:"levels"` // the finest first
	Heat     heat      `json:"heat"`
	Roofline *roofline `json:"roofline"`
}

type axis struct {
	Begin  int64 `json:"begin"`
	Step   int64 `json:"step"`
	Points int   `json:"points"`
}

func newAxis(a analysis.Axis) axis { return axis{a.BeginNs, a.StepNs, a.Points} }

// level is the whole timeline at one resolution. Means cannot be made coarser in the page, since
// a ratio must be summed first and divided after.
type level struct {
	axis
	Kinds    []byte            `json:"kinds"`
	Coverage packed            `json:"coverage"`
	Lines    map[string]packed `json:"lines"` // the means, then the minima, then the maxima
}

type heat struct {
	axis
	XCCs   int     `json:"xccs"`
	Layers []layer `json:"layers"`
}

type layer struct {
	Title  string `json:"title"`
	Unit   string `json:"unit"`
	Values packed `json:"values"`
}

// packed is values as 16-bit steps from Least to Most. All ones is no value.
type packed struct {
	Least float64 `json:"least"`
	Most  float64 `json:"most"`
	Steps []byte  `json:"steps"`
}

func pack(values []float64) packed {
	var p packed
	known := func(v float64) bool { return math.Abs(v) < 1e300 }
	for _, v := range values {
		if known(v) {
			p.Least, p.Most = min(p.Least, v), max(p.Most, v)
		}
	}
	p.Steps = make([]byte, 0, 2*len(values))
	for _, v := range values {
		step := uint16(math.MaxUint16)
		if known(v) && p.Most > p.Least {
			step = uint16(math.Round((v - p.Least) / (p.Most - p.Least) * (math.MaxUint16 - 1)))
		} else if known(v) {
			step = 0
		}
		p.Steps = binary.LittleEndian.AppendUint16(p.Steps, step)
	}
	return p
}

// unit is "%" for a ratio, whose values are fractions.
func unit(d *analysis.Description) string {
	if d.Ratio {
		return "%"
	}
	return d.Unit
}

func newData(r *analysis.Report, gpus []*analysis.GPU, b budget) *data {
	d := &data{
		Letters: report.Letters, Names: []string{"(too many names to keep)"},
		nameAt: map[string]int{}, nameRoom: b.nameBytes,
	}
	for kind := range analysis.Kinds {
		d.Kinds = append(d.Kinds, kind)
	}
	var captures []*analysis.Capture
	for i, g := range gpus {
		if !slices.Contains(captures, g.Capture) {
			captures = append(captures, g.Capture)
			d.Lanes = append(d.Lanes, d.lanes(g.Capture))
		}
		if s := r.Straggler; s != nil && s.Label == g.Label || s == nil && g.Working() && !gpus[d.First].Working() {
			d.First = i
		}
		charts := newCharts(g)
		d.GPUs = append(d.GPUs, gpuData{
			Label: term.Shorten(g.Label, 60), Index: g.Index, PIDs: append([]int{}, g.PIDs...),
			Capture: slices.Index(captures, g.Capture),
			Begin:   g.BeginNs - g.Capture.StartNs, End: g.EndNs - g.Capture.StartNs,
			Charts: charts, Levels: levels(g, charts, b.points/len(gpus)),
			Heat: newHeat(g, charts, b.heat/len(gpus)), Roofline: newRoofline(g),
		})
	}
	return d
}

func levels(g *analysis.GPU, charts []chart, points int) (all []level) {
	const coarsest = 1000 // points that a chart shows as they are
	names := lineNames(charts)
	points = max(points/max(len(names), 1), 16)
	for {
		t := g.Timeline(points)
		l := level{axis: newAxis(t.Axis), Kinds: []byte{}, Coverage: pack(t.Coverage), Lines: map[string]packed{}}
		for _, kind := range t.Kinds {
			l.Kinds = append(l.Kinds, byte(kind))
		}
		for _, line := range t.Lines {
			if slices.Contains(names, line.Name) {
				l.Lines[line.Name] = pack(slices.Concat(line.Mean, line.Min, line.Max))
			}
		}
		all = append(all, l)
		if t.Points <= coarsest {
			return all
		}
		points = (t.Points + 2) / 3
	}
}

func newHeat(g *analysis.GPU, charts []chart, cells int) heat {
	const mostLayers = 5
	names := lineNames(charts)
	wanted := []string{"memory_bandwidth", "mfma_util", "valu_util", "occupancy"}
	wanted = slices.DeleteFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		if len(wanted) < mostLayers && !slices.Contains(wanted, name) {
			wanted = append(wanted, name)
		}
	}
	m := g.HeatMap(max(cells/g.XCCs/mostLayers, 2), wanted)
	h := heat{axis: newAxis(m.Axis), XCCs: g.XCCs, Layers: []layer{}}
	for _, l := range m.Layers {
		h.Layers = append(h.Layers, layer{term.Shorten(l.Title, 40), unit(&l.Description), pack(l.Values)})
	}
	return h
}

// lane is a track of kernels, ranges or marks.
type lane struct {
	Title  string `json:"title"`
	Kernel bool   `json:"kernel"`
	GPU    int    `json:"gpu"`
	PID    int    `json:"pid"`
	// Spans has four numbers for each: its distance from the end of the one before, its length, the
	// position of its name, and how many events it stands for, negated if they have several names.
	Spans []int64 `json:"spans"`
}

func (d *data) lanes(c *analysis.Capture) []lane {
	all := []lane{}
	for _, from := range c.Events.Lanes {
		l := lane{from.Title, from.Kind == kernels.KernelLane, from.GPU, from.PID, []int64{}}
		end := c.StartNs
		for _, s := range from.Spans {
			if s.Mixed {
				s.Count = -s.Count
			}
			l.Spans = append(l.Spans, s.BeginNs-end, s.EndNs-s.BeginNs, int64(d.name(s.Name)), s.Count)
			end = s.EndNs
		}
		all = append(all, l)
	}
	return all
}

func (d *data) name(name string) int {
	at, known := d.nameAt[name]
	if !known && d.nameRoom > 0 {
		short := term.Shorten(name, 200)
		at = len(d.Names)
		d.Names = append(d.Names, short)
		d.nameRoom -= len(short)
		d.nameAt[name] = at
	}
	return at
}
