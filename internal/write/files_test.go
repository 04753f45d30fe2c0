package write

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/table"
)

func TestAllFilesAreWrittenOrNone(t *testing.T) {
	h := capturetest.Header(1, 2, 2, 0)
	records := capturetest.Records(h, 2, 100)
	for name, c := range map[string]struct {
		device string
		cause  error
	}{
		"a full disk":     {"/dev/full", nil},
		"an interruption": {os.DevNull, errors.New("interrupted")},
		"damage":          {os.DevNull, capture.ErrDamaged},
	} {
		dir := t.TempDir()
		old, fresh := filepath.Join(dir, "old.parquet"), filepath.Join(dir, "new.html")
		device := filepath.Join(dir, "device.csv")
		if err := errors.Join(os.WriteFile(old, []byte("old"), 0o600), os.Symlink(c.device, device)); err != nil {
			t.Fatal(err)
		}
		files := must(CreateAll([]string{old, fresh, device}, h, Options{Force: true}))
		_ = files.Write(records...)
		err := files.Finish(context.Background(), c.cause)
		if err == nil || !strings.Contains(err.Error(), "No file was written") {
			t.Errorf("%s: %v", name, err)
		}
		if names := must(os.ReadDir(dir)); len(names) != 2 || string(must(os.ReadFile(old))) != "old" {
			t.Errorf("%s left %v, or changed the old file", name, names)
		}
	}
}

func TestABrokenPipeLeavesTheOthersWhole(t *testing.T) {
	h := capturetest.Header(1, 1, 2, 0)
	records := capturetest.Records(h, 8, 50_000)
	reader, pipe, err := os.Pipe()
	if err = errors.Join(err, reader.Close()); err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	path := filepath.Join(t.TempDir(), "t.parquet")
	files := must(CreateAll([]string{Stdout, path}, h, Options{Stdout: pipe}))
	for _, record := range records {
		if err := files.Write(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := files.Close(); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("error: %v", err)
	}
	if !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(save(t, "t.parquet", h, Options{}, records)))) {
		t.Error("the table is not whole")
	}
}

var shapes = map[string]table.Options{
	"lossless":  {},
	"int64":     {Int64: true},
	"long":      {Long: true},
	"xcc":       {Detail: bins.XCC},
	"gpu":       {Detail: bins.GPU, Every: 10 * time.Microsecond},
	"fine bins": {Every: time.Microsecond, Long: true},
}

func TestRoomKeepsEveryTableWithinTheLimit(t *testing.T) {
	const limit = 500_000
	h := capturetest.Header(1, 2, 6, 2)
	for name, shape := range shapes {
		for _, extension := range streamed[1:] {
			path := filepath.Join(t.TempDir(), "t"+extension)
			files := must(CreateAll([]string{path}, h, Options{Live: true, Shape: shape}))
			xccs := []*capturetest.Series{capturetest.NewSeries(h, 0, 0), capturetest.NewSeries(h, 0, 1)}
			for room := files.Room(limit, 0, 0); room >= 2 && files.Size() <= limit; room = files.Room(limit, 0, 0) {
				n := int(min(room/2, 2000))
				_ = files.Write(xccs[0].Next(n, nil), xccs[1].Next(n, nil)) // Close repeats its error
			}
			err := files.Close()
			if size := must(os.Stat(path)).Size(); err != nil || size > limit || size < limit/10 {
				t.Errorf("%s%s has %d bytes: %v", name, extension, size, err)
			}
		}
	}
}

func TestFlushDeliversFinishedRows(t *testing.T) {
	h := capturetest.Header(1, 2, 2, 0)
	records := capturetest.Records(h, 1, 100)
	var stream bytes.Buffer
	files := must(CreateAll([]string{Stdout}, h, Options{Live: true, Stdout: &stream}))
	defer files.Close()
	if err := errors.Join(files.Write(records...), files.Flush()); err != nil {
		t.Fatal(err)
	}
	rows := int64(0)
	for reader := must(ipc.NewReader(&stream)); reader.Next(); {
		rows += reader.Record().NumRows()
	}
	if rows != 200 {
		t.Errorf("the stream has %d rows of 200", rows)
	}

	path := filepath.Join(t.TempDir(), "bins.csv")
	binned := must(CreateAll([]string{path}, h, Options{Live: true, Shape: shapes["gpu"]}))
	defer binned.Close()
	if err := errors.Join(binned.Write(records...), binned.Flush()); err != nil {
		t.Fatal(err)
	}
	// 100 samples of 3.9 us fill 38 bins of 10 us, and begin another.
	if lines := bytes.Count(must(os.ReadFile(path)), []byte("\n")); lines < 1+38 {
		t.Errorf("the file has %d lines", lines)
	}
}

func TestDamageAtTheEndOfAGroupMarksTheNextRow(t *testing.T) {
	t.Parallel()
	const rows, perGroup = 4096, 32 // records
	h := capturetest.Header(1, 1, 1, 0)
	records := capturetest.Records(h, perGroup+1, rows)
	input := save(t, "in.spm", h, Options{Raw: true}, records)
	file := must(os.ReadFile(input))
	file[len(file)-rows*h.Streams[0].SegmentSize*3/2]++
	if err := os.WriteFile(input, file, 0o600); err != nil {
		t.Fatal(err)
	}
	path, _ := convert(t, input, "x.arrow", Options{})
	reader := must(ipc.NewFileReader(bytes.NewReader(must(os.ReadFile(path)))))
	last := must(reader.Record(1))
	if got := fmt.Sprint(last.NumRows(), " ", last.Column(4).ValueStr(0)); got != "4096 1" {
		t.Errorf("rows and first flags of the second group: %s", got)
	}
}
