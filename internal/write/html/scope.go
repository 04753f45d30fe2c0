package html

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

// scope is the kernels and ranges of one GPU, or of all.
type scope struct {
	Whose   string `json:"whose"`
	Kernels table  `json:"kernels"`
	Ranges  table  `json:"ranges"`
	// Groups has the kernels under each grouping but that by name.
	Groups   map[string]table `json:"groups"`
	Roofline *roofline        `json:"roofline"`
}

type table struct {
	Columns []heading `json:"columns"`
	Rows    []row     `json:"rows"`
	Omitted int       `json:"omitted"`
}

type heading struct {
	Title string `json:"title"`
	// Unit is one that figure in assets/format.js takes, or "text".
	Unit string `json:"unit"`

	// cell returns nil for an entry that has no value.
	cell func(*job.Entry) any
	// figure is nil for a column that is no job.Figure.
	figure *job.Figure
}

// row is something that the user can choose: kernels, ranges, an action or a part of a step's budget.
type row struct {
	ID string `json:"id"`
	// Span is the ID whose colour it has, and Of lists those that its calls have one of.
	Span  string   `json:"span"`
	Of    []string `json:"of"`
	Name  string   `json:"name"`
	Cells []any    `json:"cells"`
	// Doubts has, by their positions, the text of the cells that are shown with an uncertainty.
	Doubts  map[int]string `json:"doubts,omitempty"`
	Card    []string       `json:"card"`
	Fold    *fold          `json:"fold"`
	Spread  *histogram     `json:"spread,omitempty"`
	Members *members       `json:"members,omitempty"`
}

type fold struct {
	Offsets []int64                  `json:"offsets"`
	Mean    map[string]ledger.Series `json:"mean"`
	Spread  map[string]ledger.Series `json:"spread"`
}

// scope returns that of one GPU, or of all if that is nil.
func (g *Groups) scope(gpu *analysis.GPU, b budget) *scope {
	s := &scope{Whose: "all " + text.Plural(len(g.whole.GPUs), "GPU") + " together", Groups: map[string]table{}}
	if gpu != nil || len(g.whole.GPUs) == 1 {
		s.Whose = term.Shorten(cmp.Or(gpu, g.whole.GPUs[0]).Label, 60)
	}
	for by, r := range g.reports {
		if gpu != nil {
			r = r.OfGPU(gpu)
			r.Columns = g.whole.Columns
		}
		if by == ledger.ByName {
			s.Kernels, s.Ranges = newTable(r, by, r.Kernels, b), newTable(r, byRanges, r.Ranges, b)
			s.Roofline = newRoofline(r)
		} else {
			s.Groups[by] = newTable(r, by, r.Kernels, b)
		}
	}
	return s
}

// newTable takes entries that are grouped by one of ledger.Groupings, or byRanges.
func newTable(r *report.Report, by string, entries []job.Entry, b budget) table {
	t := table{Rows: []row{}, Omitted: max(len(entries)-b.entries, 0)}
	entries = entries[:len(entries)-t.Omitted]
	t.Columns = slices.DeleteFunc(headings(r, by), func(h heading) bool {
		return !slices.ContainsFunc(entries, func(e job.Entry) bool { return h.cell(&e) != nil })
	})
	for i := range entries {
		e := &entries[i]
		next := newRow(by, e)
		for at, h := range t.Columns {
			next.Cells = append(next.Cells, h.cell(e))
			if h.figure == nil || next.Cells[at] == nil {
				continue
			}
			if words := report.Doubtful(r, h.figure, e); words != "" {
				next.Doubts[at] = words
			}
		}
		if i < b.detailed {
			next.addDetails(r, by, e)
		}
		t.Rows = append(t.Rows, next)
	}
	return t
}

func newRow(by string, e *job.Entry) row {
	id := rowID(by, &e.Entry)
	r := row{ID: id, Span: id, Of: []string{id}, Name: term.Shorten(e.Name, 200), Card: []string{}}
	r.Doubts = map[int]string{}
	switch {
	case by == ledger.ByGrid:
		r.Span = NameID(true, e.Name)
	case by == ledger.ByRange && e.Name == ledger.NoRange:
		r.Of = []string{}
	case !slices.Contains(switchable, by): // These are named after ranges, and step through those.
		r.Of = []string{NameID(false, e.Name)}
	}
	return r
}

