package replay

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/perfetto"
	words "github.com/rocspm/rocspm/internal/write/report"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Rendering is a run to analyse, and what the user has asked about it. The zero values of all but Run give
// what 'rocspm report' gives with no flags.
type Rendering struct {
	// Run is the recordings to analyse.
	Run Recordings
	// Events says which kernels and ranges are wanted. Its Window is ignored.
	Events credit.Request
	// Baselines are the runs to compare it with, and Repeats further runs of its own code.
	Baselines, Repeats []Source
	// KeepWarmUp includes the warm-up in the comparison.
	KeepWarmUp bool
	// Filter describes Events to the reader.
	Filter job.Filter
	Window capture.Window
	// Step, if it is not nil, matches the ranges that are the steps.
	Step *regexp.Regexp
	// Metrics are the user's own, as name=expression, besides those of the captures.
	Metrics []string
	Rules   []gate.Rule
	// Sort and Columns name figures, for the tables of kernels and ranges.
	Sort    string
	Columns []string
	// Rows is the least that the tables of a page have room for.
	Rows int
	// Flags are the user's words for all this, which the commands that a page suggests repeat.
	Flags html.Flags
	// Every is the time between the points of a .pftrace, or 0 for the sampling interval.
	Every time.Duration
	// Needs is for a caller that draws the report itself.
	Needs write.Needs
	// Progress, if it is not nil, shows how far the reading has come.
	Progress *term.Progress
}

// Rendered is the outcome of a Rendering.
type Rendered struct {
	*words.Report
	// Damage is what could not be read, and Emptiness tells of the captures without samples. The report was made
	// in spite of them.
	Damage, Emptiness error
}

// Empty reports whether the run, or its baseline, has no samples at all.
func (r *Rendered) Empty() bool { return r.Report == nil || allEmpty(r.Captures) }

func allEmpty(captures []*analysis.Capture) bool {
	return !slices.ContainsFunc(captures, func(c *analysis.Capture) bool { return !c.Empty() })
}

// Render analyses a run, and draws the pages and traces among some files. It is the only way to either, so they are
// the same whether record, convert or report asks for them. A drawing has an analysis that keeps just what it
// needs, and so does not depend on which others are asked for. The figures are the same in all.
// With Needs.Calls and no drawings, the caller must close the listings of the report's captures.
func (r *Rendering) Render(ctx context.Context, drawings ...*write.File) (first *Rendered, err error) {
	// A drawing that needs no timeline can be made from any analysis, so it comes last.
	drawings = slices.Clone(drawings)
	slices.SortStableFunc(drawings, func(a, b *write.File) int { return b.Needs().MaxSpans - a.Needs().MaxSpans })
	calls := slices.ContainsFunc(drawings, func(f *write.File) bool { return f.Needs().Calls })
	needsOf := func(f *write.File) write.Needs {
		needs := f.Needs()
		needs.Calls = calls
		return needs
	}
	needs := r.Needs
	if len(drawings) > 0 {
		needs = needsOf(drawings[0])
	}
	if first, err = r.analyse(ctx, needs); err != nil || first.Report == nil {
		return first, err
	}
	rendered := first
	if len(drawings) > 0 {
		defer func() { closeListings(rendered.Captures) }()
	}
	for _, f := range drawings {
		if needsOf(f) != needs && f.Needs().MaxSpans > 0 {
			closeListings(rendered.Captures)
			needs = needsOf(f)
			again, err := r.analyse(ctx, needs)
			if err != nil {
				return nil, err
			}
			rendered = again
		}
		if err := f.Draw(ctx, r.subject(rendered.Report)); err != nil {
			return nil, err
		}
	}
	for i := 0; i < len(first.Kernels) && !r.Events.Fold && !r.Needs.Page; i++ {
		first.Kernels[i].Fold = nil // it was for a page alone
	}
	return first, nil
}

// closeListings frees what Needs.Calls has kept. Any of the captures may be nil.
func closeListings(captures []*analysis.Capture) {
	for _, c := range captures {
		if c != nil && c.Listing != nil {
			c.Listing.Close()
			c.Listing = nil
		}
	}
}

func (r *Rendering) subject(report *words.Report) write.Subject {
	s := write.Subject{Report: report, Rows: r.Rows, Flags: r.Flags}
	for i, recording := range r.Run {
		o := perfetto.Options{Every: r.Every, Report: report, Capture: report.Captures[i]}
		o.Events = recording.request(r.Events)
		o.Events.Window, o.Events.Reopen = r.Window, recording.open
		o.Metrics, _ = table.Definitions(recording.header, r.Metrics) // the analysis has accepted them
		s.Recordings = append(s.Recordings, o)
	}
	return s
}

