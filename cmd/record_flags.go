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
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/collect/plan"
	"github.com/rocspm/rocspm/internal/driver/record"
	"github.com/rocspm/rocspm/internal/driver/record/flight"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/prom"
)

// recordFlags is record's command line. Most flags go straight into the setup.
type recordFlags struct {
	record.Setup
	sqBits, intervalUnit string
	triggers             []string
	bufferSize           sizeValue
	finishTable          func() error
}

func (f *recordFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	f.registerCounters(c, flags)
	f.registerOutputs(flags)
	resolutionFlag(c, &f.Export.Resolution)
	f.finishTable = tableFlags(c, &f.Export.Shape)
	f.registerControl(c, flags)
	machineFlags(c, &f.Machine)
	flags.StringVar(&f.Ranks, "ranks", "", "under Slurm, MPI or torchrun, record only in these `ranks`, such as 0,4-7")
	flags.BoolVar(&f.NoTrace, "no-trace", false,
		"load no library into the command: there are no kernels or ranges, and counting needs CAP_PERFMON")
	flags.BoolVar(&f.NoKernels, "no-kernels", false,
		"do not time kernels, and so save the GPU about 2 us on each; counting and ranges stay on")
	flags.BoolVar(&f.NoSummary, "no-summary", false,
		"work out no summary, and no figures for top; this saves CPU time at high rates")
	flags.Var(&f.bufferSize, "buffer-size",
		"size of each of a GPU's three buffers; larger ones lose fewer samples "+
			"(default 5MiB for each die, or XCC, and less with over 24 of them)")
	f.registerRocprof(flags)
}

func (f *recordFlags) registerCounters(c *cobra.Command, flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.Request.Events, "events", "e", nil,
		"counters and metrics by `name`, between commas or spaces; see list-counters")
	presets := metrics.PresetNames()
	flags.StringArrayVar(&f.Request.Presets, "preset", nil,
		"`name` of a set of metrics to record: "+presets[0]+" (the default), "+strings.Join(presets[1:], ", "))
	flags.StringArrayVar(&f.Request.Metrics, "metric", nil,
		"a metric of your own, as `name=expression`; its counters are recorded")
	flags.StringVarP(&f.JobFile, "input", "i", "", "rocprofv3's txt, YAML or JSON `file` of counters")
	flags.StringVar(&f.Request.Interval, "interval", "",
		"shader `cycles` between samples, or a time such as 10us (default: one at which nothing saturates)")
	choiceFlag(c, &f.sqBits, "sq-bits", "bits in each SQ_* counter; with 16, they can wrap unnoticed", "32", "16")
	flags.BoolVar(&f.Request.Multiplex, "multiplex", false,
		"let groups of counters take turns when they do not fit at once")
	f.Turn = 20 * time.Millisecond
	flags.Var((*timeValue)(&f.Turn), "multiplex-period", "how long each group's turn lasts under --multiplex")
	flags.BoolVar(&f.DryRun, "dry-run", false, "print the counters, the data rate and the size, and record nothing")
	_ = c.RegisterFlagCompletionFunc("events", completeCounters) // the flag exists
	complete(c, "preset", presets...)
}

func (f *recordFlags) registerOutputs(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.Templates, "output", "o", nil,
		"`file` to write ("+strings.Join(write.Extensions(), " ")+"); may repeat, and hold %hostname%, %rank%, "+
			"%job%, %pid%")
	flags.StringVarP(&f.Directory, "output-directory", "d", "", "`folder` for the outputs, created if need be")
	flags.BoolVar(&f.Export.Force, "force", false, "replace files that exist")
	flags.BoolVar(&f.Export.Raw, "raw", false, "keep the driver's bytes in the capture, instead of packing them")
	flags.StringVar(&f.Prometheus, "prometheus", "",
		"serve /metrics at this `address`: a port on the loopback, or HOST:PORT; without -o, write no file")
	flags.Var((*sizeValue)(&f.MaxSize), "max-size",
		"stop sampling before a capture or a table of samples grows past this; with --rotate, begin the next piece")
	flags.Var((*timeValue)(&f.Rotate), "rotate",
		"write the capture in numbered pieces of this length, such as day.000001.spm; a restart numbers on")
	flags.IntVar(&f.Keep, "keep", 0, "with --rotate, remove the oldest pieces to keep only this `number` (default all)")
}

