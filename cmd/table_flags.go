package cmd

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/table"
)

// tableFlags adds the flags that say what a table holds. The function that it returns completes o
// once they are parsed.
func tableFlags(c *cobra.Command, o *table.Options) (finish func() error) {
	var detail, layout string
	flags := c.Flags()
	choiceFlag(c, &detail, "detail",
		"give counts for each hardware instance, each die (XCC) or each GPU; gpu adds the metrics", table.Details...)
	flags.Var((*timeValue)(&o.Every), "every", "sum samples over bins this long (default with --detail gpu: "+
		text.Duration(int64(table.DefaultEvery))+")")
	flags.StringArrayVar(&o.Columns, "columns", nil,
		"keep only these `names` of columns, counters or metrics, between commas; * is a wildcard")
	choiceFlag(c, &layout, "layout", "a column for each counter, or a row for each value", "wide", "long")
	flags.BoolVar(&o.Int64, "int64", true,
		"write counts as int64; --int64=false gives 16 and 32 bits, whose sums can wrap in a reader")
	return func() error {
		o.Detail = bins.Detail(slices.Index(table.Details, detail))
		o.Long = layout == "long"
		o.Warn = func(warning string) { term.Notes{W: c.ErrOrStderr()}.Tell(true, warning) }
		if flags.Changed("every") && o.Every == 0 {
			return usagef("--every must be more than zero")
		}
		return nil
	}
}

// asUsage gives the status of a usage error to options that do not suit a recording.
func asUsage(err error) error {
	if _, ok := errors.AsType[usage.Error](err); ok {
		return usagef("%w", err)
	}
	return err
}

func resolutionFlag(c *cobra.Command, resolution *time.Duration) {
	c.Flags().Var(resolutionValue{(*timeValue)(resolution)}, "resolution",
		"make a .spm output small: keep only sums over bins this long, and the results for kernels and ranges")
}

// resolutionValue is a time that a reduced capture can have.
type resolutionValue struct{ *timeValue }

func (v resolutionValue) Set(s string) error {
	err := v.timeValue.Set(s)
	if d := time.Duration(*v.timeValue); err == nil && (d < capture.MinResolution || d > capture.MaxResolution) {
		return errors.New("give a time from 10us to 1h, such as 10ms")
	}
	return err
}
