package job

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// Combine joins the analyses of some captures. It gives their GPUs labels.
func Combine(captures ...*analysis.Capture) *Run {
	r := &Run{
		Schema: 1, Complete: true, Quality: []analysis.Finding{}, Notes: []analysis.Finding{},
		Captures: captures, GPUs: []*analysis.GPU{},
		Counters: map[string]uint64{}, TimeShare: map[analysis.Kind]analysis.Value{},
	}
	var events []*ledger.Result
	for _, c := range captures {
		events = append(events, c.Events)
		r.Simulated = r.Simulated || c.Simulated
		r.Complete = r.Complete && c.Complete
		r.Samples += c.Samples
		r.LostSamples += c.LostSamples
		r.GPUs = append(r.GPUs, c.GPUs...)
		for _, f := range c.Findings {
			f.Capture = c.Name
			f.GPUs = append([]int{}, f.GPUs...)
			if f.Warning {
				r.Quality = append(r.Quality, f)
			} else {
				r.Notes = append(r.Notes, f)
			}
		}
	}
	// A trace that fits no samples explains why there are no verdicts, so it is told first.
	misaligned := func(f analysis.Finding) bool { return f.Code == capture.NoteMisaligned }
	if at := slices.IndexFunc(r.Quality, misaligned); at > 0 {
		r.Quality = slices.Concat(r.Quality[at:at+1], r.Quality[:at], r.Quality[at+1:])
	}
	var times [analysis.Kinds]int64
	var sampledNs int64
	listed := map[string]bool{}
	for _, g := range r.GPUs {
		r.DurationNs = max(r.DurationNs, g.EndNs-g.BeginNs)
		for name, total := range g.Counters {
			r.Counters[name] += total
		}
		for _, t := range g.Time {
			times[t.Kind] += t.DurationNs
			sampledNs += t.DurationNs
		}
		for _, s := range g.Statistics {
			if !listed[s.Name] {
				r.Series = append(r.Series, s.Description)
				listed[s.Name] = true
			}
		}
	}
	for kind, ns := range times {
		r.TimeShare[analysis.Kind(kind)] = analysis.Value(ns) / analysis.Value(sampledNs)
	}
	r.label()
	r.Metrics = analysis.PoolMetrics(r.GPUs)
	r.average()
	r.addEvents(ledger.Merge(events...))
	r.findStraggler()
	r.addSteps()
	r.Caveats = append(r.runCaveats(), r.stepCaveats()...)
	return r
}

func (r *Run) addEvents(merged *ledger.Result) {
	verdict.Diagnose(merged.Kernels, r.headers()...)
	r.Marks, r.KernelNs, r.Gaps, r.EventNotes = merged.Marks, merged.KernelNs, merged.Gaps, merged.Notes
	r.shortNames = map[string]string{}
	for i := range merged.Kernels {
		r.shortNames[merged.Kernels[i].Name] = merged.Kernels[i].ShortName
	}
	r.Kernels, r.Ranges = r.newEntries(KernelEvent, merged.Kernels), r.newEntries(RangeEvent, merged.Ranges)
	r.KernelsByName = r.Kernels
}

// average sets Means and ShareOfPeak. Each GPU counts for the time that it gave, as in Metrics.
func (r *Run) average() {
	r.Means, r.ShareOfPeak = maps.Clone(r.Metrics), map[string]analysis.Value{}
	for _, d := range r.Series {
		var amount, peak, time analysis.Value
		for _, g := range r.GPUs {
			if s := g.Statistic(d.Name); s != nil && s.Mean.Known() {
				ns := s.Coverage * analysis.Value(g.AnalysedNs)
				amount += s.Mean * ns
				peak += analysis.Value(s.HardwarePeak) * ns
				time += ns
			}
		}
		if d.Counter {
			r.Means[d.Name] = amount / time
		}
		if d.HardwarePeak > 0 {
			r.ShareOfPeak[d.Name] = r.Means[d.Name] / (peak / time)
		}
	}
}

// label names each GPU by the least that tells it from the others.
func (r *Run) label() {
	for _, prefix := range []func(*analysis.Capture) string{
		func(*analysis.Capture) string { return "" },
		func(c *analysis.Capture) string { return c.Host },
		func(c *analysis.Capture) string { return filepath.Base(c.Name) },
		func(c *analysis.Capture) string { return c.Name },
	} {
		seen := map[string]bool{}
		for _, c := range r.Captures {
			seen[prefix(c)] = true
			for _, g := range c.GPUs {
				g.Label = strings.TrimSpace(fmt.Sprintf("%s GPU %d", prefix(c), g.Index))
			}
		}
		if len(seen) == len(r.Captures) {
			return
		}
	}
}
