package analysis

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// timeCheck compares the samples' times with the host's.
type timeCheck struct {
	first, last int64 // of the samples
	backwards   int64 // samples
	latest      int64 // that the host has noted; 0 if none
	ended       bool  // no sample can be later than that
}

func newTimeCheck() timeCheck { return timeCheck{first: math.MaxInt64, last: math.MinInt64} }

func (t *timeCheck) addBatch(b *capture.Batch) {
	t.first, t.last = min(t.first, b.Time[0]), max(t.last, b.Time[b.Rows-1])
	for i, ticks := range b.Ticks[1:] {
		if ticks < b.Ticks[i] {
			t.backwards++
		}
	}
}

func (t *timeCheck) addRecord(record capture.Record) {
	switch r := record.(type) {
	case *capture.Clock:
		t.latest = max(t.latest, r.Ns)
	case *capture.Span:
		t.latest = max(t.latest, r.Ns)
	case *capture.End:
		t.latest, t.ended = max(t.latest, r.Ns), r.Ns != 0
	}
}

// outside says how the samples overstep a recording that began at startNs, or returns "".
func (t *timeCheck) outside(startNs int64) string {
	const slack = float64(5 * time.Millisecond)
	var ways []string
	if early := float64(startNs) - float64(t.first); startNs != 0 && early > slack {
		ways = append(ways, text.Duration(int64(min(early, 1<<62)))+" before it began")
	}
	unseen := float64(10 * time.Second) // clock pairs come about once a second
	if t.ended {
		unseen = slack
	}
	if late := float64(t.last) - float64(t.latest); t.latest != 0 && late > unseen {
		ways = append(ways, text.Duration(int64(min(late, 1<<62)))+" after it ended")
	}
	return strings.Join(ways, " and ")
}

// useless reports whether a GPU's samples took much longer than the recording, or came after it.
func (t *timeCheck) useless(startNs int64, g *GPU) bool {
	return t.ended && t.outside(startNs) != "" && (g.SampledNs/5 > (t.latest-startNs)/4 || g.BeginNs > t.latest)
}

// findingList joins those that several GPUs have in common.
type findingList []Finding

