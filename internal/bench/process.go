package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/table"
)

// usage is what one process cost.
type usage struct {
	// Wall is the elapsed time, and CPU is the user and system time.
	Wall, CPU time.Duration
	// Simulator is the part of CPU that the simulated GPUs took.
	Simulator time.Duration
	// Memory is the peak resident size in bytes.
	Memory int64
	stdout string
	stderr string
}

// own returns the CPU time without the simulator's, which is what rocspm would cost on a host with real GPUs.
func (u usage) own() time.Duration { return u.CPU - u.Simulator }

// command is a process to measure.
type command struct {
	// cores is the number of cores that the process may use, or 0 for all.
	cores int
	env   []string
	// args begins with the program.
	args []string
	// output is removed before each run, outside the measured time.
	output string
}

// rocspm returns a command of the product, on two cores. The word after -o is its output.
func (b *bench) rocspm(args ...string) command {
	c := command{cores: 2, args: append([]string{b.binary}, args...)}
	if i := slices.Index(args, "-o"); i >= 0 {
		c.output = args[i+1]
	}
	return c
}

// best runs a command several times, and returns the least of each time and the most memory.
func (b *bench) best(c command) (usage, error) {
	all, err := b.bestOfEach(c)
	return all[0], err
}

// bestOfEach is like best, for commands that are to be compared. It runs them in turn, so that a slow period of
// the machine affects them all.
func (b *bench) bestOfEach(commands ...command) ([]usage, error) {
	best := make([]usage, len(commands))
	for run := range b.runs {
		for i, c := range commands {
			u, err := b.once(c)
			if err != nil {
				return best, err
			}
			if run > 0 {
				u.Wall = min(u.Wall, best[i].Wall)
				if best[i].own() < u.own() {
					u.CPU, u.Simulator = best[i].CPU, best[i].Simulator
				}
				u.Memory = max(u.Memory, best[i].Memory)
			}
			best[i] = u
		}
	}
	return best, nil
}

// once runs a command and measures it. A child's peak memory starts at its parent's, so the command is started
// by a fresh copy of this program, which is small.
func (b *bench) once(c command) (usage, error) {
	if err := removeOutput(c.output); err != nil {
		return usage{}, err
	}
	report, sender, err := os.Pipe()
	if err != nil {
		return usage{}, err
	}
	defer report.Close()
	var stdout, stderr bytes.Buffer
	args := append([]string{measureCommand, strconv.Itoa(c.cores)}, c.args...)
	cmd := exec.CommandContext(b.ctx, "/proc/self/exe", args...)
	costs := filepath.Join(b.home, "costs")
	defer os.Remove(costs)
	cmd.Env = slices.Concat(os.Environ(), []string{"ROCSPM_CACHE_DIR=" + b.home, sim.CostVariable + "=" + costs}, c.env)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.ExtraFiles = []*os.File{sender}
	if err := errors.Join(cmd.Run(), sender.Close()); err != nil {
		return usage{}, fmt.Errorf("%.80q: %w\n%s", c.args, err, stderr.Bytes())
	}
	u := usage{stdout: stdout.String(), stderr: stderr.String()}
	err = json.NewDecoder(report).Decode(&u)
	u.Simulator = sumOfLines(costs)
	return u, err
}

// sumOfLines adds up a file of nanoseconds, which need not exist.
func sumOfLines(path string) (total time.Duration) {
	lines, _ := os.ReadFile(path)
	for line := range strings.FieldsSeq(string(lines)) {
		ns, _ := strconv.ParseInt(line, 10, 64)
		total += time.Duration(ns)
	}
	return total
}

// removeOutput removes an output, and the tables of kernels and ranges that may lie beside it.
func removeOutput(path string) (err error) {
	if path == "" {
		return nil
	}
	for _, kind := range table.EventKinds {
		err = errors.Join(err, os.RemoveAll(write.EventsPath(path, kind)))
	}
	return errors.Join(err, os.RemoveAll(path))
}

// measureCommand is the first argument of the copy of this program that runs a command.
const measureCommand = "-measure"

// measure runs a command on the given number of cores, and writes its usage as JSON to descriptor 3.
func measure(cores string, args []string) (status int) {
	runtime.LockOSThread() // the child inherits this thread's cores
	syscall.CloseOnExec(3)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	err := confine(cores)
	start := time.Now()
	if err == nil {
		err = cmd.Run()
	}
	if err == nil {
		state := cmd.ProcessState
		err = json.NewEncoder(os.NewFile(3, "report")).Encode(usage{
			Wall: time.Since(start), CPU: state.UserTime() + state.SystemTime(),
			Memory: state.SysUsage().(*syscall.Rusage).Maxrss << 10,
		})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// confine limits the calling thread to a number of cores, unless that is 0.
func confine(cores string) error {
	n, err := strconv.Atoi(cores)
	if err != nil || n == 0 {
		return err
	}
	var allowed, chosen unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for cpu := 0; chosen.Count() < min(n, allowed.Count()); cpu++ {
		if allowed.IsSet(cpu) {
			chosen.Set(cpu)
		}
	}
	return unix.SchedSetaffinity(0, &chosen)
}
