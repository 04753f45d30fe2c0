// Bench measures rocspm as whole processes, beside its peers, and prints Markdown tables.
//
//	go run ./internal/bench [-dir FOLDER] [-disk FOLDER] [-python PROGRAM] [-scale X] [-runs N] [CASE...]
//
// Each case is a file of this package that calls register in its init function. A case generates its inputs
// with the simulator, runs the rocspm binary on a fixed number of cores, and keeps the best of several runs.
// The peers are other programs that do the same job, such as pyarrow, Polars and DuckDB (see peers.py). They
// are measured in the same run, so that the ratios depend little on the machine.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// benchCase is one named measurement.
type benchCase struct {
	name, title string
	run         func(*bench) error
}

var cases []benchCase

// register adds a case. Its files belong under bench.path, which is emptied after it.
func register(name, title string, run func(*bench) error) {
	cases = append(cases, benchCase{name, title, run})
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == measureCommand {
		os.Exit(measure(os.Args[2], os.Args[3:]))
	}
	b := &bench{out: os.Stdout}
	flag.StringVar(&b.dir, "dir", "/dev/shm", "`folder` for up to 8 GB of files, best on tmpfs")
	flag.StringVar(&b.disk, "disk", os.TempDir(), "`folder` on a disk, for up to 10 GB of files")
	python := cmp.Or(os.Getenv("ROCSPM_TEST_PYTHON"), "python3")
	flag.StringVar(&b.python, "python", python, "`program` that has pyarrow, Polars and DuckDB")
	flag.Float64Var(&b.scale, "scale", 1, "multiply sizes and durations by `X`")
	flag.IntVar(&b.runs, "runs", 3, "take the best of `N` runs")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./internal/bench [flags] [CASE...]\n\nCases:")
		for _, c := range cases {
			fmt.Fprintf(os.Stderr, "  %-10s %s\n", c.name, c.title)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.runCases(flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) runCases(names []string) error {
	if !(b.scale > 0) || b.runs < 1 {
		return errors.New("-scale and -runs must be positive")
	}
	for _, name := range names {
		if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == name }) {
			return fmt.Errorf("no case %q: -help lists them", name)
		}
	}
	cleanUp, err := b.prepare()
	defer cleanUp()
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "%s, %d cores, %s, scale %g, best of %d runs. All data is simulated.\n",
		cpuModel(), runtime.NumCPU(), runtime.Version(), b.scale, b.runs)
	var failures error
	for _, c := range cases {
		if len(names) > 0 && !slices.Contains(names, c.name) || b.ctx.Err() != nil {
			continue
		}
		fmt.Fprintf(b.out, "\n### %s\n", c.title)
		start := time.Now()
		if err := errors.Join(os.Mkdir(b.path(""), 0o700), c.run(b), os.RemoveAll(b.path(""))); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", c.name, err))
		}
		fmt.Fprintf(os.Stderr, "(%s took %.0f s)\n", c.name, time.Since(start).Seconds())
	}
	return failures
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // the architecture will do without it
	for line := range strings.Lines(string(info)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return runtime.GOARCH
}
