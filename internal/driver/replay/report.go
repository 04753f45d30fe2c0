package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write"
	words "github.com/rocspm/rocspm/internal/write/report"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Report analyses the captures of one run.
type Report struct {
	Console
	Inputs    []string
	Baselines []string // the captures of a run to compare with
	// BaselineTraces are to Baselines what Events.KernelTraces are to Inputs.
	BaselineTraces []string
	Outputs        []string // pages and traces
	Force          bool
	Rows           int // the least that the tables of a page have room for
	Window         capture.Window
	Metrics        []string // as name=expression, besides the captures' own
	Events         Events
	Range          string // a regular expression: list only the kernels that were launched in such ranges
	By             string // one of kernels.Groupings, or empty
	Gaps, Fold     bool
	Sort           string   // a figure, for the tables of kernels and ranges
	Columns        []string // likewise
	Rules          []string // see analysis.ParseRule

	// The rest is for a caller that draws the report itself.
	MaxSpans int
	Open     func(path string) (capture.Source, error) // in place of ingest.Open

	flaws error // damage and emptiness that a report could be made in spite of
}

// Run writes the outputs, and returns the report for the caller to print. If a capture is damaged or
// empty, or a rule cannot be tried, but a report can be made all the same, it returns both that and an error.
func (r Report) Run() (*analysis.Report, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	rules, err := r.parseRules()
	if err != nil {
		return nil, err
	}
	events, err := r.eventOptions(r.Events, r.Inputs)
	if err != nil {
		return nil, err
	}
	events.Gaps = r.Gaps
	inputs := slices.Concat(r.Inputs, r.Baselines, r.BaselineTraces, r.Events.KernelTraces, r.Events.MarkerTraces)
	files, err := write.Reserve(r.Outputs, write.Options{Force: r.Force, Inputs: inputs, Stdout: r.Stdout})
	if err != nil {
		return nil, err
	}
	defer files.Abort() // those that are not drawn
	events.MaxSpans = max(files.MaxSpans(), r.MaxSpans) / len(r.Inputs)
	events.Fold = r.Fold || slices.ContainsFunc(r.Outputs, write.IsPage)
	report, err := r.analyse(events, files)
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		if err := report.Check(rule); err != nil {
			r.flaws = errors.Join(r.flaws, usage.Errorf("--fail-if '%s': %w", rule.Text, err))
		}
	}
	if report.Filter.By != "" {
		report.Group(r.By)
	}
	if err := words.Arrange(report, r.Sort, r.Columns); err != nil {
		return nil, usage.Errorf("%w", err)
	}
	if err := files.Draw(report, r.Rows); err != nil {
		return nil, err
	}
	for _, f := range files.All {
		fmt.Fprintf(r.Stderr, "Wrote %s (%s).\n", text.Line(f.Path()), text.Bytes(f.Size()))
	}
	for i := 0; i < len(report.Kernels) && !r.Fold; i++ {
		report.Kernels[i].Fold = nil // it was for the page alone
	}
	return report, r.flaws
}

// Check refuses the options that make no sense whatever the captures hold, as Run does.
func (r *Report) Check() error {
	if err := r.check(); err != nil {
		return err
	}
	_, err := r.eventOptions(r.Events, r.Inputs)
	return err
}

func (r *Report) check() error {
	for _, path := range r.Outputs {
		if !write.IsDrawing(path) {
			return usage.Errorf("cannot tell the format of %q: "+
				"end its name with .html for a page or .pftrace or .json for a trace; convert writes tables", path)
		}
	}
	if len(r.BaselineTraces) > 0 && len(r.Baselines) != 1 {
		return usage.Errorf("--baseline-trace goes with one --baseline, and there are %d", len(r.Baselines))
	}
	for i, input := range r.Inputs {
		if slices.Contains(r.Inputs[:i], input) {
			return usage.Errorf("%s is given twice", input)
		}
	}
	return nil
}

