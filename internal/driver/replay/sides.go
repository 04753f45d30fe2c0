package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file divides the captures of a comparison into runs, and analyses those with and without their warm-up.

// Source is a run to analyse.
type Source struct {
	Recordings Recordings
	// Events says which kernels and ranges are wanted. Its Window is ignored.
	Events credit.Request
	Window capture.Window
}

// sideFlags is one side of a comparison, in the user's words.
type sideFlags struct {
	paths  []string
	events Events
	window capture.Window
	// mayRepeat says that its captures can be repeated runs.
	mayRepeat bool
}

// compares reports whether there is a baseline.
func (r *Report) compares() bool { return len(r.Baselines) > 0 || r.BaselineWindow != nil }

// sides returns the run, and then any baseline.
func (r *Report) sides() []sideFlags {
	// A caller with its own Open shows every input, so it needs them all in the report.
	own := sideFlags{r.Inputs, r.Events, r.Window, r.compares() && r.Open == nil}
	if !r.compares() {
		return []sideFlags{own}
	}
	before := sideFlags{r.Baselines, Events{KernelTraces: r.BaselineTraces, Filter: r.Events.Filter}, r.Window, true}
	if len(r.BaselineTraces) > 0 {
		before.events.Agents = r.Events.Agents
	}
	itself := len(r.Baselines) == 0 || slices.Equal(r.Baselines, r.Inputs) &&
		(len(r.BaselineTraces) == 0 || slices.Equal(r.BaselineTraces, r.Events.KernelTraces))
	if itself {
		before.paths, before.events = r.Inputs, r.Events
	}
	switch {
	case r.BaselineWindow != nil:
		before.window = *r.BaselineWindow
	case itself && r.Window.From > 0: // Nobody compares a stretch with itself.
		before.window = capture.Window{To: r.Window.From}
	case itself:
		before.window = capture.Window{From: r.Window.To}
	}
	return []sideFlags{own, before}
}

// openSides gives a rendering its runs. It adds what it has opened to a list, which the caller must close.
func (r *Report) openSides(ctx context.Context, rendering *Rendering, opened *Recordings) error {
	for i, s := range r.sides() {
		runs, err := r.openSide(ctx, s, opened)
		if err != nil {
			return err
		} else if i > 0 {
			rendering.Baselines = runs
			continue
		}
		rendering.Run, rendering.Events, rendering.Repeats = runs[0].Recordings, runs[0].Events, runs[1:]
		rendering.Events.Gaps, rendering.Events.Fold = r.Gaps, r.Fold
	}
	return nil
}

// tracedSingly reports whether there are several captures, and a trace for each.
func (s *sideFlags) tracedSingly() bool {
	return s.mayRepeat && len(s.paths) > 1 && len(s.events.KernelTraces) == len(s.paths) &&
		(len(s.events.MarkerTraces) == 0 || len(s.events.MarkerTraces) == len(s.paths))
}

// eventsOf returns the events of one capture of a side that is tracedSingly.
func (s *sideFlags) eventsOf(i int) Events {
	e := s.events
	if e.KernelTraces = e.KernelTraces[i : i+1]; len(e.MarkerTraces) > 0 {
		e.MarkerTraces = e.MarkerTraces[i : i+1]
	}
	return e
}

// openSide returns the runs of a side.
func (r *Report) openSide(ctx context.Context, s sideFlags, opened *Recordings) (runs []Source, _ error) {
	inputs := [][]string{s.paths}
	if s.tracedSingly() || r.Repeats { // Each is then a recording of its own, whatever its header says.
		inputs = slices.Collect(slices.Chunk(s.paths, 1))
	}
	var all Recordings
	for _, paths := range inputs {
		recordings, err := OpenRecordings(ctx, paths, r.Open)
		if err != nil {
			return nil, err
		}
		all, *opened = append(all, recordings...), append(*opened, recordings...)
	}
	groups, err := groupRuns(all, s.mayRepeat, r.Repeats)
	if err != nil {
		return nil, err
	}
	singly := s.tracedSingly() && len(groups) == len(s.paths)
	if !singly {
		if err := r.pair(ctx, all, &s.events); err != nil {
			return nil, err
		}
	}
	for i, group := range groups {
		events := s.events
		if singly {
			events = s.eventsOf(i)
			err = r.pair(ctx, group, &events)
		}
		request, wrong := r.eventOptions(&events)
		if err = cmp.Or(err, wrong); err != nil {
			return nil, err
		}
		runs = append(runs, Source{Recordings: group, Events: request, Window: s.window})
	}
	return runs, nil
}

