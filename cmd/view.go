package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/view"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

func newView() *cobra.Command {
	var v view.View
	var stretch capture.Window
	c := &cobra.Command{
		Use:   "view CAPTURE...",
		Short: "Explore captures in a browser, from their whole length down to single samples",
		Long: `Serve the report's page from the captures themselves, so that its timeline zooms down to single
samples, for each die of a GPU (XCC) and each counter. It takes the flags with which report chooses
and groups data.

The address is the first line of standard output. It is on the loopback, and holds a random token
without which nothing is served. The ssh command for a remote user follows, and the address behind
the proxy of JupyterHub or VS Code if there is one. Ctrl-C stops.`,
		Example: `  rocspm view run.spm
  rocspm view job/*.spm --listen 8080 --no-browser
  rocspm view run.spm --kernel-trace trace.json --by operator
  rocspm view after.spm --baseline before.spm`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeCaptures,
		RunE: func(c *cobra.Command, inputs []string) error {
			v.Console = replayConsole(c)
			v.Inputs = inputs
			switch changed := c.Flags().Changed; {
			case changed("to") && v.Window.To <= v.Window.From:
				return usagef("--to must be later than --from: both count from the start of the recording")
			case changed("baseline-to") && stretch.To <= stretch.From:
				return usagef("--baseline-to must be later than --baseline-from: " +
					"both count from the start of the recording")
			case changed("baseline-from") || changed("baseline-to"):
				v.BaselineWindow = &stretch
			}
			return asUsage(v.Run())
		},
	}
	flags := c.Flags()
	flags.StringVar(&v.Listen, "listen", "",
		"serve on this port or loopback `ADDRESS` (default: a free port of 127.0.0.1)")
	flags.BoolVar(&v.NoBrowser, "no-browser", false, "only print the address")
	flags.StringArrayVar(&v.Baselines, "baseline", nil, "compare with this `CAPTURE`; give it for each rank or run")
	flags.StringArrayVar(&v.BaselineTraces, "baseline-trace", nil, "as --kernel-trace, but a `FILE` of the baseline's")
	flags.Var((*timeValue)(&stretch.From), "baseline-from", "as --from, for the baseline; without --baseline, "+
		"compare with that stretch of the same capture")
	flags.Var((*timeValue)(&stretch.To), "baseline-to", "as --to, for the baseline")
	flags.BoolVar(&v.Repeats, "repeats", false,
		"take the captures of one rank on either side as repeated runs, even if they are from different GPUs")
	flags.BoolVar(&v.KeepWarmUp, "keep-warmup", false, "compare the slow first steps and the cold calls too")
	flags.StringArrayVar(&v.Metrics, "metric", nil, "add a metric, as `name=expression`; may be repeated")
	windowFlags(c, &v.Window)
	eventFlags(c, &v.Events)
	stepFlag(c, &v.Step)
	flags.StringVar(&v.Range, "range", "", "show only the kernels that were launched in a range that matches `REGEX`")
	choiceFlag(c, &v.By, "by", "what the kernels of a row have in common, at first", ledger.Groupings...)
	flags.StringVar(&v.Sort, "sort", "", "order kernels and ranges by a `FIGURE` of --columns, at first (default time)")
	flags.StringSliceVar(&v.Columns, "columns", nil,
		"add this `LIST` to the table of kernels: any metrics, and "+strings.Join(report.FigureNames, ", "))
	complete(c, "sort", report.FigureNames...)
	complete(c, "columns", report.FigureNames...)
	flags.BoolVar(&v.Gaps, "gaps", false, "add the table of where the GPU waited between kernels, and why")
	return c
}
