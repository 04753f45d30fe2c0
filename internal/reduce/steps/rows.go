package steps

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// WholeRun names the one step of a process in which nothing repeats.
const WholeRun = "whole run"

// Unnumbered returns the name of a pattern without the number that tells it from others of its process.
func Unnumbered(name string) string { return strings.TrimRight(name, " 0123456789") }

// Judging is what the samples add to a Log.
type Judging struct {
	// Kernels have their verdicts, and are grouped by name.
	Kernels []ledger.Entry
}

// Judge returns the Judging of a recording with a header, whose kernels have been measured.
func Judge(h *capture.Header, measured *ledger.Result) Judging {
	kernels := slices.Clone(measured.Kernels)
	verdict.Diagnose(kernels, h)
	return Judging{Kernels: kernels}
}

// Parts lists all that a budget can have. A verdict that is not listed here counts as Unjudged.
var Parts = []Part{
	Part(ledger.VerdictMatrix), Part(ledger.VerdictVector), Part(ledger.VerdictLDS), Part(ledger.VerdictBandwidth),
	Part(ledger.VerdictMemoryPath), Part(ledger.VerdictLatency), Part(ledger.VerdictSmallGrid),
	Part(ledger.VerdictMixed), Part(ledger.VerdictTooShort), Part(verdict.Overhead),
	Unjudged, Communication, Copy, DispatchGap, HostWait, Untraced, OtherProcesses,
}

// useParts has the part of each use but computing.
var useParts = [uses]Part{
	communicating: Communication, waiting: HostWait, stalled: DispatchGap, lagging: HostWait, dispatching: DispatchGap,
	copying: Copy, sharing: OtherProcesses, untraced: Untraced,
}

// Row is one step.
type Row struct {
	// GPU is a Device.Index. PID is 0 if it is unknown.
	GPU, PID int
	// Name is that of its pattern, and Number counts the earlier steps of that pattern.
	Name   string
	Number int64
	// Steps is 1, unless a reduced capture has joined very short steps. The other fields are then of all of them.
	Steps                   int64
	BeginNs, EndNs, Kernels int64
	// Budget has the nanoseconds of each of Parts. They add up to the time from BeginNs to EndNs.
	Budget []int64

	pattern       int
	late, untimed int64
	items         []item
}

// reader turns the steps of a log into rows.
type reader struct {
	*Log
	Judging
	// patternNames has that of each pattern. It is empty for one that is left out.
	patternNames []string
	// wholeRuns has, for each pattern of a process without steps, the one that all its time is counted under. It is
	// -1 for the others.
	wholeRuns []int
	// outsideNs has the time of each process that is part of no step.
	outsideNs map[process]int64
	// parts has the position in Parts of each slot.
	parts []int
}

type process struct{ gpu, pid int }

// newReader names the patterns, and leaves out those that have just one step and so do not repeat.
func (l *Log) newReader(j Judging) *reader {
	r := &reader{
		Log: l, Judging: j, patternNames: make([]string, len(l.patterns)),
		wholeRuns: slices.Repeat([]int{-1}, len(l.patterns)), outsideNs: map[process]int64{},
	}
	steps, ns := make([]int64, len(l.patterns)), make([]int64, len(l.patterns))
	headers := l.headers.Read()
	for h := headers.Peek(); h != nil; h = headers.Peek() {
		steps[h.Pattern], ns[h.Pattern] = steps[h.Pattern]+h.Steps, ns[h.Pattern]+h.EndNs-h.BeginNs
		headers.Skip()
	}
	order := make([]int, len(l.patterns))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ns[b], ns[a]) })
	taken, whole := map[process][]string{}, map[process]int{}
	for _, i := range order {
		p := &l.patterns[i]
		of := process{p.GPU, p.PID}
		if len(p.Order) == 0 || steps[i] < 2-int64(count(p.Marked)) {
			r.outsideNs[of], whole[of] = r.outsideNs[of]+ns[i], i
			continue
		}
		name := cmp.Or(p.Label, "step")
		for n := 2; slices.Contains(taken[of], name); n++ {
			name = fmt.Sprintf("%s %d", cmp.Or(p.Label, "step"), n)
		}
		r.patternNames[i], taken[of] = name, append(taken[of], name)
	}
	for i, p := range l.patterns {
		if of := (process{p.GPU, p.PID}); taken[of] == nil {
			r.wholeRuns[i], r.patternNames[whole[of]], r.outsideNs[of] = whole[of], WholeRun, 0
		}
	}
	r.findParts()
	return r
}

