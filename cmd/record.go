package cmd

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/app"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/cluster"
	"github.com/rocspm/rocspm/internal/machine"
	"github.com/rocspm/rocspm/internal/recorder"
)

type recordFlags struct {
	machine          machine.Options
	events, outputs  []string
	interval, sqBits string
	bufferSize       sizeValue
	config           recorder.Config
}

func newRecord() *cobra.Command {
	var f recordFlags
	c := &cobra.Command{
		Use:   "record [flags] [-- COMMAND ...]",
		Short: "Sample the GPU's counters while a command runs",
		RunE:  f.run,
	}
	flags := c.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&f.events, "events", "e", nil, "`counters`, between commas or spaces; NAME[i] is one instance")
	flags.StringVar(&f.interval, "interval", "8192", "shader `cycles` between samples, or a time such as 10us")
	choiceFlag(c, &f.sqBits, "sq-bits", "width of SQ counters", "32", "16")
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "`file` to write: .spm, .parquet, .arrow or .csv; may be repeated")
	flags.BoolVar(&f.config.Export.Force, "force", false, "replace files that exist")
	flags.BoolVar(&f.config.Export.Raw, "raw", false, "keep the driver's bytes untouched in the capture")
	flags.Var((*timeValue)(&f.config.Schedule.Duration), "duration", "stop sampling after this long; the command runs on")
	flags.Var(&f.bufferSize, "buffer-size", "of each of a GPU's three buffers (default 5MiB for each XCC)")
	machineFlags(c, &f.machine)
	return c
}

func (f *recordFlags) run(c *cobra.Command, command []string) error {
	config := f.config
	config.CommandLine, config.Command = os.Args, command
	config.Stdin, config.Stdout, config.Stderr = c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr()
	config.SPM.BufferSize = int(f.bufferSize)
	gpus, skipped, err := f.machine.Select()
	if err != nil {
		return err
	}
	for _, why := range skipped {
		config.Notes = append(config.Notes, capture.Note{GPU: -1, Code: "gpu_skipped", Text: "not recording " + why.Error()})
	}
	config.GPUs, config.Layouts = gpus, map[int][]*aqlprofile.Layout{}
	for _, gpu := range gpus {
		layout, err := f.plan(gpu.Product)
		if err == nil {
			err = config.SPM.Check(layout)
		}
		if err != nil {
			return err
		}
		config.Layouts[gpu.Index] = []*aqlprofile.Layout{layout}
	}
	if config.Outputs = f.outputs; len(f.outputs) == 0 {
		names := cluster.Names{Launch: time.Now()}
		name, err := names.Expand(names.Default())
		if err != nil {
			return err
		}
		config.Outputs = []string{name}
	}
	return recordStatus(recorder.Run(config))
}

func (f *recordFlags) plan(product counters.Product) (*aqlprofile.Layout, error) {
	named, err := product.Events(f.events...)
	if err != nil {
		return nil, err
	}
	var events []counters.Event
	for _, e := range named {
		if !slices.Contains(events, e) {
			events = append(events, e)
		}
	}
	var o aqlprofile.Options
	if o.Interval, err = aqlprofile.ParseInterval(f.interval, product); err != nil {
		return nil, err
	}
	if o.SQBits, err = strconv.Atoi(f.sqBits); err != nil {
		return nil, err
	}
	return aqlprofile.Plan(product, events, o)
}

// recordStatus passes on the application's status as it is, even one that is also a usage error's.
func recordStatus(status int, err error) error {
	var launch *app.LaunchError
	switch {
	case errors.As(err, &launch):
		return &exitError{launch.Status, err}
	case errors.Is(err, recorder.ErrReported):
		return &exitError{status: statusRecordFailed}
	case err == nil && status != 0:
		return &exitError{status: status}
	}
	return err
}
