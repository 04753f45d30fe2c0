package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/write/table"
)

const maxConvertWorkers = 256

func newConvert() *cobra.Command {
	var convert replay.Convert
	c := &cobra.Command{
		Use:   "convert CAPTURE... -o FILE",
		Short: "Turn captures into tables, traces or smaller captures",
		Long: `Turn a capture into a table. By default it has a row for each sample of each XCC (a die
of the GPU), and a column for each hardware instance of a counter, such as an L2 channel.
--detail xcc sums the instances. --detail gpu also sums the XCCs, over bins of time, and
adds a column for each metric.

The extension of the output picks the format: .parquet, .arrow or .csv for a table,
.pftrace or .json for Perfetto, and .html for the report's page. With .spm, it packs a raw
capture or, with --resolution, shrinks one for sharing.
"-o -" writes an Arrow stream to standard output.

Kernels and ranges go beside the output, as in run.kernels.parquet and run.ranges.parquet.
--table writes one of those tables alone, also as a stream.

Several captures, or an output that ends in /, make a Parquet dataset: a folder that is
partitioned as host=NAME/gpu=N. Captures are added to one that exists; --force replaces it.
The pieces of one 'record --rotate' count as one capture.`,
		Example: `  rocspm convert run.spm -o run.parquet
  rocspm convert run.spm -o run.csv --detail gpu --every 1ms --columns '*_bandwidth,l2_hit_rate'
  rocspm convert run.spm -o part.parquet --from 1.5s --to 2s
  rocspm convert run.spm -o small.spm --resolution 10ms
  rocspm convert job/*.spm -o job.parquet --detail gpu
  rocspm convert run.spm -o - | python analyse.py`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeCaptures,
	}
	flags, shape := c.Flags(), &convert.Write.Shape
	flags.StringArrayVarP(&convert.Outputs, "output", "o", nil, "write to this `FILE`; may be repeated")
	finishTable := tableFlags(c, shape)
	var which string
	choiceFlag(c, &which, "table", "what the output lists; the other tables go beside that of samples",
		"samples", string(table.Kernels), string(table.Ranges), string(table.Steps))
	flags.BoolVar(&convert.Write.TimesOnly, "times-only", false,
		"list kernels without metrics and steps without verdicts, which takes no pass over the samples")
	resolutionFlag(c, &convert.Write.Resolution)
	windowFlags(c, &shape.Window)
	flags.StringArrayVar(&shape.Metrics, "metric", nil, "add a metric, as `name=expression`; may be repeated")
	eventFlags(c, &convert.Events)
	stepFlag(c, &convert.Step)
	flags.BoolVar(&convert.Write.Force, "force", false, "replace an existing output")
	flags.IntVar(&convert.Write.Workers, "workers", 0, "use `N` cores (default: all, up to 8)")

	c.RunE = func(c *cobra.Command, inputs []string) error {
		switch {
		case len(convert.Outputs) == 0 || slices.Contains(convert.Outputs, ""):
			return usagef("name the output with -o, as in -o run.parquet")
		case convert.Write.Workers < 0 || convert.Write.Workers > maxConvertWorkers:
			return usagef("--workers must be from 1 to %d", maxConvertWorkers)
		case flags.Changed("to") && shape.Window.To == 0:
			return usagef("--to must be more than zero: it counts from the start of the recording")
		}
		if err := finishTable(); err != nil {
			return err
		}
		if which != "samples" {
			convert.Write.Only = table.EventKind(which)
		}
		convert.Console = replayConsole(c)
		convert.Inputs = inputs
		return asUsage(convert.Run())
	}
	return c
}