func (r *Report) parseRules() (rules []analysis.Rule, _ error) {
	for _, s := range r.Rules {
		rule, err := analysis.ParseRule(s)
		if err != nil {
			return nil, usage.Errorf("--fail-if '%s': %w", s, err)
		}
		if rule.Relative() && len(r.Baselines) == 0 {
			return nil, usage.Errorf("--fail-if '%s': a signed percentage is a change, so it needs --baseline", s)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (r *Report) eventOptions(e Events, captures []string) (kernels.Options, error) {
	o, err := e.options(len(captures))
	if err != nil {
		return o, err
	}
	o.Range, err = pattern("--range", r.Range)
	return o, err
}

func (r *Report) analyse(events kernels.Options, files *write.Files) (*analysis.Report, error) {
	ctx, stop := r.UntilSignal()
	defer stop()
	report, err := r.readRun(ctx, run{inputs: r.Inputs, events: events, files: files})
	if err != nil {
		return nil, err
	}
	report.Filter = analysis.Filter{Kernel: r.Events.Filter, Range: r.Range}
	if r.By != kernels.ByName {
		report.Filter.By = r.By
	}
	if len(r.Baselines) == 0 {
		return report, nil
	}
	before := Events{KernelTraces: r.BaselineTraces, Filter: r.Events.Filter}
	if len(r.BaselineTraces) > 0 {
		before.Agents = r.Events.Agents
	}
	if events, err = r.eventOptions(before, r.Baselines); err != nil {
		return nil, err
	}
	baseline, err := r.readRun(ctx, run{inputs: r.Baselines, events: events, lenient: true})
	if err != nil {
		return nil, err
	}
	report.Compare(baseline)
	return report, nil
}

// run is the captures of the run, or of its baseline.
type run struct {
	inputs  []string
	events  kernels.Options
	files   *write.Files // nil for a baseline, which no trace shows
	lenient bool         // a capture may lack the counters of a metric
}

// readRun fails if a capture cannot be read at all, or none has samples.
func (r *Report) readRun(ctx context.Context, run run) (*analysis.Report, error) {
	line := term.NewProgress(r.Stderr)
	defer line.Clear()
	var captures []*analysis.Capture
	var flaws error
	inputs, err := findRecordings(run.inputs, r.Open)
	if err != nil {
		return nil, err
	}
	defer inputs.close()
	for i, input := range inputs {
		label := "Reading"
		if len(inputs) > 1 {
			label = fmt.Sprintf("Reading %d of %d", i+1, len(inputs))
		}
		c, err := r.read(ctx, run, input, func(done, total int64) { line.Bytes(label, done, total) })
		if c == nil {
			return nil, err
		}
		if err := r.stream(ctx, run, input); err != nil {
			return nil, err
		}
		if err == nil && c.Empty() {
			err = emptyError(c)
			c.Warn("empty", "There are no samples.")
		}
		if joining := input.joining(); joining != "" {
			c.Note("joined", joining)
		}
		if !slices.ContainsFunc(input.paths, isStream) {
			c.Files = input.paths
		}
		captures = append(captures, c)
		flaws = errors.Join(flaws, err)
	}
	if !slices.ContainsFunc(captures, func(c *analysis.Capture) bool { return !c.Empty() }) {
		return nil, flaws
	}
	r.flaws = errors.Join(r.flaws, flaws)
	return analysis.Combine(captures...), nil
}

// read returns what analysis.Read does.
func (r *Report) read(ctx context.Context, run run, rec *recording, show func(_, _ int64)) (*analysis.Capture, error) {
	path, open := rec.name(), rec.open
	src, err := open()
	if err != nil {
		return nil, err
	}
	defer src.Close()
	metrics, err := table.Definitions(src.Header(), r.Metrics)
	if err != nil && !run.lenient {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	in := analysis.Input{Name: path, Source: src, Reopen: open, Metrics: metrics, Progress: show}
	return analysis.Read(ctx, in, analysis.Options{
		Window:   r.Window,
		Events:   &run.events,
		Zoom:     len(r.Outputs) > 0,
		Overview: slices.ContainsFunc(r.Outputs, write.IsPage),
		Captures: len(r.Inputs) + len(r.Baselines),
	})
}

// stream adds a recording to the outputs that are made from its records.
func (r *Report) stream(ctx context.Context, run run, rec *recording) error {
	if run.files == nil {
		return nil
	}
	run.events.Reopen = rec.open
	shape := table.Options{Window: r.Window, Metrics: r.Metrics}
	return run.files.Stream(ctx, write.Options{Shape: shape, Events: run.events})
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
