package html

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// model is all that the script knows before it asks for a frame. assets/types.js describes it.
type model struct {
	Served   bool            `json:"served"`
	Pending  bool            `json:"pending"`
	Command  string          `json:"command"`
	By       string          `json:"by"`
	Sort     string          `json:"sort"`
	Filtered bool            `json:"filtered"`
	Steps    []stepKind      `json:"steps"`
	Meetings *meetings       `json:"meetings"`
	Kinds    []analysis.Kind `json:"kinds"`
	GPUs     []gpuModel      `json:"gpus"`
	Lanes    []lanes         `json:"lanes"`
	Scope    *scope          `json:"scope"`

	// cards has what the template shows of each of Steps.
	cards  []stepCard
	groups *Groups
}

// gpuModel's times count from its capture's start, which lies at Offset on the page's axis.
type gpuModel struct {
	Label   string   `json:"label"`
	Report  string   `json:"report"`
	Index   int      `json:"index"`
	XCCs    int      `json:"xccs"`
	PIDs    []int    `json:"pids"`
	Lanes   int      `json:"lanes"`
	Reduced bool     `json:"reduced"`
	Cut     bool     `json:"cut"`
	Sample  int64    `json:"sample"`
	Offset  int64    `json:"offset"`
	Begin   int64    `json:"begin"`
	End     int64    `json:"end"`
	Window  [2]int64 `json:"window"`
	Phases  []int64  `json:"phases"`
	Charts  []chart  `json:"charts"`
	Others  []chart  `json:"others"`
	Heat    []string `json:"heat"`
	Scope   *scope   `json:"scope"`
}

func newModel(p *Page, b budget) *model {
	m := &model{Served: p.served, Pending: p.Report == nil && p.Failure == "", GPUs: []gpuModel{}, Lanes: []lanes{}}
	for kind := range analysis.Kinds {
		m.Kinds = append(m.Kinds, kind)
	}
	m.By, m.Sort, m.Steps = ledger.ByName, "-time", []stepKind{}
	offsets, _ := align(p.GPUs)
	m.groups = NewGroups(p.Report)
	for i, g := range p.GPUs {
		to := gpuModel{
			Label: term.Shorten(g.Label, 60), Index: g.Index, XCCs: g.XCCs, PIDs: []int{}, Lanes: -1, Cut: g.Cut,
			Offset: offsets[i], Begin: g.BeginNs, End: g.EndNs, Phases: []int64{},
		}
		charts, others := p.newCharts(g)
		to.Charts, to.Others = append([]chart{}, charts...), []chart{}
		to.Heat = pickLeading(lineNames(charts), len(headline))
		if p.served {
			to.Others = append(to.Others, others...)
			all := lineNames(slices.Concat(charts, others))
			to.Heat = pickLeading(all, len(all))
		}
		if a := g.Analysis; a != nil {
			if i == 0 || p.GPUs[i-1].Overview != g.Overview {
				m.Lanes = append(m.Lanes, m.groups.lanes(a.Capture.Events.Lanes, g.StartNs, b.join))
			}
			to.Lanes = len(m.Lanes) - 1
			to.Report, to.Reduced = p.Flags.report(p.Report, a.Capture), a.Capture.Header.Reduced()
			to.Window = [2]int64{int64(a.Capture.From), int64(a.Capture.To)}
			to.Sample = a.SampledNs * int64(a.XCCs) / max(a.Samples, 1)
			to.PIDs = append(to.PIDs, a.PIDs...)
			to.Phases = phases(g, b.join)
			if len(p.Report.GPUs) > 1 {
				to.Scope = m.groups.scope(a, b)
			}
		}
		m.GPUs = append(m.GPUs, to)
	}
	if p.Report != nil {
		m.Scope, m.Command = m.groups.scope(nil, b), p.Flags.view(p.Report)
		m.By, m.Sort = cmp.Or(p.Report.Filter.By, m.By), sortOf(p.Report)
		m.Meetings, m.Filtered = newMeetings(p, offsets, b), p.Report.Filter.Narrows()
		m.addSteps(p, offsets, b)
	}
	return m
}

// phases has the beginning, end and kind of each. A page that is short of room has none.
func phases(g *GPU, join int) []int64 {
	all := []int64{}
	if len(g.Analysis.Phases) > MaxSpans/join {
		return all
	}
	for _, p := range g.Analysis.Phases {
		all = append(all, p.BeginNs-g.StartNs, p.EndNs-g.StartNs, int64(p.Kind))
	}
	return all
}

// align places the GPUs on one axis: by the wall clock if their captures leave no time between them, as the
// ranks of a job do, and otherwise each from its own start.
func align(gpus []*GPU) (offsets []int64, byClock bool) {
	offsets = make([]int64, len(gpus))
	if len(gpus) == 0 {
		return offsets, true
	}
	earlier := func(a, b *GPU) int { return cmp.Compare(a.wallNs(), b.wallNs()) }
	sorted := slices.SortedFunc(slices.Values(gpus), earlier)
	first := sorted[0].wallNs()
	reached := first
	for _, g := range sorted {
		if g.wallNs() > reached {
			return offsets, false
		}
		reached = max(reached, g.wallNs()+g.EndNs)
	}
	for i, g := range gpus {
		offsets[i] = g.wallNs() - first
	}
	return offsets, true
}

func (g *GPU) wallNs() int64 { return g.StartNs + g.WallOffsetNs }

// Offsets returns where the start of each GPU's capture lies on the page's axis.
func (p *Page) Offsets() []int64 {
	offsets, _ := align(p.GPUs)
	return offsets
}

// position returns that among the page's GPUs of an analysis, or -1.
func (p *Page) position(a *analysis.GPU) int {
	return slices.IndexFunc(p.GPUs, func(g *GPU) bool { return g.Analysis == a })
}
