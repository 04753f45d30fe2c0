package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/ctl"
)

func newCtl() *cobra.Command {
	var pids []int
	var all bool
	var format string
	c := &cobra.Command{
		Use:   "ctl pause|resume|snapshot|stop|status",
		Short: "Control a recording that is running",
		Long: `Give a command to one of your recorders on this host, and wait until it has taken
effect. The application is not disturbed.

  pause     stop sampling; paused time does not count as lost
  resume    sample again
  snapshot  write the samples that 'record --ring' holds to numbered files, and go on
  stop      end the recording and close its files; the application runs on
  status    list the recorders, and what their GPUs are doing`,
		Example:   "  rocspm ctl snapshot\n  rocspm ctl stop --pid 4242",
		ValidArgs: []string{host.Pause, host.Resume, host.Snapshot, host.Stop, host.Status},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) error {
			if len(pids) == 0 {
				var err error
				if pids, err = ctl.ChooseRecorders(args[0], all); err != nil {
					return asUsage(err)
				}
			}
			replies, err := ctl.SendAll(pids, args[0])
			return errors.Join(show(c, format, replies), err)
		},
	}
	c.Flags().IntSliceVar(&pids, "pid", nil, "process `id` of the recorder, when you have several")
	c.Flags().BoolVar(&all, "all", false, "give the command to all your recorders")
	choiceFlag(c, &format, "format", "what to print", "table", "json")
	c.MarkFlagsMutuallyExclusive("pid", "all")
	return c
}