// add takes -1 for no GPU in particular.
func (l *findingList) add(gpu int, f Finding) {
	i := slices.IndexFunc(*l, func(old Finding) bool { return old.Code == f.Code && old.Text == f.Text })
	if i < 0 {
		i, *l = len(*l), append(*l, f)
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

const selfTest = "Run 'rocspm doctor --self-test' on that machine."

func (a *Analyser) findings() []Finding {
	var l findingList
	s := a.summary
	switch {
	case s.Cut():
		l.add(-1, told(warning("cut", "The capture was cut short, or is still being recorded. This covers every whole record in it.")))
	case !s.Complete():
		l.add(-1, told(warning("incomplete", "The recording is incomplete: a GPU or an output failed, or samples were left behind.")))
	}
	for _, n := range s.Notes {
		l.add(n.GPU, Finding{Code: n.Code, Text: n.Text, Warning: n.Warning, Told: true})
	}
	if s.OmittedNotes > 0 {
		l.add(-1, told(note("more_notes", "%s more notes of the recording are not shown.", text.Count(s.OmittedNotes))))
	}
	a.findLoss(&l)
	if how := a.times.outside(a.header.StartNs); how != "" {
		l.add(-1, warning("timestamps", "Timestamps lie outside the recording, up to %s. They may come from another clock: "+
			"distrust rates, times and kernels. %s", how, selfTest))
	} else if n := a.binner.Late(); n > 0 {
		l.add(-1, warning("late", "%s samples came too far out of order, and count at a later time than their own.", text.Count(n)))
	}
	if n := a.times.backwards; n > 0 {
		l.add(-1, warning("timestamps_backwards", "%s timestamps run backwards. %s", text.Count(n), selfTest))
	}
	if s.Dropped > 0 {
		l.add(-1, told(warning("dropped_events", "%s kernels and markers were dropped while recording, so their counts are too low.", text.Count(s.Dropped))))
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
	return l
}

func (a *Analyser) findLoss(l *findingList) {
	s := a.summary
	if s.LostSamples == 0 {
		if s.LossHints > 0 {
			l.add(-1, note("loss_hint", "The driver suspected loss in %s buffers, but the timestamps show none.", text.Count(s.LossHints)))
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
	l.add(-1, told(warning("loss", "%s samples (%s) were lost, in %s gaps%s. Rates are of the sampled time, and totals are too low. "+
		"Record with a longer --interval, fewer counters or a faster disk.",
		text.Count(s.LostSamples), text.Percent(lost(s.Counts)), text.Count(s.Gaps), where)))
}

func (g *gpu) findings(add func(Finding)) {
	rows := make([]int64, g.device.XCCs)
	var saturated, doubtful, merged int64
	var stuck, wrapping []string
	for _, s := range g.streams {
		for xcc, n := range s.rows {
			rows[xcc] += n
		}
		saturated, doubtful, merged = saturated+s.saturated, doubtful+s.doubtful, merged+s.merged
		for i, c := range s.counters {
			if s.stuck[i] {
				stuck = include(stuck, c.Name)
			}
			if mayWrap(s.Stream, &s.Columns[c.From]) {
				wrapping = include(wrapping, c.Name)
			}
		}
	}
	if sum(rows) == 0 {
		add(warning("silent_gpu", "There are no samples of it in the time that was analysed."))
		return
	}
	findSilence(rows, add)
	share := func(n int64) string {
		return fmt.Sprintf("%s of the samples (%s)", text.Count(n), text.Percent(float64(n)/float64(sum(rows))))
	}
	if saturated > 0 {
		add(warning("saturated", "%s saturated in %s, so what depends on it is too low. Record with a shorter --interval.",
			names(stuck), share(saturated)))
	}
	if doubtful > 0 {
		add(warning("doubtful", "There are doubtful values, more than the hardware can count, in %s: the high halves of SQ counters may be corrupt. "+
			"Distrust what depends on them, and record with --sq-bits 16.", share(doubtful)))
	}
	if wrapping != nil {
		add(told(warning("may_wrap", "Only the low 16 bits of %s were recorded, which can wrap unnoticed at this interval and read too low. "+
			"Record with --sq-bits 32 or a shorter --interval.", names(wrapping))))
	}
	if merged > 0 {
		add(note("merged", "The hardware merged several intervals in %s. No count is lost by that.", share(merged)))
	}
	g.findZeros(add)
}

// findSilence looks for XCCs that sent nothing, or far less than the others.
func findSilence(rows []int64, add func(Finding)) {
	var silent, short []string
	most := slices.Max(rows)
	for xcc, n := range rows {
		if n == 0 {
			silent = append(silent, strconv.Itoa(xcc))
		} else if n < most*3/4 && most-n > 100 {
			short = append(short, strconv.Itoa(xcc))
		}
	}
	const effect = "Rates take it to have done what the others did, and totals are too low."
	if silent != nil {
		add(warning("silent_xcc", "XCC %s sent no samples. %s %s", names(silent), effect, selfTest))
	}
	if short != nil {
		add(warning("short_xcc", "XCC %s was silent for over a quarter of the time. %s", names(short), effect))
	}
}

// findZeros tells a counter that should have moved from one of events that a program may never cause.
func (g *gpu) findZeros(add func(Finding)) {
	var all []string
	moved, working := map[string]bool{}, false
	for _, s := range g.streams {
		for _, c := range s.counters {
			for xcc, rows := range s.rows {
				if rows > 0 {
					all, moved[c.Name] = include(all, c.Name), moved[c.Name] || s.total(xcc, c) > 0
				}
			}
			working = working || moved[c.Name] && !metrics.CountsTime(c.Name)
		}
	}
	var odd, rare []string
	for _, name := range all {
		switch {
		case moved[name]:
		case !working || metrics.CountsWork(name) || metrics.CountsTime(name) || name == metrics.BusyCounter:
			odd = append(odd, name)
		default:
			rare = append(rare, name)
		}
	}
	switch {
	case odd != nil && !working:
		add(warning("all_zero", "Every counter of work is zero throughout (%s). Either nothing ran on this GPU, or counting was not "+
			"switched on: 'rocspm doctor' tells.", names(odd)))
	case odd != nil:
		add(warning("zero_series", "Zero throughout, although the GPU was at work: %s. Distrust what depends on it.", names(odd)))
	}
	if rare != nil {
		add(note("zero_counters", "Zero throughout: %s.", names(rare)))
	}
}

func include(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}

// names lists the first few.
func names(list []string) string {
	const most = 6
	if len(list) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(list[:most], ", "), len(list)-most)
	}
	return strings.Join(list, ", ")
}
