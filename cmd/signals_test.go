package cmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/testenv"
)

// stalledCommand is a command line that waits for something that never comes. It runs in a folder that has
// the capture in.spm, an earlier output old.csv, and the FIFOs fifo.spm and fifo.csv, which nobody opens.
type stalledCommand struct {
	args string
	// full is the descriptor, 1 or 2, that leads to a full pipe. Standard input is always a pipe that stays open.
	full int
	// fed says that standard input brings the first half of the capture.
	fed bool
	// opens says that the command stalls while it opens a FIFO.
	opens bool
}

func TestSignalEndsEveryCommand(t *testing.T) {
	t.Parallel()
	const simulated = " --simulate mi300x-cpx"
	commands := map[string]stalledCommand{
		"convert to a full pipe":     {args: "convert in.spm -o - -o new.parquet -o old.csv --force", full: 1},
		"convert to a FIFO":          {args: "convert in.spm -o new.parquet -o fifo.csv", opens: true},
		"convert from a FIFO":        {args: "convert fifo.spm -o new.parquet", opens: true},
		"convert from stalled stdin": {args: "convert /dev/stdin -o new.parquet -o old.csv --force", fed: true},
		"trace from a FIFO":          {args: "convert in.spm -o new.parquet --kernel-trace fifo.csv", opens: true},
		"error to a full pipe":       {args: "convert absent.spm -o new.parquet", full: 2},
		"report to a full pipe":      {args: "report in.spm", full: 1},
		"report from stalled stdin":  {args: "report /dev/stdin", fed: true},
		"view to a full pipe":        {args: "view in.spm --no-browser", full: 1},
		"view with full stderr":      {args: "view in.spm --no-browser", full: 2},
		"top to a full pipe":         {args: "top" + simulated, full: 1},
		"doctor to a full pipe":      {args: "doctor" + simulated, full: 1},
		"self-test to a FIFO":        {args: "doctor --self-test -o fifo.csv" + simulated, opens: true},
		"latency to a full pipe":     {args: "latency --iterations 1" + simulated, full: 1},
		"list-counters":              {args: "list-counters --gpu mi300x", full: 1},
		"devices":                    {args: "devices" + simulated, full: 1},
		"packets":                    {args: "packets --gpu mi300x -e SQ_WAVES", full: 1},
	}
	capture := madeUpCapture(t, 50)
	var cases sync.WaitGroup // they idle through the grace period, so they run together however few cores there are
	for name, c := range commands {
		signals := []syscall.Signal{syscall.SIGTERM}
		if strings.HasPrefix(name, "convert to") {
			signals = append(signals, syscall.SIGINT, syscall.SIGHUP)
		}
		for _, sig := range signals {
			cases.Go(func() {
				t.Run(name+" "+unix.SignalName(sig), func(t *testing.T) { c.check(t, capture, nil, sig) })
			})
		}
	}
	// The kernel does not let a signal's default action end the first process of a container.
	for _, name := range []string{"convert to a full pipe", "convert to a FIFO", "list-counters"} {
		cases.Go(func() {
			t.Run(name+" as PID 1", func(t *testing.T) {
				commands[name].check(t, capture, testenv.AsPID1(t), syscall.SIGTERM)
			})
		})
	}
	cases.Wait()
}

// check signals the command once it has stalled. It must exit with 128 + n, and leave its folder as it was.
func (c stalledCommand) check(t *testing.T, capture []byte, wrapper []string, sig syscall.Signal) {
	input, _ := saveCapture(t, capture)
	dir := filepath.Dir(input)
	if err := errors.Join(os.WriteFile(dir+"/old.csv", []byte("old"), 0o600),
		unix.Mkfifo(dir+"/fifo.spm", 0o600), unix.Mkfifo(dir+"/fifo.csv", 0o600)); err != nil {
		t.Fatal(err)
	}
	before, _ := filepath.Glob(dir + "/*")

	args := slices.Concat(wrapper, []string{testenv.Binary(t)}, strings.Fields(c.args))
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "ROCSPM_SCOPE="+dir)
	switch c.full {
	case 1:
		cmd.Stdout = fullPipe(t)
	case 2:
		cmd.Stderr = fullPipe(t)
	}
	stdin, err := cmd.StdinPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	pid := cmd.Process.Pid
	if wrapper != nil {
		eventually(t, "the wrapper's child", func() bool {
			children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", cmd.Process.Pid))
			pid, _ = strconv.Atoi(strings.TrimSpace(string(children)))
			return pid != 0
		})
	}
	switch {
	case c.fed: // this is more than a pipe holds, so the write ends only when the command has read most of it
		if _, err := stdin.Write(capture[:len(capture)/2]); err != nil {
			t.Fatal(err)
		}
	case c.opens:
		eventually(t, "the open", func() bool { // which of the two is named depends on how the kernel was compiled
			return blockedIn(pid, "wchan", "wait_for_partner") || blockedIn(pid, "wchan", "fifo_open")
		})
	default:
		write := fmt.Sprintf("%d %#x ", unix.SYS_WRITE, c.full)
		eventually(t, "the write", func() bool { return blockedIn(pid, "syscall", write) })
	}
	wantEndBy(t, cmd, pid, sig)
	after, _ := filepath.Glob(dir + "/*")
	if old, _ := os.ReadFile(dir + "/old.csv"); !slices.Equal(after, before) || string(old) != "old" {
		t.Errorf("the folder holds %q, and old.csv has %d bytes", after, len(old))
	}
}

func TestSignalEndsTheWaitForASuspendedRecorder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), testenv.Binary(t), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "ROCSPM_SCOPE="+dir)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() })
		return cmd
	}
	recorder := start(strings.Fields("record --simulate mi300x-cpx -e TCC_HIT --interval 60000 -o run.spm")...)
	pid := strconv.Itoa(recorder.Process.Pid)
	eventually(t, "the recorder", func() bool { return start("ctl", "status", "--pid", pid).Wait() == nil })
	_ = recorder.Process.Signal(syscall.SIGSTOP)
	for _, args := range [][]string{{"ctl", "stop", "--pid", pid}, {"top", "--pid", pid}} {
		cmd := start(args...)
		eventually(t, "the connection", func() bool {
			links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", cmd.Process.Pid))
			return slices.ContainsFunc(links, func(link string) bool {
				target, _ := os.Readlink(link)
				return strings.HasPrefix(target, "socket:")
			})
		})
		wantEndBy(t, cmd, cmd.Process.Pid, syscall.SIGTERM)
	}
}

// wantEndBy sends one signal to a process, and fails unless the command then exits with 128 + n.
func wantEndBy(t *testing.T, cmd *exec.Cmd, pid int, sig syscall.Signal) {
	t.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 128+int(sig) {
		t.Errorf("%q: %v, want exit status %d", cmd.Args[1:], cmd.ProcessState, 128+int(sig))
	}
}

// fullPipe returns the writing end of a pipe that has no room, and whose reader never reads.
func fullPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil {
		_, err = w.Write(make([]byte, size))
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// blockedIn reports whether one of the files /proc/PID/task/*/NAME begins with a prefix.
func blockedIn(pid int, name, prefix string) bool {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", pid, name))
	return slices.ContainsFunc(paths, func(path string) bool {
		data, _ := os.ReadFile(path)
		return strings.HasPrefix(string(data), prefix)
	})
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
