package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

// roofline is arithmetic against memory traffic.
type roofline struct {
	// Missing says why there is no plot, or else which kernels it leaves out.
	Missing   string  `json:"missing"`
	Bandwidth float64 `json:"bandwidth"`
	// Ceilings has one for each kind of arithmetic that was used.
	Ceilings []ceiling `json:"ceilings"`
	Moments  []point   `json:"moments"`
	Kernels  []point   `json:"kernels"`
	// Step is the nanoseconds that each of Moments stands for.
	Step int64 `json:"step"`
}

type ceiling struct {
	Title string  `json:"title"`
	Peak  float64 `json:"peak"`
}

type point struct {
	Flops float32 `json:"flops"`
	Bytes float32 `json:"bytes"`
	Kind  int     `json:"kind"`
	ID    string  `json:"id,omitempty"`
	Ns    int64   `json:"ns,omitempty"`
}

func (p *point) plottable() bool {
	return p.Flops > 0 && p.Flops < 1e30 && p.Bytes > 0 && p.Bytes < 1e30
}

// newRoofline has no points unless the counters give both FLOP/s and memory traffic, on GPUs of one product.
func newRoofline(run *report.Report) *roofline {
	const moments, kernels = 200, 12
	if len(run.GPUs) == 0 {
		return nil
	}
	r := &roofline{Ceilings: []ceiling{}, Moments: []point{}, Kernels: []point{}}
	absent := func(why string) *roofline {
		r.Missing = "There is none, because " + why
		return r
	}
	g := run.GPUs[max(slices.IndexFunc(run.GPUs, (*analysis.GPU).Working), 0)]
	if slices.ContainsFunc(run.GPUs, func(other *analysis.GPU) bool { return other.Product != g.Product }) {
		return absent("the GPUs are different products, with different roofs. Choose one GPU above the timeline.")
	}
	memory := g.Statistic("memory_bandwidth")
	if memory == nil || memory.HardwarePeak == 0 {
		return absent("the counters do not give the memory bandwidth. Record with --preset overview.")
	}
	if !slices.ContainsFunc(g.Statistics, func(s analysis.Statistic) bool { return s.Unit == "FLOP/s" }) {
		return absent("the counters do not give FLOP/s. Record with --preset overview.")
	}
	r.Bandwidth = memory.HardwarePeak
	var names []string
	for _, s := range g.Statistics {
		if s.Unit == "FLOP/s" && s.HardwarePeak > 0 && s.Mean > 0 {
			names = append(names, s.Name)
			r.Ceilings = append(r.Ceilings, ceiling{s.Title, s.HardwarePeak})
		}
	}
	if len(run.GPUs) == 1 {
		r.addMoments(g.Timeline(moments), names)
	}
	var omitted [len(omissions)][]string
	for _, k := range run.Kernels {
		p := point{Bytes: float32(k.Metrics[memory.Name]), ID: NameID(true, k.Name), Ns: k.DurationNs}
		for _, name := range names {
			p.Flops += float32(k.Metrics[name])
		}
		name := term.Shorten(cmp.Or(k.ShortName, k.Name), 60)
		switch {
		case math.IsNaN(float64(p.Flops+p.Bytes)) || k.SampledNs == 0:
			omitted[0] = append(omitted[0], name)
		case !p.plottable():
			omitted[1] = append(omitted[1], name)
		case len(r.Kernels) == kernels:
			omitted[2] = append(omitted[2], name)
		default:
			r.Kernels = append(r.Kernels, p)
		}
	}
	if len(r.Moments)+len(r.Kernels) == 0 {
		return absent("nothing was seen to do both memory traffic and a kind of arithmetic that was counted.")
	}
	for why, names := range omitted {
		if more := len(names) - 3; more > 0 {
			names = append(names[:3], text.Plural(more, "other"))
		}
		if names != nil {
			r.Missing += fmt.Sprintf("Left out, %s: %s. ", omissions[why], text.List(names))
		}
	}
	return r
}

// omissions are the reasons for which a kernel has no point.
var omissions = [...]string{
	"with no counts of their own", "with no counted arithmetic or no memory traffic", "as shorter than those shown",
}

func (r *roofline) addMoments(t *analysis.Timeline, flops []string) {
	r.Step = t.StepNs
	for at, kind := range t.Kinds {
		p := point{Kind: int(kind)}
		for _, l := range t.Lines {
			if l.Name == "memory_bandwidth" {
				p.Bytes = float32(l.Mean[at])
			} else if slices.Contains(flops, l.Name) {
				p.Flops += float32(l.Mean[at])
			}
		}
		if p.plottable() && kind != analysis.Idle {
			r.Moments = append(r.Moments, p)
		}
	}
}