func (f *recordFlags) registerControl(c *cobra.Command, flags *pflag.FlagSet) {
	flags.Var((*timeValue)(&f.Schedule.Delay), "delay", "wait this long before sampling")
	flags.Var((*timeValue)(&f.Schedule.Duration), "duration", "stop sampling after this long; the command runs on")
	flags.StringArrayVarP(&f.Periods, "collection-period", "P", nil,
		"sample in periods of `DELAY:DURATION:REPEAT`; a repeat of 0 is for ever")
	units := slices.DeleteFunc(slices.Sorted(maps.Keys(record.Units)), func(unit string) bool { return unit == "sec" })
	choiceFlag(c, &f.PeriodUnit, "collection-period-unit",
		"`unit` of bare numbers in periods: "+strings.Join(units, ", ")+" or sec",
		append([]string{"sec"}, units...)...)
	flags.BoolVar(&f.Paused, "paused", false, "start paused, until roctxProfilerResume or 'rocspm ctl resume'")
	flags.BoolVar(&f.PassSignals, "pass-signals", true,
		"give SIGUSR1 and SIGUSR2 to the command; with =false, they steer the recording, as without a command")
	flags.Var((*timeValue)(&f.Ring), "ring",
		"keep only this much of the latest samples, in memory; "+
			"write them on 'rocspm ctl snapshot', on a trigger and at exit")
	flags.Var((*sizeValue)(&f.RingSize), "ring-size", "the most memory for --ring (default 320MiB for each GPU)")
	flags.StringArrayVar(&f.triggers, "trigger", nil,
		"with --ring, take a snapshot when a `condition` such as 'gpu_busy<10%' comes to hold")
	f.TriggerWindow = time.Millisecond
	flags.Var((*timeValue)(&f.TriggerWindow), "trigger-window", "average a trigger's metric over this long")
}

// check refuses flags that make no sense together, and completes the configuration from them.
func (f *recordFlags) check(c *cobra.Command) error {
	changed := c.Flags().Changed
	f.SPM.BufferSize = int(f.bufferSize)
	f.Request.SQBits, _ = strconv.Atoi(f.sqBits) // a choice of numbers
	f.WantsTable = slices.ContainsFunc([]string{"detail", "every", "columns", "layout", "int64"}, changed)
	if !changed("collection-period-unit") {
		f.PeriodUnit = ""
	}
	if err := plan.CheckIntervalUnit(f.intervalUnit); err != nil {
		return usagef("%w", err)
	}
	times := map[string]time.Duration{"duration": f.Schedule.Duration, "ring": f.Ring, "multiplex-period": f.Turn}
	for name, value := range times {
		if changed(name) && value < time.Millisecond {
			return usagef("--%s must be at least 1ms", name)
		}
	}
	for _, s := range f.triggers {
		condition, err := live.ParseCondition(s)
		if err != nil {
			return usagef("%w", err)
		}
		f.Triggers = append(f.Triggers, condition)
	}
	if changed("prometheus") {
		var err error
		if f.Prometheus, err = prom.ParseAddress(f.Prometheus); err != nil {
			return usagef("--prometheus: %w", err)
		}
	}
	switch {
	case changed("pass-signals") && f.PassSignals && len(f.Command) == 0:
		return usagef("--pass-signals needs a command to pass them to, as in -- ./app")
	case changed("rotate") && f.Rotate < record.MinRotate:
		return usagef("--rotate must be at least %v", record.MinRotate)
	case changed("keep") && f.Rotate == 0:
		return usagef("--keep needs --rotate, as in --rotate 1h --keep 24")
	case changed("keep") && f.Keep < 1:
		return usagef("--keep must be at least 1; leave it out to keep every piece")
	case f.Rotate > 0 && f.Ring > 0:
		return usagef("--rotate keeps a recording on disk, and --ring only its end in memory: give one of them")
	case f.Rotate > 0 && f.Rotate < f.Export.Resolution:
		return usagef("--rotate must be at least as long as --resolution")
	case f.Ring == 0 && (f.RingSize != 0 || len(f.triggers) > 0):
		return usagef("--ring-size and --trigger need --ring, as in --ring 10s")
	case f.TriggerWindow < 10*time.Microsecond:
		return usagef("--trigger-window must be at least 10us")
	case f.Ring > 0 && (f.MaxSize > 0 && f.Export.Resolution == 0 || f.Export.Raw):
		return usagef("--ring keeps packed samples in memory, so it takes neither --raw nor --max-size: " +
			"limit it with --ring-size")
	case f.RingSize != 0 && f.RingSize < flight.MinSize:
		return usagef("--ring-size must be at least 16MiB")
	case f.MaxSize != 0 && f.MaxSize < record.MinMaxSize:
		return usagef("--max-size must be at least %s, to leave room for samples", text.Bytes(record.MinMaxSize))
	}
	return f.finishTable()
}