func (to *row) addDetails(r *report.Report, by string, e *job.Entry) {
	if to.Name = text.Line(e.Name); by != ledger.ByRange {
		to.Spread = newHistogram(e)
	}
	if by != byRanges {
		card := report.KernelCard(r, e)
		to.Card, to.Fold = append([]string{card.Title}, card.Lines...), newFold(e.Fold)
	} else if len(e.Caveats) > 0 {
		to.Card = append([]string{"Caution"}, report.Cautions(e)...)
	}
	if by != byRanges && by != ledger.ByName && by != ledger.ByGrid {
		to.Members, to.Fold = groupMembers(r, e), nil
	}
}

func number(v float64) any {
	if !(math.Abs(v) < math.MaxFloat32) {
		return nil
	}
	return float32(v)
}

func word(s string) any {
	if s == "" {
		return nil
	}
	return term.Shorten(s, 120)
}

func headings(r *report.Report, by string) []heading {
	figures := r.Figures()
	for i := range r.Series {
		figures = append(figures, job.SeriesFigure(&r.Series[i]))
	}
	first := cmp.Or(map[string]string{
		ledger.ByName: job.KernelEvent, ledger.ByGrid: job.KernelEvent, byRanges: job.RangeEvent,
	}[by], by)
	all := []heading{
		{first, "text", func(e *job.Entry) any { return term.Shorten(cmp.Or(e.ShortName, e.Name), 120) }, nil},
		{"grid", "text", func(e *job.Entry) any { return word(e.Grid) }, nil},
	}
	names := slices.Concat(strings.Fields("verdict change calls time share p50 p99 headroom"), r.Columns)
	for _, d := range tableSeries(r) {
		names = append(names, d.Name)
	}
	names = append(names, r.SortedBy, "class")
	for i, name := range names {
		at := slices.IndexFunc(figures, func(f job.Figure) bool { return f.Name == name })
		if at >= 0 && name != first && !slices.Contains(names[:i], name) {
			all = append(all, newHeading(figures[at]))
		}
	}
	// The caveats stand beside the verdict, where they are in sight however wide the table is.
	return slices.Insert(all, 3, heading{"counts are", "text", caveatCell, nil})
}

// sortOf returns the title of the column that a report is sorted by, after a minus if the greatest come first.
func sortOf(r *report.Report) string {
	name := cmp.Or(r.SortedBy, "time")
	for _, h := range headings(r, ledger.ByName) {
		if h.figure != nil && h.figure.Name == name && h.Unit != "text" {
			return "-" + h.Title
		}
	}
	return name
}

func newHeading(f job.Figure) heading {
	h := heading{f.Name, f.Unit, func(e *job.Entry) any { return number(f.Value(e)) }, &f}
	switch d := f.Series; {
	case f.Word != nil:
		h.Unit, h.cell = "text", func(e *job.Entry) any { return word(f.Word(e)) }
	case d != nil:
		h.Title, h.Unit = term.Shorten(d.Title, 30), unit(d.Unit, d.Ratio)
		if d.Approximate != "" {
			h.Title += " ~"
		}
	case f.Unit == job.UnitCount, f.Unit == job.UnitNanoseconds: // A float32 would round these.
		h.cell = func(e *job.Entry) any {
			if v := f.Value(e); !math.IsNaN(v) {
				return int64(v)
			}
			return nil
		}
	}
	if f.Name == "headroom" {
		h.Title = "to gain"
	}
	return h
}

// caveatCell names the caveats of an entry. Its card has their texts.
func caveatCell(e *job.Entry) any { return word(e.CaveatWords()) }

// tableSeries picks the user's own metrics, then the headline ones, then any others.
func tableSeries(r *report.Report) (picked []analysis.Description) {
	var names []string
	for _, d := range r.Series {
		if d.User {
			picked = append(picked, d)
		} else if !d.Amount && !d.Sensor && d.Name != "shader_clock" && d.Name != "gpu_busy" {
			names = append(names, d.Name)
		}
	}
	for _, name := range pickLeading(names, len(headline)) {
		i := slices.IndexFunc(r.Series, func(d analysis.Description) bool { return d.Name == name })
		picked = append(picked, r.Series[i])
	}
	return picked
}

func newFold(from *ledger.Fold) *fold {
	if from == nil || len(from.OffsetNs) == 0 {
		return nil
	}
	f := &fold{from.OffsetNs, map[string]ledger.Series{}, map[string]ledger.Series{}}
	for _, name := range pickLeading(slices.Sorted(maps.Keys(from.Metrics)), len(headline)) {
		f.Mean[name], f.Spread[name] = from.Metrics[name], from.Spread[name]
	}
	return f
}
