package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

// dataFlags adds the flags with which report and view choose and group data. Once they have been parsed, finish checks
// them and completes r.
func dataFlags(c *cobra.Command, r *replay.Report) (finish func() error) {
	var stretch capture.Window
	flags := c.Flags()
	flags.StringArrayVar(&r.Baselines, "baseline", nil, "compare with this `CAPTURE`; give it for each rank or run")
	flags.Var((*timeValue)(&stretch.From), "baseline-from", "as --from, for the baseline; without --baseline, "+
		"compare with that stretch of the same capture")
	flags.Var((*timeValue)(&stretch.To), "baseline-to", "as --to, for the baseline")
	flags.BoolVar(&r.Repeats, "repeats", false,
		"take the captures of one rank on either side as repeated runs, even if they are from different GPUs")
	flags.BoolVar(&r.KeepWarmUp, "keep-warmup", false, "compare and test the slow first steps and the cold calls too")
	flags.StringArrayVar(&r.BaselineTraces, "baseline-trace", nil, "as --kernel-trace, but a `FILE` of the baseline's")
	flags.StringArrayVar(&r.Metrics, "metric", nil, "add a metric, as `name=expression`; may be repeated")
	windowFlags(c, &r.Window)
	stepFlag(c, &r.Step)
	eventFlags(c, &r.Events)
	flags.StringVar(&r.Range, "range", "", "list only the kernels that were launched in a range that matches `REGEX`")
	choiceFlag(c, &r.By, "by", "what the kernels of a row have in common", ledger.Groupings...)
	flags.StringVar(&r.Sort, "sort", "", "order kernels and ranges by a `FIGURE` of --columns (default time)")
	flags.StringSliceVar(&r.Columns, "columns", nil,
		"show this `LIST` for kernels and ranges: any metrics, and "+strings.Join(report.FigureNames, ", "))
	complete(c, "sort", report.FigureNames...)
	complete(c, "columns", report.FigureNames...)
	flags.BoolVar(&r.Gaps, "gaps", false, "say where the GPU waited between kernels, and why")
	return func() error {
		switch {
		case flags.Changed("to") && r.Window.To <= r.Window.From:
			return usagef("--to must be later than --from: both count from the start of the recording")
		case flags.Changed("baseline-to") && stretch.To <= stretch.From:
			return usagef("--baseline-to must be later than --baseline-from: " +
				"both count from the start of the recording")
		case flags.Changed("baseline-from") || flags.Changed("baseline-to"):
			r.BaselineWindow = &stretch
		}
		return nil
	}
}
