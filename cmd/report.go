package cmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/markdown"
	"github.com/rocspm/rocspm/internal/write/report"
)

type reportFlags struct {
	replay.Report
	format               string
	eachGPU, full, brief bool
	// finish completes the flags that choose data.
	finish func() error
}

func newReport() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use:   "report CAPTURE...",
		Short: "Say where a step's time goes and what to change, and compare runs",
		Long: `Find the steps of a program in its kernels, and say where the time of a step goes, which changes
would shorten it most, which steps were slow, and which GPU the others wait for. That takes at most
40 lines. --kernel gives one kernel's page, and --full adds the tables of metrics, phases, kernels
and ranges.

With --baseline, say how a step has changed, and which kernels and waits explain that. The warm-up is
left out. Repeated runs (--repeats) show how much runs differ by chance.

A RULE is [kernel:REGEX:|range:REGEX:|step:[REGEX:]]FIGURE, < or >, and a value. FIGURE is a metric,
or the time, p50 or p99 of one call or step. A step also has gpu_time, energy and each part of its budget,
such as host_wait. A signed percentage is a change from --baseline. The status is 3 if a rule surely
holds, 2 if one cannot be judged, and 0 if all pass.

-o FILE.html writes a page with zoomable timelines, which works offline. -o FILE.pftrace
writes a trace for Perfetto, and -o FILE.json a coarser one. For the report itself as JSON, use --format json.

-o FILE.parquet, .arrow or .csv writes the table of kernels, with verdicts, gains and errors, and
"-o -" writes it as an Arrow stream. With --by range, it has a row for each range.`,
		Example: `  rocspm report run.spm
  rocspm report run.spm --full
  rocspm report run.spm --step 'decode|prefill'
  rocspm report run.spm -o run.html
  rocspm report run.spm --by range -o sweep.parquet
  rocspm report run.spm --brief
  rocspm report run.spm --range decode --by grid --sort p99 --gaps
  rocspm report run.spm --kernel gemv --fold
  rocspm report after.spm --baseline before.spm --fail-if 'kernel:gemv:time>+5%'
  rocspm report new1.spm new2.spm --baseline old1.spm --baseline old2.spm --repeats --fail-if 'step:time>+3%'
  rocspm report run.spm --from 50s --baseline-to 10s --format markdown
  rocspm report job/*.spm
  rocspm report run.spm --from 2s --to 2.5s --metric 'misses_per_wave=TCC_MISS/SQ_WAVES'`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeCaptures,
		RunE:              f.run,
	}
	flags := c.Flags()
	choiceFlag(c, &f.format, "format", "of what is printed", "table", "json", "markdown")
	flags.StringArrayVarP(&f.Outputs, "output", "o", nil,
		"write a page (.html), summary (.md), trace (.pftrace, .json) or table (.parquet, .arrow, .csv) "+
			"to this `FILE`, and print less (repeatable)")
	flags.BoolVar(&f.brief, "brief", false, "print JSON of under 8 kB: the quality, steps, actions and leading kernels")
	flags.BoolVar(&f.Force, "force", false, "replace an existing output")
	f.finish = dataFlags(c, &f.Report)
	flags.BoolVar(&f.full, "full", false, "print every table: metrics, phases, kernels and ranges")
	flags.IntVar(&f.Rows, "rows", report.DefaultRows, "list up to `N` phases, kernels and ranges")
	flags.BoolVar(&f.eachGPU, "each-gpu", false, "print the metrics and phases of every GPU, even of more than two")
	flags.BoolVar(&f.Fold, "fold", false, "lay the calls of each --kernel over each other, to show its ramp and tail")
	flags.StringArrayVar(&f.Rules, "fail-if", nil, "exit with status 3 if this `RULE` holds; may be repeated")
	return c
}

func stepFlag(c *cobra.Command, step *string) {
	c.Flags().StringVar(step, "step", "", "take the ranges that match `REGEX` as the steps, in place of those found")
}

