package write

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/write/table"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// save writes records straight to a new file, as record does.
func save(t *testing.T, name string, h *capture.Header, o Options, records []capture.Record) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	sink := must(Create(path, h, o))
	for some := range slices.Chunk(records, 8) {
		if err := sink.Write(some...); err != nil {
			t.Fatal(err)
		}
	}
	if err := sink.Close(); err != nil {
		t.Fatal(err)
	}
	if size := must(os.Stat(path)).Size(); sink.Size() != size {
		t.Errorf("Size is %d, and the file has %d bytes", sink.Size(), size)
	}
	return path
}

// convert copies a capture to a new file.
func convert(t *testing.T, input, name string, o Options) (string, error) {
	src := must(ingest.Open(input))
	defer src.Close()
	path := filepath.Join(t.TempDir(), name)
	sink := must(Create(path, src.Header(), o))
	_, err := capture.Copy(context.Background(), sink, src, nil)
	return path, errors.Join(err, sink.Close())
}

// expected works the table out from the raw bytes, for columns given as name and type.
func expected(h *capture.Header, records []capture.Record, counters ...[2]string) testenv.Table {
	want := testenv.Table{Order: []string{"gpu", "xcc"}}
	fixed := [][2]string{
		{"gpu", "int32"}, {"xcc", "int32"}, {"time_ns", "int64"}, {"gpu_ticks", "uint64"}, {"flags", "uint8"},
	}
	for _, c := range append(fixed, counters...) {
		want.Columns = append(want.Columns, testenv.Column{Name: c[0], Type: c[1]})
	}
	for _, record := range records {
		s, ok := record.(*capture.Samples)
		for row := 0; ok && row < s.Count; row++ {
			stream, ticks := &h.Streams[s.Stream], capturetest.Ticks(s, row)
			cells := map[string]any{
				"gpu": stream.GPU, "xcc": s.XCC, "time_ns": capturetest.Ns(ticks), "gpu_ticks": ticks, "flags": 0,
			}
			if slices.ContainsFunc(s.Gaps, func(g capture.Gap) bool { return g.Sample == row }) {
				cells["flags"] = 1
			}
			for _, c := range stream.Columns {
				cells[c.Name] = capturetest.Value(s, row, &c)
			}
			for i := range want.Columns {
				want.Columns[i].Values = append(want.Columns[i].Values, cells[want.Columns[i].Name])
			}
		}
	}
	return want
}

func TestEveryRouteGivesTheSameTable(t *testing.T) {
	t.Parallel()
	// The second GPU lacks a column, has one more, and has only 16 bits of another.
	h, other := capturetest.Header(2, 2, 2, 1), capturetest.Header(1, 1, 1, 2).Streams[0]
	other.GPU, other.Columns[1].Bits, other.Columns[1].Wraps = 1, 16, true
	h.Streams[1] = other
	records := capturetest.Records(h, 2, 4500)
	s := records[5].(*capture.Samples)
	s.Gaps = []capture.Gap{{Sample: 4200, Missing: 9, StartTicks: capturetest.Ticks(s, 4200) - 1}}
	want := expected(h, records,
		[2]string{"TCC_HIT_i0", "uint16"}, [2]string{"TCC_HIT_i1", "uint16"},
		[2]string{"SQ_WAVES_se0", "uint32"}, [2]string{"SQ_WAVES_se1", "uint32"})
	want.Metadata = map[string]any{
		"simulated": true, "complete": true, "samples": 36_000, "lost_samples": 9, "host": "node",
		"interval": 8192, "events": []string{"TCC_HIT", "SQ_WAVES"},
	}

	raw, packed := save(t, "raw.spm", h, Options{Raw: true}, records), save(t, "packed.spm", h, Options{}, records)
	var paths []string
	for _, name := range []string{"t.parquet", "t.arrow", "t.csv", "t.spm"} {
		direct := save(t, name, h, Options{}, records)
		for _, input := range []string{raw, packed} {
			if !bytes.Equal(must(os.ReadFile(must(convert(t, input, name, Options{})))), must(os.ReadFile(direct))) {
				t.Errorf("%s from %s differs from the one written directly", name, filepath.Base(input))
			}
		}
		paths = append(paths, direct)
	}

	stream := must(os.Create(filepath.Join(t.TempDir(), "t.arrows")))
	defer stream.Close()
	sink := must(Create(Stdout, h, Options{Stdout: stream, Whole: must(ingest.Summarize(packed))}))
	if err := errors.Join(sink.Write(records...), sink.Close()); err != nil {
		t.Fatal(err)
	}
	testenv.ReadBack(t, want, append(paths[:3], stream.Name())...)
}

func TestTableWithoutSamples(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(1, 1, 1, 0)
	want := expected(h, nil, [2]string{"TCC_HIT_i0", "uint16"})
	want.Metadata = map[string]any{"complete": false, "samples": 0}
	testenv.ReadBack(t, want, save(t, "t.parquet", h, Options{}, nil), save(t, "t.arrow", h, Options{}, nil))
}

func TestOutputDoesNotDependOnWorkers(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(1, 3, 1, 1)
	records := capturetest.Records(h, 10, 30_000) // several groups for each XCC
	input := save(t, "in.spm", h, Options{Raw: true}, records)
	for _, name := range []string{"t.parquet", "t.arrow", "t.spm"} {
		want := must(os.ReadFile(must(convert(t, input, name, Options{Workers: 1}))))
		for _, path := range []string{
			must(convert(t, input, name, Options{Workers: 5})), save(t, name, h, Options{Workers: 3}, records),
		} {
			if !bytes.Equal(must(os.ReadFile(path)), want) {
				t.Errorf("%s differs with more workers", name)
			}
		}
	}
}

func TestWideTablesShareGroupsAmongXCCs(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(2, 2, 260, 0)
	records := capturetest.Records(h, 2, 40)
	var counters [][2]string
	for _, c := range h.Streams[0].Columns {
		counters = append(counters, [2]string{c.Name, "uint16"})
	}
	path := save(t, "t.parquet", h, Options{}, records)
	testenv.ReadBack(t, expected(h, records, counters...), path)
	reader := must(file.OpenParquetFile(path, false))
	defer reader.Close()
	if groups := reader.NumRowGroups(); groups != 2 {
		t.Errorf("%d row groups for 2 GPUs", groups)
	}
}

func TestInt64KeepsEveryCount(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(1, 2, 1, 1)
	records := capturetest.Records(h, 2, 3000)
	want := expected(h, records, [2]string{"TCC_HIT_i0", "int64"}, [2]string{"SQ_WAVES_se0", "int64"})
	o := Options{Shape: table.Options{Int64: true}}
	testenv.ReadBack(t, want, save(t, "t.parquet", h, o, records), save(t, "t.arrow", h, o, records))
}
