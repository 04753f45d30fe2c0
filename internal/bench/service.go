package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("service", "An exporter that rotates its capture and hands its GPUs over", benchService)
}

// soakKeep is the exporter's --keep.
const soakKeep = 5

// soakFigure is something that the exporter holds.
type soakFigure struct {
	name string
	// series is its name in /metrics, or empty for the pieces on disk.
	series string
	// slack is the growth that is taken for noise.
	slack  float64
	format func(float64) string
}

func inMebibytes(v float64) string { return fmt.Sprintf("%.1f MiB", v/(1<<20)) }
func asCount(v float64) string     { return text.Count(int64(v)) }

var soakFigures = []soakFigure{
	{"resident memory", "process_resident_memory_bytes", 16 << 20, inMebibytes},
	{"Go's heap", "go_memstats_heap_alloc_bytes", 4 << 20, inMebibytes},
	{"descriptors", "process_open_fds", 2, asCount},
	{"goroutines", "go_goroutines", 5, asCount},
	{"pieces on disk", "", 1, asCount},
}

// benchService packs weeks of a service's events into minutes. It fails if the exporter holds more in the last quarter
// of the run than in the second. The first is for warming up.
func benchService(b *bench) error {
	machine := []string{"--simulate", "mi300x-cpx:4", "--sim-workload", "gemm"}
	env := []string{"ROCSPM_SCOPE=" + b.path(""), "ROCSPM_SIM_MACHINE=" + b.path("")}
	log, err := os.Create(b.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	exporter := exec.CommandContext(b.ctx, b.binary, slices.Concat([]string{"record", "--prometheus", "0",
		"--resolution", "10ms", "--rotate", "200ms", "--keep", strconv.Itoa(soakKeep),
		"-o", b.path("day.spm")}, machine)...)
	exporter.Env, exporter.Stderr = append(os.Environ(), env...), log
	if err := exporter.Start(); err != nil {
		return err
	}
	borrower := b.rocspm(slices.Concat([]string{"record", "--duration", "50ms", "--no-summary",
		"-o", b.path("run.spm")}, machine)...)
	borrower.env = env
	length, _ := time.ParseDuration(b.seconds(240))
	quarters, handOvers, err := b.soak(log.Name(), borrower, length)
	_, _ = exporter.Process.Signal(syscall.SIGTERM), exporter.Wait()
	said, _ := os.ReadFile(log.Name())
	pieces := regexp.MustCompile(`wrote ([\d,]+) pieces`).FindSubmatch(said)
	if err != nil || pieces == nil || exporter.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		return fmt.Errorf("%w\n%s", errors.Join(err, fmt.Errorf("the exporter: %v", exporter.ProcessState)), said)
	}
	fmt.Fprintf(b.out, "\nIn %v, %s pieces and %d hand-overs of four GPUs.\n", length, pieces[1], handOvers)
	var rows [][]string
	for i, f := range soakFigures {
		row := []string{f.name}
		for _, quarter := range quarters {
			row = append(row, f.format(quarter[i]))
		}
		if rows = append(rows, row); quarters[3][i] > quarters[1][i]+f.slack {
			err = errors.Join(err, fmt.Errorf("the exporter's %s grew", f.name))
		}
	}
	b.table([]string{"the least in each quarter", "first", "second", "third", "last"}, rows)
	return err
}

// soak runs the borrower again and again, and scrapes the exporter each time that it has its GPUs back. It returns
// the least of each of soakFigures in each quarter, which a leak raises and garbage does not.
func (b *bench) soak(log string, borrower command, length time.Duration) (least [4][]float64, rounds int, _ error) {
	for quarter := range least {
		for began := time.Now(); least[quarter] == nil || time.Since(began) < length/4; rounds++ {
			figures, err := b.awaitSampling(log)
			if err != nil {
				return least, rounds, err
			}
			for i, old := range least[quarter] {
				figures[i] = min(figures[i], old)
			}
			least[quarter] = figures
			if _, err := b.once(borrower); err != nil {
				return least, rounds, err
			}
		}
	}
	return least, rounds, nil
}

// awaitSampling returns soakFigures once the exporter with some log has sampled all its GPUs for half a second.
func (b *bench) awaitSampling(log string) ([]float64, error) {
	serving, absent := regexp.MustCompile(`http://\S+`), regexp.MustCompile(`state="ok"} 0`)
	for deadline, good := time.Now().Add(time.Minute), 0; time.Now().Before(deadline) && b.ctx.Err() == nil; {
		time.Sleep(100 * time.Millisecond)
		said, _ := os.ReadFile(log)
		response, err := http.Get(string(serving.Find(said)))
		if err != nil {
			continue
		}
		scrape, err := io.ReadAll(response.Body)
		if good++; errors.Join(err, response.Body.Close()) != nil || absent.Match(scrape) {
			good = 0
		} else if good == 5 {
			return b.soakFiguresOf(string(scrape))
		}
	}
	return nil, errors.New("the exporter has not taken its GPUs back")
}

func (b *bench) soakFiguresOf(scrape string) (figures []float64, err error) {
	for _, f := range soakFigures {
		pieces, _ := filepath.Glob(b.path("day.*.spm"))
		v := float64(len(pieces))
		if f.series != "" {
			_, rest, _ := strings.Cut(scrape, "\n"+f.series+" ")
			if _, err := fmt.Sscan(rest, &v); err != nil {
				return nil, fmt.Errorf("/metrics has no %s", f.series)
			}
		} else if len(pieces) > soakKeep+1 { // A listing may see the oldest go and the next come.
			return nil, fmt.Errorf("there are %d pieces", len(pieces))
		}
		figures = append(figures, v)
	}
	return figures, nil
}
