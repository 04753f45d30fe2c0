package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

const (
	// mostPlots is the most metrics that are plotted for one kernel.
	mostPlots  = 3
	plotHeight = 6
)

// foldSections shows the inside of the first kernels that have a fold.
func foldSections(r *Report) (all []Section) {
	more := 0
	for i := range r.Kernels {
		switch e := &r.Kernels[i]; {
		case e.Fold == nil || len(e.Fold.OffsetNs) == 0:
		case len(all) < mostCards:
			all = append(all, foldSection(r, e))
		default:
			more++
		}
	}
	if more > 0 {
		all[len(all)-1].notef("Not drawn: %s. --kernel picks which are.", text.Plural(more, "more kernel"))
	}
	return all
}

func foldSection(r *Report, e *job.Entry) Section {
	f := e.Fold
	last := len(f.OffsetNs) - 1
	lengthNs := f.OffsetNs[last] + f.OffsetNs[0]
	s := Section{
		Title: "Inside " + nameAndGrid(label(e), e.Grid),
		Lead: fmt.Sprintf("%s calls laid over each other, in steps of %s from their start.",
			text.Count(slices.Max(f.Calls)), text.Duration(lengthNs/int64(last+1))),
	}
	t := Table{Header: []string{"metric", "at start", "highest", "at end", "spread"}, Numeric: span(1, 4)}
	var shown []*analysis.Description
	for _, d := range foldedSeries(r, e) {
		means := known(f.Metrics[d.Name])
		// A metric that rounds to zero throughout would be drawn as its noise.
		zero := len(means) > 0 && figure(d, analysis.Value(slices.Max(means))) == figure(d, 0)
		if len(means) == 0 || zero && !slices.Contains(r.Columns, d.Name) {
			continue
		}
		shown = append(shown, d)
		row := []string{marked(d)}
		for _, v := range []float64{means[0], slices.Max(means), means[len(means)-1], mean(f.Spread[d.Name])} {
			row = append(row, figure(d, analysis.Value(v)))
		}
		t.Rows = append(t.Rows, row)
	}
	if shown == nil {
		s.Lead = "None of its calls was sampled, or they counted nothing."
		return s
	}
	t.addPicture("from start to end", "spark", 40, func(width int) (pictures []string) {
		for _, d := range shown {
			pictures = append(pictures, sparkline(stretch(f.Metrics[d.Name], width)))
		}
		return pictures
	})
	s.Tables = []Table{t}
	s.draw = func(width int) (lines []string) {
		for _, d := range shown[:min(len(shown), mostPlots)] {
			lines = append(lines, "", term.Shorten(marked(d), width))
			lines = append(lines, plot(d, f, min(width, pageWidth-len(indent)), lengthNs)...)
		}
		return append(lines, "", "● mean over calls   ░ spread: one standard deviation each way")
	}
	if f.Calls[last*4/5] < slices.Max(f.Calls)/10*9 {
		s.notef("Calls differ in length: the last step is of %s only. --by grid may part them.",
			text.Count(f.Calls[last]))
	}
	if e.IntervalNs > 0 {
		s.notef("A sample lasts %s, which blurs anything briefer, and mixes the ends with the neighbours.",
			text.Duration(e.IntervalNs))
	}
	return s
}

// foldedSeries returns the metrics among the user's columns, or else all that the kernel has.
func foldedSeries(r *Report, e *job.Entry) (series []*analysis.Description) {
	for i, d := range r.Series {
		if slices.Contains(r.Columns, d.Name) && e.Fold.Metrics[d.Name] != nil {
			series = append(series, &r.Series[i])
		}
	}
	if series != nil {
		return series
	}
	for _, c := range usefulColumns(r, []job.Entry{*e}, len(r.Series)) {
		series = append(series, c.Series)
	}
	return series
}

// plot draws a metric's mean and spread against time, above an axis.
func plot(d *analysis.Description, f *ledger.Fold, width int, lengthNs int64) (lines []string) {
	// The labels of the scale take so many columns.
	const margin = 14
	width -= margin + 2
	means, spreads := stretch(f.Metrics[d.Name], width), stretch(f.Spread[d.Name], width)
	var least, most float64
	for i, v := range means {
		if math.IsNaN(spreads[i]) {
			spreads[i] = 0
		}
		if !math.IsNaN(v) {
			least, most = min(least, v), max(most, v+spreads[i])
		}
	}
	level := func(v float64) float64 { return math.Round((v - least) / (most - least) * (plotHeight - 1)) }
	labels := map[int]float64{0: least, plotHeight - 1: most}
	for row := plotHeight - 1; row >= 0; row-- {
		line := []rune(strings.Repeat(" ", width))
		for i, v := range means {
			if y := float64(row); level(v) == y {
				line[i] = '●'
			} else if level(v-spreads[i]) <= y && y <= level(v+spreads[i]) {
				line[i] = '░'
			}
		}
		tick := ""
		if v, labelled := labels[row]; labelled {
			tick = term.Shorten(figure(d, analysis.Value(v)), margin)
		}
		lines = append(lines, fmt.Sprintf("%*s │%s", margin, tick, string(line)))
	}
	axis := fmt.Sprintf("%*s  0%*s%*s", margin, "", width/2+2, text.Duration(lengthNs/2),
		width-width/2-3, text.Duration(lengthNs))
	return append(lines, axis)
}

// stretch returns so many values, each the mean of those that it stands for.
func stretch(values []float64, width int) []float64 {
	out := make([]float64, width)
	for i := range out {
		from := i * len(values) / width
		out[i] = mean(values[from:min(max((i+1)*len(values)/width, from+1), len(values))])
	}
	return out
}

func known(values []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !analysis.Value(v).Known() })
}

// mean is of the values that are known, and NaN if none is.
func mean(values []float64) (sum float64) {
	values = known(values)
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}
