package html

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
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
	Unit  string `json:"unit"` // as figure in assets/format.js takes it, or "text"

	cell func(*kernels.Entry) any // nil for no value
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
	Offsets []int64                   `json:"offsets"`
	Mean    map[string]kernels.Series `json:"mean"`
	Spread  map[string]kernels.Series `json:"spread"`
}

func wholeScope(r *analysis.Report, b budget) *scope {
	whose := "all " + text.Plural(len(r.GPUs), "GPU") + " together"
	if len(r.GPUs) == 1 {
		whose = r.GPUs[0].Label
	}
	return newScope(r, whose, b)
}

func newScope(r *analysis.Report, whose string, b budget) *scope {
	return &scope{
		Whose:   term.Shorten(whose, 60),
		Kernels: newTable(r, analysis.KernelEvent, r.Kernels, b), Ranges: newTable(r, analysis.RangeEvent, r.Ranges, b),
		Roofline: newRoofline(r),
	}
}

func rowID(kernel bool, e *kernels.Entry) string { return NameID(kernel, e.Name+e.Grid) }

func newTable(r *analysis.Report, kind string, entries []kernels.Entry, b budget) table {
	kernel := kind == analysis.KernelEvent
	t := table{Rows: []row{}, Omitted: max(len(entries)-b.entries, 0)}
	entries = entries[:len(entries)-t.Omitted]
	t.Columns = slices.DeleteFunc(headings(r, kind), func(h heading) bool {
		return !slices.ContainsFunc(entries, func(e kernels.Entry) bool { return h.cell(&e) != nil })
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

func headings(r *analysis.Report, kind string) []heading {
	type entry = *kernels.Entry
	all := []heading{
		{kind, "text", func(e entry) any { return term.Shorten(cmp.Or(e.ShortName, e.Name), 120) }},
		{"grid", "text", func(e entry) any { return word(e.Grid) }},
		{"verdict", "text", verdictCell},
		{"change", "±%", func(e entry) any {
			if r.Baseline == nil {
				return nil
			}
			return number(float64(r.CallChange(kind, e).Change))
		}},
		{"calls", "count", func(e entry) any { return e.Calls }},
		{"time", "ns", func(e entry) any { return e.DurationNs }},
		{"share", "%", func(e entry) any {
			if kind != analysis.KernelEvent { // ranges nest, so they are no parts of a whole
				return nil
			}
			return number(float64(e.DurationNs) / float64(r.KernelNs))
		}},
		{"p50", "ns", func(e entry) any { return e.P50Ns }},
		{"p99", "ns", func(e entry) any { return e.P99Ns }},
		{"to gain", "ns", func(e entry) any {
			if e.Diagnosis == nil || e.HeadroomNs == nil {
				return nil
			}
			return *e.HeadroomNs
		}},
	}
	for _, d := range tableSeries(r) {
		title := term.Shorten(d.Title, 30)
		if d.Approximate != "" {
			title += " ~"
		}
		all = append(all, heading{title, unit(d.Unit, d.Ratio), func(e entry) any {
			if d.Counter {
				return number(e.Rates.Get(d.Name))
			}
			return number(e.Metrics.Get(d.Name))
		}})
	}
	return append(all, heading{"class", "text", func(e entry) any { return word(e.Class) }},
		heading{"counts are", "text", caveatCell})
}

func verdictCell(e *kernels.Entry) any {
	if e.Diagnosis == nil {
		return nil
	}
	return word(e.Verdict.Title())
}

// caveatCell says why an entry's metrics may not be its own alone.
func caveatCell(e *kernels.Entry) any {
	switch {
	case e.SampledNs == 0:
		return nil
	case e.Overlapped > 0:
		return "overlapped"
	case e.Method == kernels.Fitted:
		return "fitted"
	case e.Short > 0:
		return "blurred"
	}
	return nil
}

// tableSeries picks the user's own metrics, then the headline ones, then any others.
func tableSeries(r *analysis.Report) (picked []analysis.Description) {
	var names []string
	for _, d := range r.Series {
		if d.User {
			picked = append(picked, d)
		} else if !d.Amount && d.Name != "shader_clock" && d.Name != "gpu_busy" {
			names = append(names, d.Name)
		}
	}
	for _, name := range foremost(names, len(headline)) {
		i := slices.IndexFunc(r.Series, func(d analysis.Description) bool { return d.Name == name })
		picked = append(picked, r.Series[i])
	}
	return picked
}

func newFold(from *kernels.Fold) *fold {
	if from == nil || len(from.OffsetNs) == 0 {
		return nil
	}
	f := &fold{from.OffsetNs, map[string]kernels.Series{}, map[string]kernels.Series{}}
	for _, name := range foremost(slices.Sorted(maps.Keys(from.Metrics)), len(headline)) {
		f.Mean[name], f.Spread[name] = from.Metrics[name], from.Spread[name]
	}
	return f
}
