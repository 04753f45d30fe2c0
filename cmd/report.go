package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/ingest/tracecsv"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/report"
)

type reportFlags struct {
	format    string
	outputs   []string
	force     bool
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
with percentiles, phases, imbalance, kernels and ranges, and the straggler among several GPUs.

-o FILE.html writes a page with zoomable timelines, which works offline. -o FILE.json
writes a trace for Perfetto. For the report itself as JSON, use --format json.`,
		Example: `  rocspm report run.spm
  rocspm report run.spm -o run.html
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
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write a page (.html) or a trace (.json) to this `FILE`, and print only a summary; may be repeated")
	flags.BoolVar(&f.force, "force", false, "replace an existing output")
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
	for _, path := range f.outputs {
		if write.DrawingFor(path) == nil {
			return usagef("cannot tell the format of %q: end its name with .html for a page or .json for a trace; convert writes tables", path)
		}
	}
	for i, input := range inputs {
		if slices.Contains(inputs[:i], input) {
			return usagef("%s is given twice", input)
		}
	}
	o.Captures, o.Zoom = len(inputs)+len(f.baselines), f.outputs != nil
	f.reader.events, err = f.traces.options(len(inputs))
	return err
}

func (f *reportFlags) run(c *cobra.Command, inputs []string) error {
	if err := f.check(c, inputs); err != nil {
		return err
	}
	if f.format == "json" && slices.ContainsFunc(f.outputs, func(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }) {
		fmt.Fprintln(c.ErrOrStderr(), "Note: -o FILE.json is a trace for Perfetto. The report as JSON goes to standard output.")
	}
	r, flaws, err := f.draw(c, inputs)
	switch {
	case err != nil:
		return err
	case f.format == "json":
		err = printJSON(c.OutOrStdout(), r)
	case f.outputs != nil && !c.Flags().Changed("format"):
		err = report.Summarize(c.OutOrStdout(), r)
	default:
		err = report.Print(c.OutOrStdout(), r, f.show)
	}
	return errors.Join(err, flaws)
}

// draw is analyse, and also writes the outputs. One that cannot be made is refused before any reading.
func (f *reportFlags) draw(c *cobra.Command, inputs []string) (r *analysis.Report, flaws, err error) {
	var files []*outfile.File
	defer func() {
		for _, unwritten := range files {
			unwritten.Abort()
		}
	}()
	for i, path := range f.outputs {
		out, err := outfile.Create(path, outfile.Options{Force: f.force, Inputs: slices.Concat(inputs, f.baselines)})
		if err != nil {
			return nil, nil, err
		}
		files = append(files, out)
		if spans := write.DrawingFor(path).MaxSpans / len(inputs); i == 0 || spans < f.reader.events.MaxSpans {
			f.reader.events.MaxSpans = spans
		}
	}
	if r, flaws, err = f.analyse(c, inputs); err != nil {
		return nil, nil, err
	}
	for _, path := range f.outputs {
		if err := cmp.Or(write.DrawingFor(path).Write(files[0], r, f.show.Rows), files[0].Close()); err != nil {
			return nil, nil, err
		}
		fmt.Fprintf(c.ErrOrStderr(), "Wrote %s (%s).\n", text.Line(path), text.Bytes(files[0].Size()))
		files = files[1:]
	}
	return r, flaws, nil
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
