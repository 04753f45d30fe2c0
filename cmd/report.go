package cmd

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

type reportFlags struct {
	replay.Report
	format  string
	eachGPU bool
}

func newReport() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use:   "report CAPTURE...",
		Short: "Say whether the GPU was waiting on memory, computing or idle, and when",
		Long: `Say what the GPUs of one or more captures were doing: the quality of the data, metrics
with percentiles, phases, imbalance, kernels and ranges, and the straggler among several GPUs.

-o FILE.html writes a page with zoomable timelines, which works offline. -o FILE.json
writes a trace for Perfetto. For the report itself as JSON, use --format json.`,
		Example: `  rocspm report run.spm
  rocspm report run.spm -o run.html
  rocspm report after.spm --baseline before.spm
  rocspm report job/*.spm
  rocspm report run.spm --from 2s --to 2.5s --metric 'misses_per_wave=TCC_MISS/SQ_WAVES'`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeCaptures,
		RunE:              f.run,
	}
	flags := c.Flags()
	choiceFlag(c, &f.format, "format", "of what is printed", "table", "json")
	flags.StringArrayVarP(&f.Outputs, "output", "o", nil,
		"write a page (.html) or a trace (.json) to this `FILE`, and print only a summary; may be repeated")
	flags.BoolVar(&f.Force, "force", false, "replace an existing output")
	flags.StringArrayVar(&f.Baselines, "baseline", nil, "compare with this `CAPTURE`; repeat it for a run of several")
	flags.StringArrayVar(&f.Metrics, "metric", nil, "add a metric, as `name=expression`; may be repeated")
	windowFlags(c, &f.Window)
	flags.IntVar(&f.Rows, "rows", report.DefaultRows, "list up to `N` phases, kernels and ranges")
	flags.BoolVar(&f.eachGPU, "each-gpu", false, "print the metrics and phases of every GPU, even of more than two")
	eventFlags(c, &f.Events)
	return c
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
	r, err := f.Run()
	if r == nil {
		return asUsage(err)
	}
	return errors.Join(f.print(c, r), err)
}

func (f *reportFlags) print(c *cobra.Command, r *analysis.Report) error {
	switch {
	case f.format == "json":
		return printJSON(c.OutOrStdout(), r)
	case f.Outputs != nil && !c.Flags().Changed("format"):
		return report.Summarize(c.OutOrStdout(), r)
	}
	return report.Print(c.OutOrStdout(), r, report.Options{Rows: f.Rows, EachGPU: f.eachGPU})
}