func (f *reportFlags) run(c *cobra.Command, inputs []string) error {
	if err := f.finish(); err != nil {
		return err
	}
	switch {
	case f.streams() && (c.Flags().Changed("format") || f.brief || f.full):
		return usagef("-o - takes standard output for its table, so no report can be printed: name a file")
	case f.brief && (f.full || c.Flags().Changed("format") && f.format != "json"):
		return usagef("--brief cuts the report's JSON, so it goes with neither --full nor another --format")
	case f.brief && f.Baselines != nil && f.Rules == nil:
		return usagef("--brief has only the outcomes of --fail-if, and no comparison: use --format json")
	case f.Rows < 1:
		return usagef("--rows must be 1 or more")
	}
	isJSON := func(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }
	if f.format == "json" && slices.ContainsFunc(f.Outputs, isJSON) {
		notes := term.Notes{W: c.ErrOrStderr()}
		notes.Notef("-o FILE.json is a trace for Perfetto. The report as JSON goes to standard output.")
	}
	f.Console = replayConsole(c)
	f.Inputs = inputs
	changed := c.Flags().Changed
	show := report.Options{
		Rows: f.Rows, EachGPU: f.eachGPU, Plots: f.Fold, Entries: changed("by") || changed("sort") ||
			changed("columns"),
	}
	// --metric asks for the table of metrics, and --rows for all tables unless another flag has named one.
	show.Full = f.full || changed("metric") || changed("rows") && !show.Entries && !f.Gaps && f.Events.Filter == ""
	// A kernel's page has its fold.
	f.Fold = f.Fold || f.Events.Filter != "" && f.format == "table" && f.Outputs == nil && !show.Full &&
		!f.brief && f.Baselines == nil && f.BaselineWindow == nil
	r, err := f.Run()
	if r == nil {
		return asUsage(err)
	}
	// The gate's status comes before that of a damaged capture, which is a reason why a rule cannot be judged.
	return errors.Join(gateStatus(r.Checks), asUsage(errors.Join(f.print(c, r, show), err)))
}

// These are the statuses of a report on which a rule of --fail-if holds, and of one on which none does but one cannot
// be judged.
const statusCheckFailed, statusUndecided = 3, 2

var errUndecided = errors.New("cannot judge --fail-if")

func gateStatus(checks []gate.Check) error {
	var failed []string
	var undecided error
	for _, check := range checks {
		if check.Failed {
			failed = append(failed, "'"+check.Rule+"'")
		} else if check.Outcome == gate.Undecided {
			undecided = errors.Join(undecided, fmt.Errorf("%w '%s': %s", errUndecided, check.Rule, check.Reason))
		}
	}
	switch {
	case failed != nil:
		failure := errors.New("failed by --fail-if " + text.List(failed))
		return &exitError{statusCheckFailed, errors.Join(failure, undecided)}
	case undecided != nil:
		return &exitError{statusUndecided, undecided}
	}
	return nil
}

// streams reports whether standard output takes the table of answers.
func (f *reportFlags) streams() bool { return slices.Contains(f.Outputs, write.Stdout) }

func (f *reportFlags) print(c *cobra.Command, r *report.Report, show report.Options) error {
	switch {
	case f.streams():
		for _, caveat := range r.Caveats {
			if caveat.Warning {
				term.Notes{W: c.ErrOrStderr()}.Tell(true, caveat.Text)
			}
		}
		return nil
	case f.brief:
		line, err := report.BriefJSON(r)
		if err == nil {
			_, err = c.OutOrStdout().Write(line)
		}
		return err
	case f.format == "json":
		return printJSON(c.OutOrStdout(), r)
	case f.format == "markdown":
		return markdown.Write(c.OutOrStdout(), r)
	case f.Outputs != nil && !c.Flags().Changed("format") && !f.full:
		return report.Summarize(c.OutOrStdout(), r)
	}
	return report.Print(c.OutOrStdout(), r, show)
}
