package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/table"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// oddHeader is valid, but has what no recorder writes: counters that repeat, are named like other
// columns or have mixed widths, streams without columns, and GPUs without streams.
func oddHeader(r *rand.Rand) *capture.Header {
	h := capturetest.Header(3, 1+r.IntN(2), 0, 0)
	h.Streams, h.WallOffsetNs = nil, r.Int64N(2)
	for range r.IntN(5) {
		s := capture.Stream{GPU: r.IntN(2), Interval: pick(r, 0, 32, 8192, 1<<20), SegmentSize: 64}
		for i := range r.IntN(6) {
			counter := pick(r, "TCC_HIT", "TCC_HIT", "TCC_MISS", "SQ_CYCLES", "SQ_WAVES")
			if r.IntN(20) == 0 {
				counter = pick(r, "", "time_ns", "L2_HIT_RATE", "shader_clock", "name")
			}
			s.Columns = append(s.Columns, capture.Column{
				Name: fmt.Sprint(counter, "_i", i), Counter: counter, Offset: 8 + 2*i,
				Bits: pick(r, 16, 32), Partial: r.IntN(8) == 0,
			})
		}
		h.Streams = append(h.Streams, s)
	}
	return h
}

// oddRecords returns a recording with some wild timestamps, and its total of TCC_HIT.
func oddRecords(r *rand.Rand, h *capture.Header) (records []capture.Record, hits uint64) {
	records = capturetest.Records(h, 2, 1+r.IntN(40))
	for _, record := range records {
		s, ok := record.(*capture.Samples)
		for row := 0; ok && row < s.Count; row++ {
			if r.IntN(50) == 0 {
				s.Data[row*64+3+r.IntN(5)] ^= 0x55
			}
			if r.IntN(20) == 0 {
				s.Gaps = append(s.Gaps,
					capture.Gap{Sample: row, Missing: 1, StartTicks: capturetest.Ticks(s, row) - r.Uint64N(9)})
			}
			for _, c := range h.Streams[s.Stream].Columns {
				if c.Counter == "TCC_HIT" {
					hits += uint64(capturetest.Value(s, row, &c))
				}
			}
		}
	}
	return records, hits
}

// totalHits reads an Arrow stream of either layout.
func totalHits(t *testing.T, stream *bytes.Buffer) (hits uint64) {
	reader, err := ipc.NewReader(stream)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Release()
	for reader.Next() {
		record := reader.Record()
		for i, column := range record.Columns() {
			field := record.Schema().Field(i)
			if !field.Nullable && column.NullN() > 0 {
				t.Errorf("%s has nulls", field.Name)
			}
			for row := range column.Len() {
				name := field.Name
				if name == "value" {
					name = record.Column(record.Schema().FieldIndices("name")[0]).ValueStr(row)
				}
				if !strings.HasPrefix(name, "TCC_HIT") || column.IsNull(row) {
					continue
				}
				switch values := column.(type) {
				case *array.Uint16:
					hits += uint64(values.Value(row))
				case *array.Uint32:
					hits += uint64(values.Value(row))
				case *array.Int64:
					hits += uint64(values.Value(row))
				case *array.Float64:
					hits += uint64(values.Value(row))
				}
			}
		}
	}
	return hits
}

func FuzzAnyShapeConservesTotals(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		h := oddHeader(r)
		records, want := oddRecords(r, h)
		o := table.Options{
			Detail: bins.Detail(r.IntN(3)), Every: pick(r, 0, 0, 70*time.Microsecond, time.Hour), Long: r.IntN(3) == 0,
		}
		o.Columns = pick(r, nil, nil, []string{"*"}, []string{"TCC_*"})
		var err error
		if r.IntN(3) == 0 {
			o.Dataset, err = table.NewDataset(o, oddHeader(r), h)
		}
		var stream bytes.Buffer
		var sink *write.File
		if err == nil {
			sink, err = write.Create(write.Stdout, h, write.Options{Shape: o, Stdout: &stream})
		}
		if _, refused := errors.AsType[usage.Error](err); refused {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(sink.Write(records...), sink.Close()); err != nil {
			t.Fatal(err)
		}
		if got := totalHits(t, &stream); got != want {
			t.Errorf("with %+v TCC_HIT adds up to %d, not %d", o, got, want)
		}
	})
}
