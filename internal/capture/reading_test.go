package capture_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	. "github.com/rocspm/rocspm/internal/capture"
)

// withReadings is everyKind with the records of sensors and users.
func withReadings() (*Header, []Record) {
	h, records := everyKind()
	h.PodName = "trainer-0"
	h.Devices[1].Board = Board{Sensors: 0b1000_1011, Partitions: 8, PowerCap: 750}
	nan := math.NaN()
	return h, slices.Insert(records, 2, []Record{
		&Reading{1, 1 << 50, 1<<50 + 50e6, [Sensors]float64{712.5, 83, nan, 0.54, nan, nan, nan, 1 << 37}},
		&Reading{1, 1<<50 + 50e6, 1<<50 + 99e6, [Sensors]float64{231, nan, nan, 0, nan, nan, nan, nan}},
		&Users{1, 1 << 50, []Process{{41, "python", "ann", "77", "0f3c", false}, {PID: 9, Other: true}}},
	}...)
}

// The file stands for users' captures, and must never be rewritten.
func TestACaptureWithReadingsOpens(t *testing.T) {
	h, records := withReadings()
	path := filepath.Join("testdata", "v1-readings.spm")
	written, _ := encode(t, h, false, records...)
	if _, err := os.Stat(path); *add && err != nil {
		_ = os.WriteFile(path, written, 0o644) // reading it back tells of a failure
	}
	kept, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range [][]byte{kept, written} {
		header, got, err := readAll(file, asFile)
		if err != io.EOF || !reflect.DeepEqual(header, h) || !slices.Equal(got, spellOriginals(h, records)) {
			t.Errorf("%v\n%+v\n%q", err, header, got)
		}
	}
}

func TestImpossibleReadingsAreRefused(t *testing.T) {
	h, _ := withReadings()
	for _, r := range []Record{
		&Reading{GPU: 7, EndNs: 1}, &Reading{BeginNs: 5, EndNs: 5}, &Reading{EndNs: math.MaxInt64},
		&Reading{EndNs: 1, Values: [Sensors]float64{-1}}, &Reading{EndNs: 1, Values: [Sensors]float64{math.Inf(1)}},
		&Users{GPU: 7},
	} {
		if h.Check(r) == nil {
			t.Errorf("%+v passes", r)
		}
	}
}

func TestJoiningAndSplittingKeepEachReadingOnce(t *testing.T) {
	h, records := withReadings()
	file, _ := encode(t, h, false, records...)
	open := func() Source {
		r, err := NewReader(bytes.NewReader(file), "x.spm")
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	split, err := NewSplit(t.Context(), Join(open(), open()))
	if err != nil {
		t.Fatal(err)
	}
	defer split.Close()
	for position, want := range [][]string{nil, {fmt.Sprint(records[2]), fmt.Sprint(records[3])}} {
		var got []string
		_, err := Copy(t.Context(), Visitor(func(record Record) error {
			if _, is := record.(*Reading); is {
				got = append(got, fmt.Sprint(record))
			}
			return nil
		}), split.GPU(position), nil)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("GPU %d: %v, %q", position, err, got)
		}
	}
}

// The names of a dataset's files are made from this text, as the first release printed it.
func TestADevicesIdentityLeavesOutItsBoard(t *testing.T) {
	d := Device{1, "mi300x", "gfx942", "0000:05:00.0", "GPU-1", 2, 8, 4, 304, 2.1e9, 5.3e12, 1e8, Board{PowerCap: 750}}
	if got := fmt.Sprint([]Device{d}); got != "[{1 mi300x gfx942 0000:05:00.0 GPU-1 2 8 4 304 2.1e+09 5.3e+12 1e+08}]" {
		t.Error(got)
	}
}