func (r *reader) findParts() {
	verdicts := map[string]Part{}
	for i := range r.Kernels {
		if e := &r.Kernels[i]; e.Diagnosis != nil && slices.Contains(Parts, Part(e.Verdict)) {
			verdicts[e.Name] = Part(e.Verdict)
		}
	}
	for _, n := range r.names {
		for _, part := range useParts {
			r.parts = append(r.parts, slices.Index(Parts, cmp.Or(part, verdicts[n.text], Unjudged)))
		}
	}
}

// Rows lends each step to yield. Those of one process on one GPU come in order.
func (l *Log) Rows(j Judging, yield func(*Row) error) error { return l.newReader(j).rows(yield) }

func (r *reader) rows(yield func(*Row) error) error {
	numbers, wholeRuns := make([]int64, len(r.patterns)), make([]*Row, len(r.patterns))
	row := &Row{Budget: make([]int64, len(Parts))}
	err := r.each(func(h *header, items []item) error {
		p, at := &r.patterns[h.Pattern], r.wholeRuns[h.Pattern]
		if at < 0 {
			at = int(h.Pattern)
		}
		if r.patternNames[at] == "" {
			return nil
		}
		*row = Row{
			GPU: p.GPU, PID: p.PID, Name: r.patternNames[at], Number: numbers[at], Steps: h.Steps,
			BeginNs: h.BeginNs, EndNs: h.EndNs, Kernels: h.Kernels, Budget: row.Budget,
			pattern: at, late: h.Late, untimed: h.Untimed, items: items,
		}
		if r.wholeRuns[h.Pattern] >= 0 {
			wholeRuns[at] = join(wholeRuns[at], row)
			return nil
		}
		numbers[at] += h.Steps
		return yield(r.budget(row))
	})
	for _, whole := range wholeRuns {
		if whole != nil && err == nil {
			err = yield(r.budget(whole))
		}
	}
	return err
}

func (r *reader) budget(row *Row) *Row {
	clear(row.Budget)
	for _, i := range row.items {
		row.Budget[r.parts[i.slot]] += i.ns
	}
	return row
}

// join adds the next piece of a whole run to those before, which may be nil.
func join(whole, next *Row) *Row {
	if whole == nil {
		whole = new(*next)
		whole.Steps, whole.items = 1, slices.Clone(next.items)
		return whole
	}
	// A piece that was taken for a step may have ended before the next began.
	whole.items = sumItems(append(whole.items, item{slotOf(lagging, 0), next.BeginNs - whole.EndNs}), next.items)
	whole.EndNs, whole.Kernels = next.EndNs, whole.Kernels+next.Kernels
	whole.late, whole.untimed = whole.late+next.late, whole.untimed+next.untimed
	return whole
}

// sumItems returns one item for each slot of two lists, in the memory of the first.
func sumItems(a, b []item) []item {
	a = append(a, b...)
	slices.SortFunc(a, func(x, y item) int { return cmp.Compare(x.slot, y.slot) })
	sum := a[:0]
	for _, i := range a {
		if n := len(sum); n > 0 && sum[n-1].slot == i.slot {
			sum[n-1].ns += i.ns
		} else {
			sum = append(sum, i)
		}
	}
	return sum
}
