package replay

import (
	"errors"
	"fmt"
	"slices"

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
	// Outputs are pages and traces.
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
// empty, or a rule cannot be tried, but a report can be made all the same, it returns both that and an error.
func (r Report) Run() (*words.Report, error) {
	rendering, err := r.parse()
	if err != nil {
		return nil, err
	}
	inputs := slices.Concat(r.Inputs, r.Baselines, r.Events.paths(), r.baselineEvents().paths())
	if err := (&outfile.Options{Inputs: inputs, Stdout: r.Stdout}).CheckStdout(); err != nil {
		return nil, err
	}
	files, err := write.CreateAll(r.Outputs, nil, write.Options{Force: r.Force, Inputs: inputs})
	if err != nil {
		return nil, err
	}
	defer files.Abort() // unless they have been finished
	defer write.SpillBeside(r.Outputs)()
	ctx, stop := r.UntilSignal()
	defer stop()
	if rendering.Run, err = OpenRecordings(ctx, r.Inputs, r.Open); err != nil {
		return nil, err
	}
	defer rendering.Run.Close()
	if rendering.Baseline, err = OpenRecordings(ctx, r.Baselines, r.Open); err != nil {
		return nil, err
	}
	defer rendering.Baseline.Close()

	if err := errors.Join(r.pair(ctx, rendering.Run, &r.Events),
		r.pair(ctx, rendering.Baseline, r.baselineEvents())); err != nil {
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
	return out.Report, errors.Join(out.Damage, out.Emptiness, out.Unjudged)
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
		Filter: job.Filter{Kernel: r.Events.Filter, Range: r.Range},
	}
	if r.By != ledger.ByName {
		rendering.Filter.By = r.By
	}
	if rendering.Rules, err = r.parseRules(); err != nil {
		return nil, err
	}
	if rendering.Events, err = r.eventOptions(&r.Events); err != nil {
		return nil, err
	}
	if rendering.Step, err = pattern("--step", r.Step); err != nil {
		return nil, err
	}
	if rendering.Step, err = pattern("--step", r.Step); err != nil {
		return nil, err
	}
	rendering.Events.Gaps, rendering.Events.Fold = r.Gaps, r.Fold
	rendering.BaselineEvents, err = r.eventOptions(r.baselineEvents())
	return rendering, err
}

func (r *Report) baselineEvents() *Events {
	before := &Events{KernelTraces: r.BaselineTraces, Filter: r.Events.Filter}
	if len(r.BaselineTraces) > 0 {
		before.Agents = r.Events.Agents
	}
	return before
}

func (r *Report) checkFiles() error {
	for _, path := range r.Outputs {
		if !write.IsDrawing(path) {
			return usage.Errorf("cannot tell the format of %q: "+
				"end its name with .html for a page or .pftrace or .json for a trace; convert writes tables", path)
		}
	}
	if len(r.BaselineTraces) > 0 && len(r.Baselines) == 0 {
		return usage.Errorf("--baseline-trace goes with a --baseline, and there is none")
	}
	for i, input := range r.Inputs {
		if slices.Contains(r.Inputs[:i], input) {
			return usage.Errorf("%s is given twice", input)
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
		if rule.Relative && len(r.Baselines) == 0 {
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
