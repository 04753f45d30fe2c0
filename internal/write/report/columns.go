package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// column is a figure as a table of kernels or ranges shows it.
type column struct {
	job.Figure
	header string
	cell   func(*job.Entry) string
}

// UnitChange is the unit of the figure "change", which is a signed share of the baseline.
const UnitChange = "±%"

// FigureNames names the figures that every recording has, besides those of its series.
var FigureNames = figureNames()

func figureNames() (names []string) {
	for _, f := range (&Report{}).Figures() {
		names = append(names, f.Name)
	}
	return names
}

// Figures returns job.Figures, with the change from the baseline after the times of a call.
func (r *Report) Figures() []job.Figure {
	change := job.Figure{Name: "change", Unit: UnitChange, Value: func(e *job.Entry) float64 {
		return float64(r.Baseline.OfEntry(e, r.Filter.By).Change)
	}}
	at := slices.IndexFunc(job.Figures, func(f job.Figure) bool { return f.Word != nil })
	return slices.Insert(slices.Clone(job.Figures), at, change)
}

// allColumns returns a column for each of Figures, and then one for each series.
func allColumns(r *Report) (all []column) {
	for _, f := range r.Figures() {
		all = append(all, column{f, f.Name, func(e *job.Entry) string { return figureCell(r, &f, e) }})
	}
	for i := range r.Series {
		all = append(all, seriesColumn(&r.Series[i]))
	}
	return all
}

func figureCell(r *Report, f *job.Figure, e *job.Entry) string {
	switch {
	case f.Word != nil:
		return cmp.Or(f.Word(e), none)
	case math.IsNaN(f.Value(e)):
		return none
	case f.Unit == UnitChange:
		return changed(r.Baseline.OfEntry(e, r.Filter.By))
	case f.Unit == job.UnitCount:
		return text.Count(int64(f.Value(e)))
	case f.Unit == job.UnitShare:
		return text.TenthsPercent(f.Value(e))
	}
	return nanoseconds(f.Value(e))
}

func seriesColumn(d *analysis.Description) column {
	c := column{Figure: job.SeriesFigure(d), header: term.ShortenMiddle(d.Name, 24)}
	for _, h := range job.Headline {
		if h.Name == d.Name {
			c.header = h.Short
		}
	}
	if d.Approximate != "" {
		c.header += " ~"
	}
	c.cell = func(e *job.Entry) string {
		if !analysis.Value(c.Value(e)).Known() {
			return none
		}
		return e.Format(d)
	}
	return c
}

// usefulColumns picks at most so many series: the user's own, and those in which some entry is not zero.
func usefulColumns(r *Report, entries []job.Entry, most int) (picked []column) {
	for _, d := range r.SeriesByInterest() {
		c := seriesColumn(d)
		nonzero := func(e job.Entry) bool { return math.Abs(c.Value(&e)) > 0 }
		if len(picked) < most && (d.User || slices.ContainsFunc(entries, nonzero)) {
			picked = append(picked, c)
		}
	}
	return picked
}

// findColumn takes a name as the table or the JSON spells it.
func findColumn(all []column, name string) (column, error) {
	var known []string
	name = strings.TrimSpace(name)
	for _, c := range all {
		known = append(known, c.Name)
	}
	i := slices.Index(known, name)
	if i < 0 {
		plain := strings.TrimSuffix(strings.ToLower(name), "_ns")
		if plain == "duration" {
			plain = "time"
		}
		i = slices.IndexFunc(all, func(c column) bool {
			return strings.EqualFold(c.Name, plain) || strings.EqualFold(strings.TrimSuffix(c.header, " ~"), plain)
		})
	}
	if i < 0 {
		return column{}, job.UnknownFigure(name, known)
	}
	return all[i], nil
}

// Arrange sorts the kernels and ranges of a report by a figure, greatest first, and chooses the columns
// of their tables. Either may be empty, for the default.
func Arrange(r *Report, sort string, columns []string) error {
	for _, name := range columns {
		// Every table begins with the name.
		if strings.EqualFold(name, "name") {
			continue
		}
		c, err := findColumn(allColumns(r), name)
		if err != nil {
			return fmt.Errorf("--columns: %w", err)
		}
		r.Columns = append(r.Columns, c.Name)
	}
	if sort == "" {
		return nil
	}
	c, err := findColumn(append(allColumns(r), column{Figure: job.Figure{Name: "name"}, cell: label}), sort)
	if err != nil {
		return fmt.Errorf("--sort: %w", err)
	}
	r.SortedBy = c.Name
	r.Kernels = slices.Clone(r.Kernels) // KernelsByName keeps its order.
	for _, entries := range [][]job.Entry{r.Kernels, r.Ranges} {
		slices.SortStableFunc(entries, func(a, b job.Entry) int {
			if c.Value == nil {
				return cmp.Compare(c.cell(&a), c.cell(&b))
			}
			return cmp.Compare(c.Value(&b), c.Value(&a)) // NaN is the least.
		})
	}
	return nil
}
