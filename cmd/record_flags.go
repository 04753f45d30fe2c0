package cmd

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/plan"
	"github.com/rocspm/rocspm/internal/driver/record"
	"github.com/rocspm/rocspm/internal/write"
)

// recordFlags is record's command line. Most flags go straight into the first three fields.
type recordFlags struct {
	config  record.Config
	request plan.Request
	machine host.Options

	sqBits, jobFile, intervalUnit string
	outputs                       []string
	directory                     string
	periods, triggers             []string
	periodUnit, ranks             string
	bufferSize                    sizeValue
	finishTable                   func(outputs ...string) error
	dryRun                        bool
}

func (f *recordFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.SortFlags = false
	f.registerCounters(c, flags)
	f.registerOutputs(flags)
	f.finishTable = tableFlags(c, &f.config.Export.Shape)
	f.registerControl(c, flags)
	machineFlags(c, &f.machine)
	flags.StringVar(&f.ranks, "ranks", "", "under Slurm, MPI or torchrun, record only in these `ranks`, such as 0,4-7")
	flags.BoolVar(&f.config.NoTrace, "no-trace", false, "do not load rocspm's library into the command: no kernels or markers")
	flags.BoolVar(&f.config.NoSummary, "no-summary", false, "do not work out what the GPUs were doing, which saves CPU time at high rates")
	flags.Var(&f.bufferSize, "buffer-size", "of each of a GPU's three buffers (default 5MiB for each XCC)")
	f.registerRocprof(flags)
}

func (f *recordFlags) registerCounters(c *cobra.Command, flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.request.Events, "events", "e", nil, "counters and metrics by `name`, between commas or spaces; see list-counters")
	flags.StringArrayVar(&f.request.Presets, "preset", nil, "`name` of a set that fits: overview (the default), memory, compute, cache or occupancy")
	flags.StringArrayVar(&f.request.Metrics, "metric", nil, "a metric of your own, as `name=expression`; its counters are recorded")
	flags.StringVarP(&f.jobFile, "input", "i", "", "rocprofv3's txt, YAML or JSON `file` of counters")
	flags.StringVar(&f.request.Interval, "interval", "", "shader `cycles` between samples, or a time such as 10us (default: one at which nothing saturates)")
	choiceFlag(c, &f.sqBits, "sq-bits", "width of SQ counters", "32", "16")
	flags.BoolVar(&f.request.Multiplex, "multiplex", false, "let groups of counters take turns when they do not fit at once")
	f.config.Turn = 20 * time.Millisecond
	flags.Var((*timeValue)(&f.config.Turn), "multiplex-period", "how long a group's turn is")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan, the slots used and the data rate, and record nothing")
	_ = c.RegisterFlagCompletionFunc("events", completeCounters) // the flag exists
	complete(c, "preset", "overview", "memory", "compute", "cache", "occupancy")
}

func (f *recordFlags) registerOutputs(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.outputs, "output", "o", nil,
		"`file` to write ("+strings.Join(write.Extensions(), " ")+"); may repeat, and hold %hostname%, %rank%, %job%, %pid%")
	flags.StringVarP(&f.directory, "output-directory", "d", "", "`folder` for the outputs, created if need be")
	flags.BoolVar(&f.config.Export.Force, "force", false, "replace files that exist")
	flags.BoolVar(&f.config.Export.Raw, "raw", false, "keep the driver's bytes untouched in the capture")
	flags.Var((*sizeValue)(&f.config.MaxSize), "max-size", "stop sampling before any output grows past this")
}

func (f *recordFlags) registerControl(c *cobra.Command, flags *pflag.FlagSet) {
	flags.Var((*timeValue)(&f.config.Schedule.Delay), "delay", "wait this long before sampling")
	flags.Var((*timeValue)(&f.config.Schedule.Duration), "duration", "stop sampling after this long; a command runs on")
	flags.StringArrayVarP(&f.periods, "collection-period", "P", nil, "sample in periods of `DELAY:DURATION:REPEAT`; a repeat of 0 is for ever")
	units := slices.DeleteFunc(slices.Sorted(maps.Keys(record.Units)), func(unit string) bool { return unit == "sec" })
	choiceFlag(c, &f.periodUnit, "collection-period-unit", "`unit` of bare numbers in periods: "+strings.Join(units, ", ")+" or sec", append([]string{"sec"}, units...)...)
	flags.BoolVar(&f.config.Paused, "paused", false, "start paused, until roctxProfilerResume, SIGUSR1 or 'rocspm ctl resume'")
	flags.BoolVar(&f.config.PassSignals, "pass-signals", false,
		"give SIGUSR1 and SIGUSR2 to the command, instead of pausing or taking a snapshot")
	flags.Var((*timeValue)(&f.config.Ring), "ring", "keep only the last so much in memory; write it on a snapshot, a trigger or at exit")
	flags.Var((*sizeValue)(&f.config.RingSize), "ring-size", "the most memory for --ring (default 320MiB for each GPU)")
	flags.StringArrayVar(&f.triggers, "trigger", nil, "with --ring, take a snapshot when a `condition` such as 'gpu_busy<10%' comes to hold")
	f.config.TriggerWindow = time.Millisecond
	flags.Var((*timeValue)(&f.config.TriggerWindow), "trigger-window", "over which a trigger's metric is averaged")
}

// check refuses flags that make no sense together, and completes the configuration from them.
func (f *recordFlags) check(c *cobra.Command) (err error) {
	config := &f.config
	config.SPM.BufferSize, config.Metrics = int(f.bufferSize), f.request.Metrics
	f.request.SQBits, _ = strconv.Atoi(f.sqBits) // a choice of numbers
	if config.Schedule.Periods, err = record.ParsePeriods(f.periods, record.Units[f.periodUnit]); err != nil {
		return usagef("%w", err)
	}
	for name, value := range map[string]time.Duration{"duration": config.Schedule.Duration, "ring": config.Ring, "multiplex-period": config.Turn} {
		if c.Flags().Changed(name) && value < time.Millisecond {
			return usagef("--%s must be at least 1ms", name)
		}
	}
	for _, s := range f.triggers {
		condition, err := record.ParseCondition(s)
		if err != nil {
			return usagef("%w", err)
		}
		config.Triggers = append(config.Triggers, condition)
	}
	switch {
	case config.PassSignals && len(config.Command) == 0:
		return usagef("--pass-signals needs a command to pass them to, as in -- ./app")
	case config.Ring == 0 && (config.RingSize != 0 || len(f.triggers) > 0):
		return usagef("--ring-size and --trigger need --ring, as in --ring 10s")
	case config.TriggerWindow < 10*time.Microsecond:
		return usagef("--trigger-window must be at least 10us")
	case config.Ring > 0 && (config.MaxSize > 0 || config.Export.Raw):
		return usagef("--ring keeps packed samples in memory, so it takes neither --raw nor --max-size: limit it with --ring-size")
	case config.RingSize != 0 && config.RingSize < record.MinRingSize:
		return usagef("--ring-size must be at least 16MiB")
	case config.MaxSize != 0 && config.MaxSize < record.MinMaxSize:
		return usagef("--max-size must be at least %s, to leave room for samples", text.Bytes(record.MinMaxSize))
	}
	return nil
}
