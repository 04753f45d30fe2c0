package html

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

// scope is the kernels and ranges of one GPU, or of all.
type scope struct {
	Whose    string    `json:"whose"`
	Kernels  table     `json:"kernels"`
	Ranges   table     `json:"ranges"`
	Roofline *roofline `json:"roofline"`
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
}

type row struct {
	ID    string   `json:"id"`
	Span  string   `json:"span"`
	Name  string   `json:"name"`
	Cells []any    `json:"cells"`
	Card  []string `json:"card"`
	Fold  *fold    `json:"fold"`
}

type fold struct {
	Offsets []int64                  `json:"offsets"`
	Mean    map[string]ledger.Series `json:"mean"`
	Spread  map[string]ledger.Series `json:"spread"`
}

func wholeScope(r *report.Report, b budget) *scope {
	whose := "all " + text.Plural(len(r.GPUs), "GPU") + " together"
	if len(r.GPUs) == 1 {
		whose = r.GPUs[0].Label
	}
	return newScope(r, whose, b)
}

func newScope(r *report.Report, whose string, b budget) *scope {
	return &scope{
		Whose:   term.Shorten(whose, 60),
		Kernels: newTable(r, job.KernelEvent, r.Kernels, b), Ranges: newTable(r, job.RangeEvent, r.Ranges, b),
		Roofline: newRoofline(r),
	}
}

func rowID(kernel bool, e *job.Entry) string { return NameID(kernel, e.Name+e.Grid) }

func newTable(r *report.Report, kind string, entries []job.Entry, b budget) table {
	kernel := kind == job.KernelEvent
	t := table{Rows: []row{}, Omitted: max(len(entries)-b.entries, 0)}
	entries = entries[:len(entries)-t.Omitted]
	t.Columns = slices.DeleteFunc(headings(r, kind), func(h heading) bool {
		return !slices.ContainsFunc(entries, func(e job.Entry) bool { return h.cell(&e) != nil })
	})
	for i := range entries {
		e := &entries[i]
		next := row{ID: rowID(kernel, e), Span: NameID(kernel, e.Name), Name: text.Line(e.Name), Card: []string{}}
		for _, h := range t.Columns {
			next.Cells = append(next.Cells, h.cell(e))
		}
		if i >= b.detailed {
			next.Name = term.Shorten(e.Name, 200)
		} else if kernel {
			card := report.KernelCard(r, e)
			next.Card = append([]string{card.Title}, card.Lines...)
			next.Fold = newFold(e.Fold)
		} else if len(e.Caveats) > 0 {
			next.Card = append([]string{"Caution"}, report.Cautions(e)...)
		}
		t.Rows = append(t.Rows, next)
	}
	return t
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

func headings(r *report.Report, kind string) []heading {
	figures := r.Figures()
	named := func(name string) heading {
		return newHeading(figures[slices.IndexFunc(figures, func(f job.Figure) bool { return f.Name == name })])
	}
	all := []heading{
		{kind, "text", func(e *job.Entry) any { return term.Shorten(cmp.Or(e.ShortName, e.Name), 120) }},
		{"grid", "text", func(e *job.Entry) any { return word(e.Grid) }},
	}
	for _, name := range []string{"verdict", "change", "calls", "time", "share", "p50", "p99", "headroom"} {
		all = append(all, named(name))
	}
	for _, d := range tableSeries(r) {
		all = append(all, newHeading(job.SeriesFigure(&d)))
	}
	return append(all, named("class"), heading{"counts are", "text", caveatCell})
}

func newHeading(f job.Figure) heading {
	h := heading{f.Name, f.Unit, func(e *job.Entry) any { return number(f.Value(e)) }}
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
