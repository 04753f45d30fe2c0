package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

func init() {
	register("reduced", "Eight GPUs with `--resolution 10ms` and `--prometheus`, scraped every second", benchReduced)
	register("reduced-size", "A reduced capture of eight GPUs that run short kernels", benchReducedSize)
	register("soak", "The recording of case `reduced`, for twenty minutes", benchSoak)
	register("stall", "A recording of 4 s, whose output takes nothing for 3 s", benchStall)
}

// watchNode returns the arguments of a recorder that is left running, and scrapes it until stop is called.
func (b *bench) watchNode() (args []string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	address, done := listener.Addr().String(), make(chan struct{})
	go func() {
		defer crash.Guard()
		for tick := time.Tick(time.Second); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			if response, err := http.Get("http://" + address + "/metrics"); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}
		}
	}()
	return []string{
		"record", "--simulate", model + ":8", "--resolution", "10ms", "--prometheus", address, "-o", b.path("node.spm"),
	}, func() { close(done) }, listener.Close()
}

func benchReduced(b *bench) error {
	args, stop, err := b.watchNode()
	if err != nil {
		return err
	}
	defer stop()
	u, err := b.best(b.rocspm(append(args, "--duration", b.seconds(30))...))
	if err != nil {
		return err
	}
	s, err := ingest.Summarize(b.path("node.spm"))
	if err != nil {
		return err
	}
	seconds := float64(s.LastNs-s.FirstNs) / 1e9
	titles := []string{"driver data", "lost", "summed", "recorder's cores", "simulator's", "memory", "an hour"}
	b.table(titles, [][]string{{
		text.SI(float64(s.RawBytes)/seconds, "B/s"), text.Count(s.LostSamples), text.Count(s.SummedSamples),
		text.Number(u.own().Seconds() / seconds), text.Number(u.Simulator.Seconds() / seconds), mebibytes(u.Memory),
		hourly(b.path("node.spm"), s),
	}})
	return nil
}

func hourly(path string, s *capture.Summary) string {
	return text.SI(float64(fileSize(path))*float64(time.Hour)/float64(s.LastNs-s.FirstNs), "B")
}

// benchReducedSize gives a live output a full capture and a made-up application, as a recorder would.
// The first and the last Results come whatever their size, so a shorter recording overstates an hour.
func benchReducedSize(b *bench) error {
	full, small := filepath.Join(b.disk, "full.spm"), b.path("small.spm")
	defer os.Remove(full)
	_, err := b.once(b.rocspm("record", "--simulate", model+":8", "--sim-workload", "decode", "--no-summary",
		"--duration", b.seconds(20), "-o", full))
	if err == nil {
		_, err = b.once(b.rocspm("convert", full, "--resolution", "10ms", "-o", small))
	}
	if err != nil {
		return err
	}
	whole, err := ingest.Summarize(full)
	if err != nil {
		return err
	}
	var reports [2]*report.Report
	for i, path := range []string{full, small} {
		c, err := analysis.ReadAll(path, func() (capture.Source, error) { return ingest.Open(path) })
		if err != nil {
			return err
		}
		reports[i] = report.New(c)
	}
	if !maps.Equal(reports[0].Counters, reports[1].Counters) {
		return fmt.Errorf("the totals %v have become %v", reports[0].Counters, reports[1].Counters)
	}
	u, err := b.best(b.rocspm("report", small, "--format", "json"))
	if err == nil {
		err = checkCalls(u.stdout, whole.Kernels)
	}
	b.table([]string{"dispatches", "totals", "an hour, full", "reduced", "`report`, CPU"}, [][]string{{
		text.Count(whole.Kernels), "equal", hourly(full, whole), hourly(small, whole), text.Duration(int64(u.CPU)),
	}})
	return err
}

func benchSoak(b *bench) error {
	if !slices.Contains(flag.Args(), "soak") {
		fmt.Fprintln(b.out, "\nThis case takes twenty minutes, and runs only when it is named.")
		return nil
	}
	args, stop, err := b.watchNode()
	if err != nil {
		return err
	}
	defer stop()
	return b.followRecorder(args, []float64{1, 2, 5, 10, 15, 20}, "file", func(int) (string, error) {
		return text.Bytes(fileSize(b.path("node.spm"))), nil
	})
}

func benchStall(b *bench) error {
	pipe, saved := b.path("stalled.spm"), b.path("saved.spm")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		return err
	}
	var rows [][]string
	for _, gpus := range []string{"1", "8"} {
		copied := make(chan error, 1)
		go func() {
			defer crash.Guard()
			copied <- copyLate(saved, pipe, 3*time.Second)
		}()
		c := b.rocspm("record", "--simulate", model+":"+gpus, "--duration", "4s", "--no-summary", "-o", pipe)
		c.output = "" // which is not to be removed
		u, err := b.once(c)
		if err != nil {
			return err
		}
		copyErr := <-copied
		s, err := ingest.Summarize(saved)
		if err = errors.Join(copyErr, err); err != nil {
			return err
		}
		rows = append(rows, []string{
			gpus, text.Count(s.LostSamples), text.Percent(float64(s.SummedSamples) / float64(s.Samples)),
			mebibytes(u.Memory),
		})
	}
	b.table([]string{"GPUs", "lost", "summed", "memory"}, rows)
	return nil
}

// copyLate opens a pipe, and reads it only after a pause.
func copyLate(to, pipe string, pause time.Duration) error {
	in, err := os.Open(pipe)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	time.Sleep(pause)
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
