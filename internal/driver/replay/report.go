package replay

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/markdown"
	words "github.com/rocspm/rocspm/internal/write/report"
)

// Report is 'rocspm report', in the user's words. It analyses the captures of one run.
type Report struct {
	Console
	Inputs []string
	// Baselines are the captures of a run to compare with.
	Baselines []string
	// BaselineTraces are to Baselines what Events.KernelTraces are to Inputs.
	BaselineTraces []string
	// BaselineWindow is the stretch of the baseline, or nil if that is Window too. With no Baselines, it is a stretch
	// of Inputs.
	BaselineWindow *capture.Window
	// Repeats says that Inputs and Baselines are repeated runs, and not just the ranks of one.
	Repeats bool
	// KeepWarmUp includes the warm-up in the comparison and in the rules on steps.
	KeepWarmUp bool
	// Outputs are pages, traces, summaries in Markdown and tables of answers.
	Outputs []string
	Force   bool
	Events  Events
	// Range is a regular expression. Only the kernels that were launched in such ranges are listed.
	Range string
	// Step is a regular expression. Such ranges are the steps, in place of those that are found.
	Step string
	// By is one of ledger.Groupings, or empty.
	By         string
	Gaps, Fold bool
	// Rules are those of --fail-if.
	Rules []string

	// These are as in a Rendering.
	Window  capture.Window
	Metrics []string
	Sort    string
	Columns []string
	Rows    int
	Needs   write.Needs

	// Open, if it is not nil, takes the place of ingest.Open.
	Open Opener
}

// Run writes the outputs, and returns the report for the caller to print. If a capture is damaged or
// empty, but a report can be made all the same, it returns both that and an error.
func (r Report) Run() (*words.Report, error) {
	rendering, err := r.parse()
	if err != nil {
		return nil, err
	}
	var inputs []string
	for _, s := range r.sides() {
		inputs = slices.Concat(inputs, s.paths, s.events.paths())
	}
	if err := (&outfile.Options{Inputs: inputs, Stdout: r.Stdout}).CheckStdout(); err != nil {
		return nil, err
	}
	drawings := slices.DeleteFunc(slices.Clone(r.Outputs), isMarkdown)
	files, err := write.CreateAll(drawings, nil,
		write.Options{Force: r.Force, Inputs: inputs, Stdout: r.Stdout, Answers: true})
	if err != nil {
		return nil, err
	}
	defer files.Abort() // unless they have been finished
	var summaries []*outfile.File
	for _, path := range r.Outputs {
		if isMarkdown(path) {
			f, err := outfile.Create(path, outfile.Options{Force: r.Force, Inputs: inputs})
			if err != nil {
				return nil, err
			}
			defer f.Abort()
			summaries = append(summaries, f)
		}
	}
	defer write.SpillBeside(r.Outputs)()
	ctx, stop := r.UntilSignal()
	defer stop()
	var opened Recordings
	defer func() { opened.Close() }()
	if err := r.openSides(ctx, rendering, &opened); err != nil {
		return nil, err
	}

	rendering.Progress = term.NewProgress(r.Stderr)
	out, err := rendering.Render(ctx, files.Drawings()...)
	if err != nil {
		return nil, files.Finish(ctx, err)
	}
	if out.Empty() {
		return nil, errors.Join(out.Damage, out.Emptiness)
	}
	if err := files.Finish(ctx, nil); err != nil {
		return nil, err
	}
	for _, f := range files.All {
		fmt.Fprintf(r.Stderr, "Wrote %s (%s).\n", text.Line(f.Path()), text.Bytes(f.Size()))
	}
	for _, f := range summaries {
		if err := errors.Join(markdown.Write(f, out.Report), f.Close()); err != nil {
			return nil, err
		}
		fmt.Fprintf(r.Stderr, "Wrote %s (%s).\n", text.Line(f.Path()), text.Bytes(f.Size()))
	}
	return out.Report, errors.Join(out.Damage, out.Emptiness)
}

// Check refuses the options that make no sense whatever the captures hold, as Run does.
func (r *Report) Check() error {
	_, err := r.parse()
	return err
}

// parse returns the Rendering that the words ask for, without its recordings.
func (r *Report) parse() (_ *Rendering, err error) {
	if err := r.checkFiles(); err != nil {
		return nil, err
	}
	rendering := &Rendering{
		Window: r.Window, Metrics: r.Metrics, Sort: r.Sort, Columns: r.Columns, Rows: r.Rows, Needs: r.Needs,
		KeepWarmUp: r.KeepWarmUp, Flags: r.Flags(),
		Filter: job.Filter{Kernel: r.Events.Filter, Range: r.Range},
	}
	if r.By != ledger.ByName {
		rendering.Filter.By = r.By
	}
	if rendering.Rules, err = r.parseRules(); err != nil {
		return nil, err
	}
	for _, s := range r.sides() {
		if _, err = r.eventOptions(&s.events); err != nil {
			return nil, err
		}
	}
	if rendering.Step, err = pattern("--step", r.Step); err != nil {
		return nil, err
	}
	return rendering, nil
}

func isMarkdown(path string) bool { return strings.EqualFold(filepath.Ext(path), ".md") }

func (r *Report) checkFiles() error {
	if err := r.checkOutputs(r.Outputs); err != nil {
		return err
	}
	for _, path := range r.Outputs {
		if !write.IsDrawing(path) && !write.IsTable(path) && !isMarkdown(path) {
			return usage.Errorf("cannot tell the format of %q: "+
				"end its name with .html for a page, .md for a summary, .pftrace or .json for a trace, "+
				"or .parquet, .arrow or .csv for a table", path)
		}
	}
	switch {
	case len(r.BaselineTraces) > 0 && len(r.Baselines) == 0:
		return usage.Errorf("--baseline-trace goes with --baseline, and there is none")
	case r.Repeats && !r.compares():
		return usage.Errorf("--repeats is for a comparison, so it needs --baseline")
	}
	for _, s := range r.sides() {
		for i, path := range s.paths {
			if slices.Contains(s.paths[:i], path) && !s.tracedSingly() {
				return usage.Errorf("%s is given twice", path)
			}
		}
	}
	return nil
}

func (r *Report) parseRules() (rules []gate.Rule, _ error) {
	for _, s := range r.Rules {
		rule, err := gate.ParseRule(s)
		if err != nil {
			return nil, usage.Errorf("--fail-if '%s': %w", s, err)
		}
		if rule.KeepWarmUp = r.KeepWarmUp; rule.Relative && !r.compares() {
			return nil, usage.Errorf("--fail-if '%s': a signed percentage is a change, so it needs --baseline", s)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (r *Report) eventOptions(e *Events) (credit.Request, error) {
	o, err := e.options()
	if err != nil {
		return o, err
	}
	o.Range, err = pattern("--range", r.Range)
	return o, err
}
