package cmd

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/tracetable"
	"github.com/rocspm/rocspm/internal/write"
)

const maxConvertWorkers = 256

type convertFlags struct {
	outputs     []string
	export      write.Options
	traces      traceFlags
	events      tracetable.Options
	finishTable func(outputs ...string) error
}

func newConvert() *cobra.Command {
	var f convertFlags
	c := &cobra.Command{
		Use:   "convert CAPTURE... -o FILE",
		Short: "Turn captures into a Parquet, Arrow or CSV table",
		Long: `Turn a capture into a table. By default it has a row for each sample of each XCC and a
column for each hardware instance. --detail xcc sums the instances. --detail gpu also
sums the XCCs, over bins of time, and adds a column for each metric.

The extension of the output picks the format: .parquet, .arrow, .csv, or .spm to pack a
raw capture. "-o -" writes an Arrow stream to standard output.

Kernels and ranges go beside the output, as in run.kernels.parquet and run.ranges.parquet.

Several captures, or an output that ends in /, make a Parquet dataset: a folder that is
partitioned as host=NAME/gpu=N. Captures are added to one that exists; --force replaces it.`,
		Example: `  rocspm convert run.spm -o run.parquet
  rocspm convert run.spm -o run.csv --detail gpu --every 1ms --columns '*_bandwidth,l2_hit_rate'
  rocspm convert run.spm -o part.parquet --from 1.5s --to 2s
  rocspm convert job/*.spm -o job.parquet --detail gpu
  rocspm convert run.spm -o - | python analyse.py`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return []string{"spm", "json"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: func(c *cobra.Command, inputs []string) error { return asUsage(f.run(c, inputs)) },
	}
	flags, table := c.Flags(), &f.export.Shape
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write to this `FILE`; may be repeated")
	f.finishTable = tableFlags(c, table)
	flags.Var((*timeValue)(&table.From), "from", "leave out what lies before this long after the recording's start")
	flags.Var((*timeValue)(&table.To), "to", "leave out what lies beyond this long after the recording's start")
	flags.StringArrayVar(&table.Metrics, "metric", nil, "add a column, as `name=expression`; may be repeated")
	f.traces.register(c)
	flags.BoolVar(&f.export.Force, "force", false, "replace an existing output")
	flags.IntVar(&f.export.Workers, "workers", 0, "use `N` cores (default: all, up to 8)")
	return c
}

func (f *convertFlags) run(c *cobra.Command, inputs []string) error {
	f.export.Inputs, f.export.Stdout = inputs, c.OutOrStdout()
	var err error
	f.events, err = f.eventOptions(len(inputs))
	switch {
	case err != nil:
		return err
	case len(f.outputs) == 0 || slices.Contains(f.outputs, ""):
		return usagef("name the output with -o, as in -o run.parquet")
	case f.export.Workers < 0 || f.export.Workers > maxConvertWorkers:
		return usagef("--workers must be from 1 to %d", maxConvertWorkers)
	case c.Flags().Changed("to") && f.export.Shape.To == 0:
		return usagef("--to must be more than zero: it counts from the start of the recording")
	case len(inputs) > 1 || slices.ContainsFunc(f.outputs, replay.Names):
		return f.toDataset(c.Context(), inputs, c.ErrOrStderr())
	}
	if err := f.checkFiles(); err != nil {
		return err
	}
	return f.toFiles(c.Context(), inputs[0], c.ErrOrStderr())
}

func (f *convertFlags) checkFiles() error {
	for i, output := range f.outputs {
		switch err := write.CheckPath(output); {
		case err != nil && filepath.Ext(output) == "":
			return usagef("%w, or with / for a dataset", err)
		case err != nil:
			return usagef("%w", err)
		case slices.Contains(f.outputs[:i], output):
			return usagef("-o %s is given twice", output)
		case output == write.Stdout && term.IsTerminal(f.export.Stdout):
			return usagef("-o - writes a binary Arrow stream: pipe it into a program, or name a file")
		}
	}
	return f.finishTable(f.outputs...)
}

// create makes one output file.
func (f *convertFlags) create(path string, h *capture.Header) (write.Sink, error) {
	return write.Create(path, h, f.export)
}
