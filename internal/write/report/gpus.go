package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

const maxGPURows = 64

// Prominent returns at most so many GPUs: the first ones, and the straggler.
func Prominent(r *Report, most int) []*analysis.GPU {
	gpus := slices.Clone(r.GPUs[:min(len(r.GPUs), most)])
	for _, g := range r.GPUs[len(gpus):] {
		if r.Straggler != nil && g.Label == r.Straggler.Label {
			gpus[most-1] = g
		}
	}
	return gpus
}

// gpuSection has a row for each GPU.
func gpuSection(r *Report, most int) Section {
	t := Table{
		Header:  []string{"GPU", "product", "time", "sampled", "compute", "memory", "neither", "idle", "unknown"},
		Numeric: span(2, 8),
	}
	gpus := Prominent(r, most)
	mixed := slices.ContainsFunc(gpus, func(g *analysis.GPU) bool { return g.Product != gpus[0].Product })
	for _, g := range gpus {
		row := []string{g.Label, "", text.Duration(g.EndNs - g.BeginNs), none}
		if slices.ContainsFunc(gpus, (*analysis.GPU).PartlySampled) {
			row[3] = percent(analysis.Value(g.SampledNs) / analysis.Value(g.AnalysedNs))
		}
		if mixed {
			row[1] = term.Shorten(g.Product, 12)
		}
		for kind := range analysis.Kinds {
			cell := none
			if g.Share(kind) >= job.MentionFrom {
				cell = text.TenthsPercent(g.Share(kind))
			}
			row = append(row, cell)
		}
		t.Rows = append(t.Rows, row)
	}
	t.dropEmpty()
	// The legend explains the strips as they were last drawn.
	var strips []string
	t.addPicture("over its time", "strip", 64, func(width int) []string {
		strips = nil
		for _, g := range gpus {
			strips = append(strips, strip(g, width))
		}
		return strips
	})
	s := Section{Title: "GPUs", Tables: []Table{t}}
	if t.Drawn != "" {
		s.draw = func(width int) []string { return term.Wrap(legend(strings.Join(strips, "")), width) }
	}
	if more := len(r.GPUs) - len(gpus); more > 0 {
		s.notef("Not listed: %s. 'rocspm report --format json' has them all.", text.Plural(more, "GPU"))
	}
	s.Notes = append(s.Notes, caveatsOf(r, job.Undetermined, nil)...)
	return s
}

// spreadSection gives each metric over all GPUs, and those at its ends.
func spreadSection(r *Report) Section {
	t := Table{
		Header:  []string{"metric", "mean", "of hw peak", "lowest", "on", "highest", "on"},
		Numeric: []int{1, 2, 3, 5}, Labels: []int{4, 6},
	}
	var shown []*analysis.Description
	for i := range r.Series {
		d := &r.Series[i]
		var low, high *analysis.GPU
		var least, most analysis.Value
		for _, g := range r.GPUs {
			s := g.Statistic(d.Name)
			if s == nil || !s.Mean.Known() {
				continue
			}
			if low == nil || s.Mean < least {
				low, least = g, s.Mean
			}
			if high == nil || s.Mean > most {
				high, most = g, s.Mean
			}
		}
		mean := r.Means[d.Name]
		ofPeak := none
		if share, known := r.ShareOfPeak[d.Name]; known {
			ofPeak = shareOfPeak(d, share)
		}
		if low == nil || d.Amount || d.Unused(mean) {
			continue
		}
		t.Rows = append(t.Rows, []string{
			marked(d), figure(d, mean), ofPeak,
			figure(d, least), low.Label, figure(d, most), high.Label,
		})
		shown = append(shown, d)
	}
	return Section{Title: "Metrics of the average GPU", Tables: []Table{t}, Notes: approximations(r, nil, shown)}
}

// mostImbalances is how many a full report lists.
const mostImbalances = 12

func imbalanceSection(r *Report, most int) []Section {
	items := imbalanceItems(r, most, func(g *analysis.GPU) []analysis.Imbalance { return g.Imbalance })
	if items == nil {
		return nil
	}
	return []Section{{Title: "Imbalance", Items: items}}
}

func imbalanceItems(r *Report, mostInAll int, of func(*analysis.GPU) []analysis.Imbalance) (items []string) {
	const mostOfOne = 4
	omitted := 0
	for _, g := range r.GPUs {
		seen := map[string]int{}
		for _, found := range of(g) {
			seen[found.Unit]++
			if seen[found.Unit] > mostOfOne || len(items) == mostInAll {
				omitted++
			} else if item := uneven(g, &found); len(r.GPUs) > 1 {
				items = append(items, g.Label+": "+item)
			} else {
				items = append(items, item)
			}
		}
	}
	if omitted > 0 {
		items = append(items, fmt.Sprintf("%d more: --format json lists them all.", omitted))
	}
	return items
}

func uneven(g *analysis.GPU, found *analysis.Imbalance) string {
	if found.Unit == "xcc" {
		return fmt.Sprintf("XCC %d counts %.2f times the %s of a typical XCC.", found.Index, found.Ratio, found.Counter)
	}
	where := ""
	if len(found.XCCs) < g.XCCs {
		where = ", on XCC " + analysis.Numbers(found.XCCs)
	}
	return fmt.Sprintf("L2 channel %d counts %.2f times the %s of a typical channel%s.",
		found.Index, found.Ratio, found.Counter, where)
}
