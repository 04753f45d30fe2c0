package cmd

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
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

  pause     stop sampling; paused time is not loss
  resume    sample again
  snapshot  write what --ring holds to numbered files, and go on
  stop      end the recording and close its files; the application runs on
  status    list the recorders`,
		Example:   "  rocspm ctl snapshot\n  rocspm ctl stop --pid 4242",
		ValidArgs: []string{host.Pause, host.Resume, host.Snapshot, host.Stop, host.Status},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) error {
			if len(pids) == 0 {
				var err error
				if pids, err = chooseRecorders(args[0], all); err != nil {
					return err
				}
			}
			replies, err := sendAll(pids, args[0])
			return errors.Join(printReplies(c.OutOrStdout(), replies, format), err)
		},
	}
	c.Flags().IntSliceVar(&pids, "pid", nil, "process `id` of the recorder, when you have several")
	c.Flags().BoolVar(&all, "all", false, "give the command to all your recorders")
	choiceFlag(c, &format, "format", "what to print", "table", "json")
	c.MarkFlagsMutuallyExclusive("pid", "all")
	return c
}

func chooseRecorders(command string, all bool) ([]int, error) {
	pids, err := host.Recorders()
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot list the recorders: %w; name one with --pid", err)
	case len(pids) == 0:
		return nil, errors.New("you have no 'rocspm record' running on this host")
	case len(pids) > 1 && !all && command != host.Status:
		return nil, usagef("you have %d recorders running, with pids %v: choose with --pid, or use --all", len(pids), pids)
	}
	return pids, nil
}

// sendAll gives the command to all at once, so that their snapshots cover the same moment.
func sendAll(pids []int, command string) ([]host.Reply, error) {
	replies, errs := make([]host.Reply, len(pids)), make([]error, len(pids))
	var wg sync.WaitGroup
	for i, pid := range pids {
		wg.Go(func() {
			defer crash.Guard()
			replies[i], errs[i] = host.SendControl(pid, command)
		})
	}
	wg.Wait()
	good := []host.Reply{}
	for i, reply := range replies {
		if errs[i] == nil {
			good = append(good, reply)
		}
	}
	return good, errors.Join(errs...)
}

func printReplies(w io.Writer, replies []host.Reply, format string) error {
	if format == "json" {
		return printJSON(w, replies)
	}
	var rows [][]string
	for _, r := range replies {
		rows = append(rows, []string{
			strconv.Itoa(r.PID), r.State, strings.Trim(fmt.Sprint(r.GPUs), "[]"), text.Count(r.Samples), text.Count(r.LostSamples), text.Command(r.Files),
		})
	}
	if len(rows) == 0 {
		return nil
	}
	return term.Table(w, []string{"PID", "STATE", "GPUS", "SAMPLES", "LOST", "FILES"}, rows, 0, 3, 4)
}
