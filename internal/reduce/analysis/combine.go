package analysis

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Combine makes the report of some captures.
func Combine(captures ...*Capture) *Report {
	r := &Report{
		Complete: true, Quality: []Finding{}, Notes: []Finding{}, Captures: captures, GPUs: []*GPU{},
		Counters: map[string]uint64{}, TimeShare: map[Kind]Value{},
	}
	var events []*kernels.Result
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
	merged := kernels.Merge(events...)
	Diagnose(merged.Kernels, headersOf(r.GPUs)...)
	r.Kernels = merged.Kernels
	r.Ranges = merged.Ranges
	r.Marks = merged.Marks
	r.KernelNs = merged.KernelNs
	r.Gaps = merged.Gaps
	r.EventNotes = merged.Notes
	var times [Kinds]int64
	listed := map[string]bool{}
	for _, g := range r.GPUs {
		r.DurationNs = max(r.DurationNs, g.EndNs-g.BeginNs)
		for name, total := range g.Counters {
			r.Counters[name] += total
		}
		for _, t := range g.Time {
			times[t.Kind] += t.DurationNs
		}
		for _, s := range g.Statistics {
			if !listed[s.Name] {
				r.Series = append(r.Series, s.Description)
				listed[s.Name] = true
			}
		}
	}
	for kind, ns := range times {
		r.TimeShare[Kind(kind)] = Value(ns) / Value(sum(times[:]))
	}
	r.label()
	r.Metrics, r.Straggler = poolMetrics(r.GPUs), findStraggler(r.GPUs)
	r.average()
	for _, g := range r.GPUs {
		if g.Apart && g.SampledNs > 0 {
			f := note("not_compared", "Its %s of samples may be of another part of the run than the other GPUs', "+
				"so the search for a straggler leaves them out.", text.Duration(g.watchedNs()))
			f.Capture, f.GPUs = g.CaptureName, []int{g.Index}
			r.Notes = append(r.Notes, f)
		}
	}
	return r
}

// average sets Means and ShareOfPeak. Each GPU counts for the time that it gave, as in Metrics.
func (r *Report) average() {
	r.Means, r.ShareOfPeak = maps.Clone(r.Metrics), map[string]Value{}
	for _, d := range r.Series {
		var amount, peak, time Value
		for _, g := range r.GPUs {
			if s := g.Statistic(d.Name); s != nil && s.Mean.Known() {
				ns := s.Coverage * Value(g.AnalysedNs)
				amount += s.Mean * ns
				peak += Value(s.HardwarePeak) * ns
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
func (r *Report) label() {
	for _, prefix := range []func(*Capture) string{
		func(*Capture) string { return "" },
		func(c *Capture) string { return c.Host },
		func(c *Capture) string { return filepath.Base(c.Name) },
		func(c *Capture) string { return c.Name },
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

// poolMetrics returns the metrics of all the GPUs together.
func poolMetrics(gpus []*GPU) map[string]Value {
	var sets []*metrics.Set
	var counts []*metrics.Counts[float64]
	for _, g := range gpus {
		sets = append(sets, g.source.set)
		for _, s := range g.source.streams {
			sums := g.total[s.offset:]
			columns := slices.Collect(slices.Chunk(sums[sumCounters:][:len(s.counters)+len(s.clock.Timed)], 1))
			counts = append(counts, &metrics.Counts[float64]{
				Seconds: sums[sumSeconds:], Cycles: sums[sumCycles:],
				Sums: columns[:len(s.counters)], Timed: columns[len(s.counters):],
			})
		}
	}
	pool := metrics.NewPool[float64](sets...)
	pool.Eval(1, func(stream int) *metrics.Counts[float64] { return counts[stream] })
	values := map[string]Value{}
	for i, m := range pool.List {
		values[m.Name] = Value(pool.Values(i)[0])
	}
	return values
}
