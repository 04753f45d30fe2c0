package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/ctl"
)

func init() {
	register("flight", "A flight recording of ten minutes, with `--ring 10s` and a snapshot at each reading",
		benchFlight)
}

func benchFlight(b *bench) error {
	if !slices.Contains(flag.Args(), "flight") {
		fmt.Fprintln(b.out, "\nThis case takes ten minutes, and runs only when it is named.")
		return nil
	}
	args := []string{"record", "--simulate", model, "--ring", "10s", "-o", b.path("ring.spm")}
	return b.followRecorder(args, []float64{1, 2, 5, 10}, "snapshot", func(pid int) (string, error) {
		snapshot, err := control(pid, host.Snapshot)
		if err != nil {
			return "", err
		}
		held, err := readTotals(snapshot.Files[0], "spm")
		return text.Duration(held.LastNs - held.FirstNs), errors.Join(err, os.Remove(snapshot.Files[0]))
	})
}

// followRecorder starts a recorder, and prints its memory use after each of the given numbers of minutes. more
// computes one further column, which has the given title.
func (b *bench) followRecorder(args []string, minutes []float64, title string, more func(int) (string, error)) error {
	recorder := exec.CommandContext(b.ctx, b.binary, args...)
	if err := recorder.Start(); err != nil {
		return err
	}
	pid, start := recorder.Process.Pid, time.Now()
	var rows [][]string
	var err error
	for i := 0; err == nil && i < len(minutes); i++ {
		select {
		case <-time.After(time.Until(start.Add(time.Duration(minutes[i] * b.scale * float64(time.Minute))))):
		case <-b.ctx.Done():
		}
		row, readErr := readRecorder(pid)
		last, moreErr := more(pid)
		err = errors.Join(readErr, moreErr)
		rows = append(rows, slices.Concat([]string{b.seconds(60 * minutes[i])}, row, []string{last}))
	}
	_, stopped := control(pid, host.Stop)
	if err := errors.Join(err, stopped, recorder.Wait()); err != nil {
		return err
	}
	b.table([]string{"after", "resident memory", "goroutines", "descriptors", "samples", "lost", title}, rows)
	return nil
}

func control(pid int, command string) (host.Reply, error) {
	replies, err := ctl.SendAll([]int{pid}, command)
	if err != nil {
		return host.Reply{}, err
	}
	return replies[0].Reply, nil
}

func readRecorder(pid int) ([]string, error) {
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	descriptors, descriptorsErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	now, nowErr := control(pid, host.Status)
	if err := errors.Join(statusErr, descriptorsErr, nowErr); err != nil {
		return nil, err
	}
	var kibibytes int64
	_, resident, _ := strings.Cut(string(status), "VmRSS:")
	if _, err := fmt.Sscan(resident, &kibibytes); err != nil {
		return nil, err
	}
	return []string{
		mebibytes(kibibytes << 10), strconv.Itoa(now.Goroutines), strconv.Itoa(len(descriptors)),
		text.Count(now.Samples), text.Count(now.LostSamples),
	}, nil
}
