package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

var kindWords = [analysis.Kinds]string{
	analysis.Compute: "compute-bound", analysis.Memory: "memory-bound", analysis.Neither: "busy at neither limit",
	analysis.Idle: "idle", analysis.Unknown: "undetermined",
}

// Verdict says in a sentence or two how the time was spent.
func Verdict(r *Report) string {
	var kinds []analysis.Kind
	for kind := range analysis.Kinds {
		if r.TimeShare[kind] >= job.MentionFrom {
			kinds = append(kinds, kind)
		}
	}
	slices.SortStableFunc(kinds, func(a, b analysis.Kind) int { return cmp.Compare(r.TimeShare[b], r.TimeShare[a]) })
	var parts []string
	for _, kind := range kinds {
		if kind != analysis.Unknown {
			parts = append(parts, kindWords[kind]+" "+text.WholePercent(float64(r.TimeShare[kind])))
		}
	}
	subject := "The GPU was"
	if len(r.GPUs) > 1 {
		subject = "The GPUs were"
	}
	if parts == nil {
		return "This recording cannot tell whether the GPU was idle, waiting on memory or computing."
	}
	if slices.ContainsFunc(r.GPUs, (*analysis.GPU).PartlySampled) {
		parts[0] += " of the sampled time"
	} else {
		parts[0] += " of the time"
	}
	sentence := fmt.Sprintf("%s %s.", subject, text.List(parts))
	if slices.Contains(kinds, analysis.Unknown) {
		rest := text.WholePercent(float64(r.TimeShare[analysis.Unknown]))
		sentence += " For the other " + rest + ", these counters cannot tell."
	}
	if ns := r.WindowNs(); ns > analysis.WindowNs {
		sentence += " That is judged in bins of " + text.Duration(ns) + ", which blur shorter phases."
	} else if len(r.Kernels) > 1 && r.TimeShare[analysis.Neither] > 0.5 {
		sentence += " That is on average: single kernels may each be at a limit."
	}
	return sentence
}

// Reason gives the figures that a kind was told by.
func Reason(g *analysis.GPU, kind analysis.Kind, e *analysis.Evidence) string {
	var parts []string
	add := func(name string, v analysis.Value) {
		if v.Known() {
			parts = append(parts, name+" "+text.WholePercent(float64(v)))
		}
	}
	if kind == analysis.Idle || e.Busy < 0.9 {
		add("busy", e.Busy)
	}
	if kind == analysis.Idle {
		return cmp.Or(strings.Join(parts, ""), "no counter of work moved")
	}
	if s := g.Statistic("read_bandwidth"); s != nil && e.Memory.Known() {
		bandwidth := text.SI(float64(e.Memory)*s.HardwarePeak, "B/s")
		parts = append(parts, fmt.Sprintf("%s (%s of peak)", bandwidth, text.WholePercent(float64(e.Memory))))
	} else {
		add("memory", e.Memory)
	}
	add("MFMA", e.Matrix)
	add("VALU", e.Vector)
	add("LDS", e.LDS)
	if pathEstimated(g) {
		add("memory path about", e.Path)
	} else {
		add("memory path", e.Path)
	}
	return strings.Join(parts, ", ")
}

func longest(g *analysis.GPU, kind analysis.Kind) (found *analysis.Phase) {
	for i := range g.Phases {
		if p := &g.Phases[i]; p.Kind == kind && (found == nil || p.EndNs-p.BeginNs > found.EndNs-found.BeginNs) {
			found = p
		}
	}
	return found
}

// kindSentences gives the evidence for each way in which the GPU spent a fair part of its time.
func kindSentences(g *analysis.GPU) (sentences []string) {
	for _, t := range g.Time {
		if t.Share < job.MentionFrom || t.Kind == analysis.Unknown {
			continue
		}
		sentence := fmt.Sprintf("%s for %s", capital(kindWords[t.Kind]), text.Duration(t.DurationNs))
		if p := longest(g, t.Kind); p != nil && t.Share < 1-job.MentionFrom {
			sentence += ", longest at " + moment(max(p.BeginNs-g.Capture.StartNs, 0), p.EndNs-p.BeginNs)
		}
		if why := Reason(g, t.Kind, &t.Evidence); why != "" {
			sentence += ": " + why
		}
		sentences = append(sentences, sentence+".")
	}
	return sentences
}

// pathEstimated reports whether the load of the memory path comes from a subset of the CUs.
func pathEstimated(g *analysis.GPU) bool {
	s := g.Statistic("vmem_util")
	return s != nil && s.Approximate != ""
}