// analyse gives no report if there is a baseline and it has no samples.
func (r *Rendering) analyse(ctx context.Context, needs write.Needs) (out *Rendered, _ error) {
	out = &Rendered{}
	events := r.Events
	events.MaxSpans = needs.MaxSpans / len(r.Run)
	events.Fold, events.List = events.Fold || needs.Page, needs.Calls
	options := analysis.Options{Events: events, Window: r.Window, Overview: needs.Page}
	captures, err := r.readRun(ctx, out, r.Run, options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if out == nil || out.Report == nil {
			closeListings(captures)
		}
	}()
	report := words.New(captures...)
	report.Filter = r.Filter
	if len(r.Baselines) > 0 && !allEmpty(captures) {
		comparison, err := r.compare(ctx, out, report.Run)
		if comparison == nil {
			return out, err
		}
		report.SetBaseline(comparison)
	}
	out.Report = report
	for i := 0; i < len(r.Rules) && !out.Empty(); i++ {
		_ = report.Check(r.Rules[i]) // The check holds the reason.
	}
	if r.Filter.By == ledger.ByRange {
		if err := r.groupByRange(ctx, report.Run, options); err != nil {
			return nil, err
		}
	} else if r.Filter.By != "" {
		report.Group(r.Filter.By)
	}
	if err := words.Arrange(report, r.Sort, r.Columns); err != nil && !out.Empty() {
		return nil, usage.Errorf("%w", err)
	}
	return out, nil
}

// groupByRange analyses the run again, with the calls of a kernel in each range kept apart.
func (r *Rendering) groupByRange(ctx context.Context, run *job.Run, o analysis.Options) error {
	if slices.ContainsFunc(run.Captures, func(c *analysis.Capture) bool { return c.Header.Reduced() }) {
		return errors.New("--by range needs each dispatch, and a reduced capture has only their sums: " +
			"see the report's ranges, which have metrics but no verdict, or give a full capture")
	}
	o.Events.SplitByRange = true
	o.Events.MaxSpans, o.Events.List, o.Events.Fold, o.Overview = 0, false, r.Events.Fold, false
	captures, err := r.readRun(ctx, &Rendered{}, r.Run, o) // The first analysis has found any flaws.
	if err == nil {
		run.GroupByRange(job.Combine(captures...))
	}
	return err
}

// readRun analyses each recording, and adds their flaws to out. It fails if one cannot be read at all.
func (r *Rendering) readRun(
	ctx context.Context, out *Rendered, run Recordings, o analysis.Options,
) ([]*analysis.Capture, error) {
	o.Step, o.Captures, o.Uncompared = r.Step, len(r.Run), len(r.Baselines) == 0
	for _, s := range slices.Concat(r.Repeats, r.Baselines) {
		o.Captures += len(s.Recordings)
	}
	atOnce := ordered.Workers(0)
	paired := func(one *Recording) bool { return one.imported != nil }
	if !o.Events.Imported.Empty() || slices.ContainsFunc(run, paired) {
		atOnce = 1 // A trace can take much memory, and may be a pipe.
	}
	progress := &runProgress{line: r.Progress, done: make([]int64, len(run)), total: make([]int64, len(run))}
	defer progress.clear()
	captures, damages := make([]*analysis.Capture, len(run)), make([]error, len(run))
	err := ordered.Each(len(run), atOnce, func(i int) error {
		if captures[i], damages[i] = r.read(ctx, run[i], progress.of(i), o); captures[i] == nil {
			return damages[i]
		}
		return nil
	})
	if err != nil {
		closeListings(captures)
		return nil, err
	}
	for i, recording := range run {
		c, damage := captures[i], damages[i]
		out.Damage = errors.Join(out.Damage, damage)
		if damage == nil && c.Empty() {
			out.Emptiness = errors.Join(out.Emptiness, emptyError(c))
			c.Warn("empty", "There are no samples.")
		}
		if joining := recording.joining(); joining != "" {
			c.Note("joined", joining)
		}
		c.Files = recording.files()
	}
	return captures, nil
}

// read returns what analysis.Read does.
func (r *Rendering) read(
	ctx context.Context, recording *Recording, progress func(done, total int64), o analysis.Options,
) (*analysis.Capture, error) {
	src, err := recording.open()
	if err != nil {
		return nil, err
	}
	defer src.Close()
	if recording.header == nil {
		recording.header = src.Header()
	}
	in := analysis.Input{Name: recording.name(), Source: src, Reopen: recording.open, Progress: progress}
	// A baseline may lack the counters of a metric.
	if in.Metrics, err = table.Definitions(src.Header(), r.Metrics); err != nil && slices.Contains(r.Run, recording) {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	o.Events = recording.request(o.Events)
	return analysis.Read(ctx, in, o)
}

func emptyError(c *analysis.Capture) error {
	if c.Samples > 0 {
		return fmt.Errorf("%s holds no samples between --from and --to, which count from the start of the recording",
			c.Name)
	}
	lines := []string{c.Name + " holds no samples"}
	for _, f := range c.Findings {
		if f.Warning {
			lines = append(lines, "  "+f.Text)
		}
	}
	if len(lines) == 1 {
		lines[0] += ": the recording was paused or over before the first, " +
			"or the GPU sent none ('rocspm doctor --self-test' tells)"
	}
	return errors.New(strings.Join(lines, "\n"))
}
