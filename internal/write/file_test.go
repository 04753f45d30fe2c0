package write

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

var streamed = []string{".spm", ".parquet", ".arrow", ".csv"}

func TestOutputsThatAreRefused(t *testing.T) {
	h, dir := capturetest.Header(1, 1, 1, 0), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	err := errors.Join(os.WriteFile(in("old.spm"), []byte("old"), 0o600),
		os.Link(in("old.spm"), in("link.csv")), os.Mkdir(in("dir.csv"), 0o700))
	if err != nil {
		t.Fatal(err)
	}
	busy := must(Create(in("busy.csv"), h, Options{}))
	defer busy.Abort()
	for _, c := range []struct {
		path string
		o    Options
		want string
	}{
		{in("old.spm"), Options{}, "--force"},
		{in("link.csv"), Options{Force: true, Inputs: []string{in("old.spm")}}, "also an input"},
		{in("dir.csv"), Options{Force: true}, "folder"},
		{in("busy.csv"), Options{Force: true}, "already being written"},
		{in("no/x.csv"), Options{}, "create the folder"},
		{in("x.txt"), Options{}, ".parquet"},
		{Stdout, Options{}, "standard output"},
	} {
		if _, err := Create(c.path, h, c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want %q", c.path, err, c.want)
		}
	}
	if got := must(os.ReadFile(in("old.spm"))); string(got) != "old" {
		t.Errorf("the old file holds %q", got)
	}
}

func TestAbortAndForce(t *testing.T) {
	h, old := capturetest.Header(1, 1, 1, 0), bytes.Repeat([]byte("old"), 100_000)
	records := capturetest.Records(h, 1, 10)
	for _, extension := range streamed {
		path := filepath.Join(t.TempDir(), "x"+extension)
		must(Create(path, h, Options{})).Abort()
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an aborted %s was left: %v", extension, err)
		}
		if err := os.WriteFile(path, old, 0o600); err != nil {
			t.Fatal(err)
		}
		must(Create(path, h, Options{Force: true})).Abort()
		if !bytes.Equal(must(os.ReadFile(path)), old) {
			t.Errorf("an aborted run changed the old %s", extension)
		}
		sink := must(Create(path, h, Options{Force: true}))
		err := errors.Join(sink.Write(records...), sink.Close())
		fresh := save(t, "x"+extension, h, Options{}, records)
		if err != nil || !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(fresh))) {
			t.Errorf("a replaced %s differs from a new one: %v", extension, err)
		}
	}
}

func TestFIFOs(t *testing.T) {
	h := capturetest.Header(1, 2, 4, 1)
	records := capturetest.Records(h, 2, 9000)
	fifo := filepath.Join(t.TempDir(), "fifo.spm")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	written := make(chan error)
	go func() {
		sink := must(Create(fifo, h, Options{Raw: true}))
		written <- errors.Join(sink.Write(records...), sink.Close())
	}()
	got, err := convert(t, fifo, "x.parquet", Options{})
	if err := errors.Join(err, <-written); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(must(os.ReadFile(got)), must(os.ReadFile(save(t, "x.parquet", h, Options{}, records)))) {
		t.Error("the table differs after a FIFO")
	}
}

func TestFullDeviceStopsEveryStage(t *testing.T) {
	h := capturetest.Header(1, 1, 1, 0)
	samples := capturetest.Records(h, 1, 50_000)[0]
	before := runtime.NumGoroutine()
	for _, extension := range streamed {
		path := filepath.Join(t.TempDir(), "full"+extension)
		if err := os.Symlink("/dev/full", path); err != nil {
			t.Fatal(err)
		}
		sink := must(Create(path, h, Options{Workers: 2}))
		var err error
		for i := 0; err == nil && i < 100; i++ {
			err = sink.Write(samples)
		}
		for _, err := range []error{err, sink.Close()} {
			if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), path) {
				t.Errorf("%s: %v", extension, err)
			}
		}
	}
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("goroutines were left running")
		}
	}
}

func TestDamagedSamplesCostOnlyThemselves(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(1, 1, 1, 0)
	records := capturetest.Records(h, 3, 500)
	input := save(t, "in.spm", h, Options{Raw: true}, records)
	file := must(os.ReadFile(input))
	file[len(file)/2]++
	if err := os.WriteFile(input, file, 0o600); err != nil {
		t.Fatal(err)
	}
	path, err := convert(t, input, "x.parquet", Options{})
	if !errors.Is(err, capture.ErrDamaged) {
		t.Errorf("error: %v", err)
	}
	records[2].(*capture.Samples).Gaps = []capture.Gap{{}}
	want := expected(h, []capture.Record{records[0], records[2]}, [2]string{"TCC_HIT_i0", "uint16"})
	want.Metadata = map[string]any{"complete": false, "truncated": true}
	testenv.ReadBack(t, want, path)
}

func TestNoAllocationPerSample(t *testing.T) {
	h := capturetest.Header(1, 1, 4, 1)
	samples := capturetest.Records(h, 1, 64<<10)[0]
	for _, extension := range streamed {
		path := filepath.Join(t.TempDir(), "null"+extension)
		if err := os.Symlink(os.DevNull, path); err != nil {
			t.Fatal(err)
		}
		sink := must(Create(path, h, Options{Workers: 1}))
		allocations := testing.AllocsPerRun(6, func() { _ = sink.Write(samples) })
		if err := sink.Close(); err != nil || allocations > 500 {
			t.Errorf("%s: %.0f allocations for 65,536 samples: %v", extension, allocations, err)
		}
	}
}
