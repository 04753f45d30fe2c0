package analysis

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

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
		r.Simulated, r.Complete = r.Simulated || c.Simulated, r.Complete && c.Complete
		r.Samples, r.LostSamples = r.Samples+c.Samples, r.LostSamples+c.LostSamples
		r.GPUs = append(r.GPUs, c.GPUs...)
		for _, f := range c.Findings {
			f.Capture, f.GPUs = c.Name, append([]int{}, f.GPUs...)
			if f.Warning {
				r.Quality = append(r.Quality, f)
			} else {
				r.Notes = append(r.Notes, f)
			}
		}
	}
	merged := kernels.Merge(events...)
	r.Kernels, r.Ranges, r.Marks, r.EventNotes = merged.Kernels, merged.Ranges, merged.Marks, merged.Notes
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
				r.Series, listed[s.Name] = append(r.Series, s.Description), true
			}
		}
	}
	for kind, ns := range times {
		r.TimeShare[Kind(kind)] = Value(ns) / Value(sum(times[:]))
	}
	r.label()
	r.Metrics, r.Straggler = poolMetrics(r.GPUs), findStraggler(r.GPUs)
	return r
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

// shape is equal for GPUs whose cells can be added, and have the same formulas.
func (g *gpu) shape() string {
	d := g.device
	shape := fmt.Sprint(d.Target, d.XCCs, d.SEs, d.CUs, g.header.Metrics)
	for _, s := range g.streams {
		shape += fmt.Sprint(s.counters)
	}
	return shape
}

// poolMetrics sums the counters of GPUs that are alike before it divides. Between unlike GPUs,
// which have different formulas, it takes the mean by sampled time.
func poolMetrics(gpus []*GPU) map[string]Value {
	var shapes []string
	var pools []GPU
	for _, g := range gpus {
		shape := g.source.shape()
		if i := slices.Index(shapes, shape); i >= 0 {
			for at := range pools[i].total {
				pools[i].total[at] += g.total[at]
			}
		} else {
			shapes, pools = append(shapes, shape), append(pools, GPU{source: g.source, total: slices.Clone(g.total[:g.source.sums])})
		}
	}
	values, weights := map[string]Value{}, map[string]float64{}
	for _, pool := range pools {
		g := pool.source
		g.evalCells(g.whole, pool.total, g.sums)
		for _, s := range g.series[:len(g.whole.List)] {
			v, seconds := Value(s.values[0]), s.seconds[0]
			switch {
			case weights[s.Name] == 0:
				values[s.Name] = v
			case !v.Known():
			case s.Total:
				values[s.Name] += v
			default:
				values[s.Name] += (v - values[s.Name]) * Value(seconds/(weights[s.Name]+seconds))
			}
			if !math.IsNaN(s.values[0]) {
				weights[s.Name] += seconds
			}
		}
	}
	return values
}
