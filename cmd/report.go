package cmd

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/analysis"
	"github.com/rocspm/rocspm/internal/report"
	"github.com/rocspm/rocspm/internal/tracecsv"
)

type reportFlags struct {
	format    string
	baselines []string
	traces    traceFlags
	reader    reportReader
	show      report.Options
}

func newReport() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use:   "report CAPTURE...",
		Short: "Say whether the GPU was waiting on memory, computing or idle, and when",
		Long: `Say what the GPUs of one or more captures were doing: the quality of the data, metrics
with percentiles, phases, imbalance, kernels and ranges, and the straggler among several GPUs.`,
		Example: `  rocspm report run.spm
  rocspm report after.spm --baseline before.spm
  rocspm report job/*.spm
  rocspm report run.spm --from 2s --to 2.5s --metric 'misses_per_wave=TCC_MISS/SQ_WAVES'`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return []string{"spm", "json"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: f.run,
	}
	flags := c.Flags()
	choiceFlag(c, &f.format, "format", "of what is printed", "table", "json")
	flags.StringArrayVar(&f.baselines, "baseline", nil, "compare with this `CAPTURE`; repeat it for a run of several")
	flags.StringArrayVar(&f.reader.metrics, "metric", nil, "add a metric, as `name=expression`; may be repeated")
	flags.Var((*timeValue)(&f.reader.analysis.From), "from", "leave out what lies before this long after the recording's start")
	flags.Var((*timeValue)(&f.reader.analysis.To), "to", "leave out what lies beyond this long after the recording's start")
	flags.IntVar(&f.show.Rows, "rows", report.DefaultRows, "list up to `N` phases, kernels and ranges")
	flags.BoolVar(&f.show.EachGPU, "each-gpu", false, "print the metrics and phases of every GPU, even of more than two")
	f.traces.register(c)
	return c
}

func (f *reportFlags) check(c *cobra.Command, inputs []string) (err error) {
	o := &f.reader.analysis
	switch {
	case c.Flags().Changed("to") && o.To <= o.From:
		return usagef("--to must be later than --from: both count from the start of the recording")
	case f.show.Rows < 1:
		return usagef("--rows must be 1 or more")
	}
	for i, input := range inputs {
		if slices.Contains(inputs[:i], input) {
			return usagef("%s is given twice", input)
		}
	}
	o.Captures = len(inputs) + len(f.baselines)
	f.reader.events, err = f.traces.options(len(inputs))
	return err
}

func (f *reportFlags) run(c *cobra.Command, inputs []string) error {
	if err := f.check(c, inputs); err != nil {
		return err
	}
	r, flaws, err := f.analyse(c, inputs)
	if err != nil {
		return err
	}
	if f.format == "json" {
		err = printJSON(c.OutOrStdout(), r)
	} else {
		err = report.Print(c.OutOrStdout(), r, f.show)
	}
	return errors.Join(err, flaws)
}

// analyse returns the report, and the flaws of its captures that make the command fail all the same.
func (f *reportFlags) analyse(c *cobra.Command, inputs []string) (r *analysis.Report, flaws, err error) {
	ctx, stop := untilSignal(c.Context())
	defer stop()
	reader := f.reader
	if r, flaws, err = reader.readAll(ctx, inputs, c.ErrOrStderr()); err != nil || f.baselines == nil {
		return r, flaws, err
	}
	reader.events.Traces, reader.events.MaxSpans, reader.lenient = tracecsv.Files{}, 0, true
	baseline, more, err := reader.readAll(ctx, f.baselines, c.ErrOrStderr())
	if err != nil {
		return nil, nil, err
	}
	r.Compare(baseline)
	return r, errors.Join(flaws, more), nil
}