// groupRuns divides recordings into runs. Two that one rank made of the same GPUs cannot be of one run, so the first
// of each rank and place makes the first run, and so on. With repeats, the place does not matter.
func groupRuns(all Recordings, mayRepeat, repeats bool) (runs []Recordings, _ error) {
	seen := map[string]int{}
	for _, recording := range all {
		h := recording.header
		slot := fmt.Sprint(h.Rank)
		if !repeats {
			slot = fmt.Sprint(h.Rank, h.Host, h.Devices)
		}
		if seen[slot] == len(runs) {
			runs = append(runs, nil)
		}
		runs[seen[slot]] = append(runs[seen[slot]], recording)
		seen[slot]++
	}
	switch even := !slices.ContainsFunc(runs, func(run Recordings) bool { return len(run) != len(seen) }); {
	case even && mayRepeat || runs == nil:
		return runs, nil
	case repeats:
		first, last := runs[0], runs[len(runs)-1]
		return nil, usage.Errorf("--repeats needs as many captures of each rank: %s is of a run with %d, "+
			"and %s of one with %d", first[0].name(), len(first), last[0].name(), len(last))
	}
	return []Recordings{all}, nil
}

// compare analyses the repeats of a run and the baseline. It returns nil if one of those has no samples.
func (r *Rendering) compare(ctx context.Context, out *Rendered, run *job.Run) (*compare.Comparison, error) {
	sources := slices.Concat([]Source{{r.Run, r.Events, r.Window}}, r.Repeats, r.Baselines)
	runs := []compare.Run{{Whole: run}}
	for _, s := range sources[1:] {
		captures, err := r.readRun(ctx, out, s.Recordings, s.options())
		if err != nil || allEmpty(captures) {
			return nil, err
		}
		runs = append(runs, compare.Run{Whole: r.combine(captures)})
	}
	for i := range runs {
		runs[i].Imported = sources[i].Events.Imported.Kernels
	}
	if !r.KeepWarmUp && warmsUp(runs) {
		for i := range runs {
			if err := r.dropWarmUp(ctx, sources[i], &runs[i]); err != nil {
				return nil, err
			}
		}
	}
	own := 1 + len(r.Repeats)
	return compare.Sides(compare.Side{Runs: runs[own:], KeepWarmUp: r.KeepWarmUp},
		compare.Side{Runs: runs[:own], KeepWarmUp: r.KeepWarmUp}), nil
}

// options asks only for what a comparison reads.
func (s Source) options() analysis.Options {
	s.Events.Gaps, s.Events.Fold, s.Events.MaxSpans = false, false, 0
	return analysis.Options{Events: s.Events, Window: s.Window}
}

func (r *Rendering) combine(captures []*analysis.Capture) *job.Run {
	run := job.Combine(captures...)
	run.Filter = r.Filter
	return run
}

// warmsUp reports whether some run begins with slow steps, and all can be cut where their steps become steady.
func warmsUp(runs []compare.Run) (found bool) {
	for _, run := range runs {
		kinds := run.Whole.StepKinds
		if len(kinds) == 0 || kinds[0].Name == steps.WholeRun ||
			slices.ContainsFunc(run.Whole.Captures, func(c *analysis.Capture) bool { return c.Header.Reduced() }) {
			return false
		}
		found = found || slices.ContainsFunc(kinds[0].Patterns, func(p *steps.Pattern) bool { return p.Warmup > 0 })
	}
	return found
}

// dropWarmUp analyses a run again: from its first steady step on, and up to its first step.
func (r *Rendering) dropWarmUp(ctx context.Context, s Source, run *compare.Run) error {
	var steady, lead []*analysis.Capture
	read := func(to *[]*analysis.Capture, i int, w capture.Window) error {
		o := s.options()
		o.Window = w
		captures, err := r.readRun(ctx, &Rendered{}, s.Recordings[i:i+1], o) // Its flaws have been told.
		*to = append(*to, captures...)
		return err
	}
	for i, c := range run.Whole.Captures {
		after, before := s.Window, s.Window
		before.To = 0
		for _, p := range run.Whole.StepKinds[0].Patterns {
			at := slices.IndexFunc(p.Series, func(step steps.Point) bool { return step.Number >= p.Warmup })
			if p.Capture != c.Name || at < 0 {
				continue
			}
			// A window takes in the kernels that touch its edge.
			after.From = max(after.From, time.Duration(p.Series[at].BeginNs-c.StartNs+1))
			first := time.Duration(p.Series[0].BeginNs - c.StartNs - 1)
			if (p.OutsideNs > 0 || len(run.Whole.StepKinds) > 1) && (before.To == 0 || first < before.To) {
				before.To = first
			}
		}
		err := read(&steady, i, after)
		if err == nil && before.To > before.From {
			err = read(&lead, i, before)
		}
		if err != nil {
			return err
		}
	}
	if run.Steady = r.combine(steady); lead != nil {
		run.Lead = r.combine(lead)
	}
	return nil
}
