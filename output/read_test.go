package output_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/output"
)

const samples = 1000

// save writes a capture of one XCC and one kernel that outlasts it, and returns the sum of its counter.
func save(t *testing.T) (path string, hits float64) {
	path = filepath.Join(t.TempDir(), "run.spm")
	h := capturetest.Header(1, 1, 1, 0)
	s := capturetest.NewSeries(h, 0, 0).Next(samples, nil)
	for row := range samples {
		capturetest.Set(s, row, &h.Streams[0].Columns[0], uint32(row))
		hits += float64(row)
	}
	trace := &capture.Trace{Kernels: []capture.Kernel{{Name: "_Z4gemmv", BeginNs: h.StartNs, EndNs: h.StartNs + 1e9}}}
	file := must(write.Create(path, h, write.Options{}))
	check(file.Write(s, trace, &capture.End{Ns: h.StartNs + 1e9, Complete: true}))
	check(file.Close())
	return path, hits
}

// eachKind runs a test on a file, and on a FIFO that gives the same bytes once.
func eachKind(t *testing.T, test func(t *testing.T, path string, hits float64)) {
	path, hits := save(t)
	t.Run("file", func(t *testing.T) { test(t, path, hits) })
	t.Run("fifo", func(t *testing.T) {
		fifo := path + ".fifo"
		check(syscall.Mkfifo(fifo, 0o600))
		go func() { check(os.WriteFile(fifo, must(os.ReadFile(path)), 0o600)) }()
		test(t, fifo, hits)
	})
}

func TestRead(t *testing.T) {
	eachKind(t, func(t *testing.T, path string, _ float64) {
		var rows int64
		var about string
		check(output.Read(path, func(record arrow.Record) error {
			rows += record.NumRows()
			about, _ = record.Schema().Metadata().GetValue("rocspm")
			return nil
		}))
		if rows != samples || !strings.Contains(about, `"complete":true`) {
			t.Errorf("%d rows of %s", rows, about)
		}
	})
}

func TestReadBins(t *testing.T) {
	eachKind(t, func(t *testing.T, path string, want float64) {
		var rows, hits int64
		check(output.ReadBins(path, time.Millisecond, func(record arrow.Record) error {
			rows += record.NumRows()
			column := record.Column(record.Schema().FieldIndices("TCC_HIT")[0])
			for _, value := range column.(*array.Int64).Int64Values() {
				hits += value
			}
			return nil
		}))
		if rows != 4 || float64(hits) != want { // a sample takes 3.9 us
			t.Errorf("%d hits in %d bins, want %g in 4", hits, rows, want)
		}
	})
}

func TestReadBinsStopsAtTheFirstError(t *testing.T) {
	path, _ := save(t)
	stop, visits := errors.New("stop"), 0
	visit := func(arrow.Record) error {
		visits++
		return stop
	}
	if err := output.ReadBins(path, time.Microsecond, visit); !errors.Is(err, stop) || visits != 1 {
		t.Errorf("%d visits: %v", visits, err)
	}
	if err := output.ReadBins(path, 0, visit); err == nil || visits != 1 {
		t.Errorf("bins without a width: %v", err)
	}
}

func TestReadKernels(t *testing.T) {
	eachKind(t, func(t *testing.T, path string, hits float64) {
		all := must(output.ReadKernels(path))
		if len(all) != 1 || all[0].Name != "gemm()" || all[0].P50 != time.Second ||
			math.Round(all[0].Counters["TCC_HIT"]) != hits {
			t.Errorf("%+v", all)
		}
	})
}
