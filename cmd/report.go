package cmd

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

type reportFlags struct {
	replay.Report
	format        string
	eachGPU, full bool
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

A RULE is [kernel:REGEX:|range:REGEX:]FIGURE, < or >, and a value. FIGURE is a metric, or the time,
p50 or p99 of one call. A signed percentage is a change from --baseline, and must also exceed its
uncertainty. A rule that holds gives status 3, and one that matches nothing is an error.

-o FILE.html writes a page with zoomable timelines, which works offline. -o FILE.pftrace
writes a trace for Perfetto, and -o FILE.json a coarser one. For the report itself as JSON, use --format json.`,
		Example: `  rocspm report run.spm
  rocspm report run.spm --full
  rocspm report run.spm --step 'decode|prefill'
  rocspm report run.spm -o run.html
  rocspm report run.spm --range decode --by grid --sort p99 --gaps
  rocspm report run.spm --kernel gemv --fold
  rocspm report after.spm --baseline before.spm --fail-if 'kernel:gemv:time>+5%'
  rocspm report job/*.spm
  rocspm report run.spm --from 2s --to 2.5s --metric 'misses_per_wave=TCC_MISS/SQ_WAVES'`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeCaptures,
		RunE:              f.run,
	}
	flags := c.Flags()
	choiceFlag(c, &f.format, "format", "of what is printed", "table", "json")
	flags.StringArrayVarP(&f.Outputs, "output", "o", nil,
		"write a page (.html) or a trace (.pftrace, .json) to this `FILE`, and print only a summary; may be repeated")
	flags.BoolVar(&f.Force, "force", false, "replace an existing output")
	flags.StringArrayVar(&f.Baselines, "baseline", nil, "compare with this `CAPTURE`; repeat it for a run of several")
	flags.StringArrayVar(&f.BaselineTraces, "baseline-trace", nil, "as --kernel-trace, but a `FILE` of the baseline's")
	flags.StringArrayVar(&f.Metrics, "metric", nil, "add a metric, as `name=expression`; may be repeated")
	windowFlags(c, &f.Window)
	flags.BoolVar(&f.full, "full", false, "print every table: metrics, phases, kernels and ranges")
	stepFlag(c, &f.Step)
	flags.IntVar(&f.Rows, "rows", report.DefaultRows, "list up to `N` phases, kernels and ranges")
	flags.BoolVar(&f.eachGPU, "each-gpu", false, "print the metrics and phases of every GPU, even of more than two")
	eventFlags(c, &f.Events)
	flags.StringVar(&f.Range, "range", "", "list only the kernels that were launched in a range that matches `REGEX`")
	choiceFlag(c, &f.By, "by", "what the kernels of a row have in common", ledger.Groupings...)
	flags.StringVar(&f.Sort, "sort", "", "order kernels and ranges by a `FIGURE` of --columns (default time)")
	flags.StringSliceVar(&f.Columns, "columns", nil,
		"show this `LIST` for kernels and ranges: any metrics, and "+strings.Join(report.FigureNames, ", "))
	complete(c, "sort", report.FigureNames...)
	complete(c, "columns", report.FigureNames...)
	flags.BoolVar(&f.Gaps, "gaps", false, "say where the GPU waited between kernels, and why")
	flags.BoolVar(&f.Fold, "fold", false, "lay the calls of each --kernel over each other, to show its ramp and tail")
	flags.StringArrayVar(&f.Rules, "fail-if", nil, "exit with status 3 if this `RULE` holds; may be repeated")
	return c
}

func stepFlag(c *cobra.Command, step *string) {
	c.Flags().StringVar(step, "step", "", "take the ranges that match `REGEX` as the steps, in place of those found")
}

func (f *reportFlags) run(c *cobra.Command, inputs []string) error {
	switch {
	case c.Flags().Changed("to") && f.Window.To <= f.Window.From:
		return usagef("--to must be later than --from: both count from the start of the recording")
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
	f.Fold = f.Fold || f.Events.Filter != "" && f.format != "json" && f.Outputs == nil && !show.Full &&
		f.Baselines == nil
	r, err := f.Run()
	if r == nil {
		return asUsage(err)
	}
	if err = errors.Join(f.print(c, r, show), err); err != nil {
		return asUsage(err)
	}
	return failedChecks(r)
}

// statusCheckFailed is that of a report on which a rule of --fail-if holds.
const statusCheckFailed = 3

func failedChecks(r *report.Report) error {
	var failed []string
	for _, check := range r.Checks {
		if check.Failed {
			failed = append(failed, "'"+check.Rule+"'")
		}
	}
	if failed == nil {
		return nil
	}
	return &exitError{statusCheckFailed, errors.New("failed by --fail-if " + text.List(failed))}
}

func (f *reportFlags) print(c *cobra.Command, r *report.Report, show report.Options) error {
	switch {
	case f.format == "json":
		return printJSON(c.OutOrStdout(), r)
	case f.Outputs != nil && !c.Flags().Changed("format") && !f.full:
		return report.Summarize(c.OutOrStdout(), r)
	}
	return report.Print(c.OutOrStdout(), r, show)
}
