// Package ctl is the client's side of 'rocspm ctl': it finds this user's recorders, gives them a command,
// and prints their answers.
package ctl

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write/top"
)

// ChooseRecorders returns the pids of those that a command is for, when the user has named none.
func ChooseRecorders(command string, all bool) ([]int, error) {
	pids, err := host.Recorders()
	if len(pids) > 1 && !all && command != host.Status {
		pids = withoutViewers(pids)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot list the recorders: %w; name one with --pid", err)
	case len(pids) == 0:
		return nil, errors.New("you have no 'rocspm record' running on this host")
	case len(pids) > 1 && !all && command != host.Status:
		return nil, usage.Errorf("you have %d recorders running, with pids %v: choose with --pid, or use --all",
			len(pids), pids)
	}
	return pids, nil
}

// withoutViewers leaves out each top that samples by itself, unless there is nothing else.
func withoutViewers(pids []int) []int {
	replies, _ := SendAll(pids, host.Status) // one that does not answer stays
	others := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool {
		return slices.ContainsFunc(replies, func(r Reply) bool { return r.PID == pid && r.Viewer })
	})
	if len(others) == 0 {
		return pids
	}
	return others
}

// Reply is a recorder's answer.
type Reply struct {
	host.Reply
	// Live is in the answer to status, if the recorder works out metrics.
	Live *live.Snapshot `json:"live,omitempty"`
}

// Replies is what recorders have answered.
type Replies []Reply

// SendAll gives the command to all at once, so that their snapshots cover the same moment.
func SendAll(pids []int, command string) (Replies, error) {
	replies, errs := make([]Reply, len(pids)), make([]error, len(pids))
	var wg sync.WaitGroup
	for i, pid := range pids {
		wg.Go(func() {
			defer crash.Guard()
			errs[i] = host.SendControl(pid, command, &replies[i])
			if errs[i] == nil && replies[i].Error != "" {
				errs[i] = errors.New(replies[i].Error)
			}
		})
	}
	wg.Wait()
	good := Replies{}
	for i, reply := range replies {
		if errs[i] == nil {
			good = append(good, reply)
		}
	}
	return good, errors.Join(errs...)
}

// Frame returns what the recorders have told of their GPUs, for a display. source says where that comes from.
func (replies Replies) Frame(source string) *top.Frame {
	frame := top.NewFrame(source)
	for _, r := range replies {
		if r.Live != nil {
			frame.Add(r.Live)
		}
	}
	return frame
}

// Print writes a table of the recorders, and one of their GPUs if they have told of those.
func (replies Replies) Print(w io.Writer) error {
	var rows [][]string
	for _, r := range replies {
		rows = append(rows, []string{
			strconv.Itoa(r.PID), r.State, strings.Trim(fmt.Sprint(r.GPUs), "[]"),
			text.Count(r.Samples), text.Count(r.LostSamples), text.Command(r.Files),
		})
	}
	if len(rows) == 0 {
		return nil
	}
	err := term.Table(w, []string{"PID", "STATE", "GPUS", "SAMPLES", "LOST", "FILES"}, rows, 0, 3, 4)
	frame := replies.Frame("over the last second")
	if err != nil || len(frame.GPUs) == 0 {
		return err
	}
	_, err = fmt.Fprintf(w, "\n%s\n", strings.Join(append(frame.Heading(), frame.Table()...), "\n"))
	return err
}
