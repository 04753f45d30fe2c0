package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// findingList collects findings, and joins those that several GPUs have in common.
type findingList []Finding

// add takes a finding about a GPU, or about the whole capture if gpu is -1.
func (l *findingList) add(gpu int, f Finding) {
	i := slices.IndexFunc(*l, func(old Finding) bool { return old.Code == f.Code && old.Text == f.Text })
	if i < 0 {
		i = len(*l)
		*l = append(*l, f)
	}
	if gpu >= 0 {
		(*l)[i].GPUs = append((*l)[i].GPUs, gpu)
	}
}

func warning(code, format string, args ...any) Finding {
	return Finding{Code: code, Text: fmt.Sprintf(format, args...), Warning: true}
}

func note(code, format string, args ...any) Finding {
	return Finding{Code: code, Text: fmt.Sprintf(format, args...)}
}

func told(f Finding) Finding {
	f.Told = true
	return f
}

// OneLine joins the lines of a message, such as one that quotes several errors. A finding is shown as one
// paragraph, in which a line break would have to be escaped.
func OneLine(message string) string {
	return strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == '\n' }), "; ")
}

const selfTest = "Run 'rocspm doctor --self-test' on that machine."

func (a *Analyser) findings(c *Capture) []Finding {
	var l findingList
	s := a.summary
	switch {
	case s.Cut():
		l.add(-1, told(warning("cut", "The capture was cut short, or is still being recorded. "+
			"This covers every whole record in it.")))
	case !s.Complete():
		l.add(-1, told(warning("incomplete", "The recording is incomplete: a GPU or an output failed, "+
			"or samples were left behind.")))
	}
	for _, n := range s.Notes {
		if n.Code == capture.NoteSummed && s.SummedSamples > 0 {
			n.Text = a.describeSummed()
		}
		l.add(n.GPU, Finding{
			Code: n.Code, Text: OneLine(n.Text), Warning: n.Warning, Told: true,
			NamesGPU: n.Code == capture.NoteDeviceFailed || n.Code == capture.NoteTrigger ||
				n.Code == capture.NoteSensors,
		})
	}
	if s.OmittedNotes > 0 {
		l.add(-1, told(note("more_notes", "%s more notes of the recording are not shown.", text.Count(s.OmittedNotes))))
	}
	a.findLoss(&l)
	if how := a.times.outside(a.header.StartNs); how != "" {
		l.add(-1, warning("timestamps", "Timestamps lie outside the recording, up to %s. "+
			"They may come from another clock: distrust rates, times and kernels. %s", how, selfTest))
	} else if n := a.late; n > 0 {
		l.add(-1, warning("late", "%s samples came too far out of order, and count at a later time than their own.",
			text.Count(n)))
	}
	if n := a.times.backwards; n > 0 {
		l.add(-1, warning("timestamps_backwards", "%s timestamps run backwards. %s", text.Count(n), selfTest))
	}
	if s.Dropped > 0 {
		l.add(-1, told(warning("dropped_events", "%s kernels and markers were dropped while recording, "+
			"so their counts are too low.", text.Count(s.Dropped))))
	}
	// A plan warns of every counter that may wrap, so a recording with its warnings has that one.
	warnedOfWrap := slices.ContainsFunc(s.Notes, func(n capture.Note) bool { return n.Code == capture.NotePlan })
	for _, d := range a.header.Devices {
		if s.Samples > 0 {
			a.gpus[d.Index].findings(func(f Finding) {
				if f.Code != "may_wrap" || !warnedOfWrap {
					l.add(d.Index, f)
				}
			})
		}
	}
	findShortGPUs(c.GPUs, &l)
	for _, g := range c.GPUs {
		g.source.users.findOthers(g, &l)
	}
	return l
}

// traceFindings returns what was found wrong with the kernels' trace.
func traceFindings(notes []capture.Note) (l findingList) {
	for _, n := range notes {
		l.add(n.GPU, Finding{Code: n.Code, Text: n.Text, Warning: n.Warning})
	}
	return l
}

func (a *Analyser) describeSummed() string {
	s, start := a.summary, a.header.StartNs
	return fmt.Sprintf("An output fell behind, so %s samples (%s) between %s and %s were summed, and share their "+
		"sums evenly. Totals are exact. Peaks, percentiles and phases are smoothed there, and kernels count as "+
		"not sampled.", text.Count(s.SummedSamples), text.Percent(float64(s.SummedSamples)/float64(s.Samples)),
		text.Duration(s.Summed.FromNs-start), text.Duration(s.Summed.ToNs-start))
}

// findShortGPUs looks for GPUs that were sampled for far less time than another.
func findShortGPUs(gpus []*GPU, l *findingList) {
	var longest int64
	for _, g := range gpus {
		longest = max(longest, g.WatchedNs())
	}
	for _, g := range gpus {
		if ns := g.WatchedNs(); ns > 0 && ns < longest/4*3 {
			l.add(g.Index, warning("short_gpu", "It was sampled for only %s, and another GPU for %s. "+
				"Its figures say nothing of the rest of that time.", text.Duration(ns), text.Duration(longest)))
		}
	}
}

func (a *Analyser) findLoss(l *findingList) {
	s := a.summary
	if s.LostSamples == 0 {
		if s.LossHints > 0 {
			l.add(-1, note("loss_hint", "The driver suspected loss in %s buffers, but the timestamps show none.",
				text.Count(s.LossHints)))
		}
		return
	}
	lost := func(c capture.Counts) float64 {
		return float64(c.LostSamples) / max(float64(c.LostSamples+c.Samples), 1)
	}
	worst, where := s.XCCs[0], ""
	for _, xcc := range s.XCCs {
		if lost(xcc.Counts) > lost(worst.Counts) {
			worst = xcc
		}
	}
	if lost(worst.Counts) > 1.5*lost(s.Counts) {
		where = fmt.Sprintf(", most on GPU %d, XCC %d (%s)", worst.GPU, worst.XCC, text.Percent(lost(worst.Counts)))
	}
	if !a.options.Whole() {
		where += ", counting the whole recording"
	}
	l.add(-1, told(warning("loss", "%s samples (%s) were lost, in %s%s. "+
		"Rates are of the sampled time, and totals are too low. %s",
		text.Count(s.LostSamples), text.Percent(lost(s.Counts)),
		text.Plural(int(s.Gaps), "gap"), where, lossAdvice(s))))
}

// lossAdvice says why samples were lost, or what to do about it.
func lossAdvice(s *capture.Summary) string {
	byFailure, byOverflow := s.LossCauses()
	const settings = "a longer --interval, fewer counters or a larger --buffer-size."
	switch {
	case byFailure && byOverflow:
		return "Some were lost when a GPU failed. To keep the others, record with " + settings
	case byFailure:
		return "They were lost on a GPU that failed."
	}
	return "Record with " + settings
}
