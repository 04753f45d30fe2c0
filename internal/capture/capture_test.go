package capture_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// everyKind is a small recording with every kind of record and awkward values.
func everyKind() (*Header, []Record) {
	h := capturetest.Header(2, 2, 2, 1)
	h.CommandLine = []string{"rocspm", "a \"b\"\n"}
	h.Metrics = []string{"x=TCC_HIT"}
	samples := &Samples{
		Stream: 1, XCC: 1, Count: 70, StartTicks: 900, LossHint: true, Data: make([]byte, 70*h.Streams[1].SegmentSize),
		Gaps:    []Gap{{0, 3, 900}, {5, 1 << 40, 2900}},
		Earlier: ClockPair{10, 1<<60 + 1}, Later: ClockPair{1 << 30, 1<<60 + 10<<30},
	}
	for row := range samples.Count {
		ticks := uint64(1000 + 390*row)
		if row == 66 {
			ticks = math.MaxUint64
		}
		binary.LittleEndian.PutUint64(samples.Data[row*h.Streams[1].SegmentSize:], ticks)
		for i, v := range []uint32{uint32(row % 2 * 0xFFFF), uint32(row * row), uint32(row) * 0x3FF_FFFF} {
			capturetest.Set(samples, row, &h.Streams[1].Columns[i], v)
		}
	}
	gemm := Kernel{
		Name: "_Z4gemm", GPU: 1, PID: 41, TID: 42, Queue: math.MaxUint64,
		Grid: [3]uint32{1 << 31, 2, 3}, Workgroup: [3]uint32{64, 5, 6}, BeginNs: 1<<60 + 7, EndNs: 1<<60 + 9,
	}
	return h, []Record{
		&Span{Stream: 1, Begin: true, Ns: 1<<60 + 1},
		&Clock{1, ClockPair{math.MaxUint64, 1<<60 + 3}, 250},
		samples,
		&Trace{
			Kernels: []Kernel{gemm, {Name: "\xff", GPU: -1, BeginNs: math.MinInt64, EndNs: math.MaxInt64}, gemm},
			Markers: []Marker{{"_Z4gemm", ProcessRange, 41, 43, 5, 6}, {"", Mark, 1, 1, 4, 4}}, Dropped: 2,
		},
		&Note{-1, "counting_off", "<é>", true},
		&Span{Stream: 1, Ns: 1<<60 + 99, Missing: []int64{0, 4}},
		&End{1<<60 + 100, true, new(3)},
	}
}

// encode returns a capture, and its length after the header and after each record.
func encode(t testing.TB, h *Header, raw bool, records ...Record) (file []byte, ends []int) {
	var out bytes.Buffer
	w, err := NewWriter(&out, h, WriterOptions{Raw: raw})
	if err == nil {
		err = w.Write()
	}
	for i := 0; err == nil; i++ {
		ends = append(ends, out.Len())
		if i == len(records) {
			break
		}
		err = w.Write(records[i])
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes(), ends
}

// spell gives records a form that can be compared, in which samples are their values.
func spell(record Record, ticks []uint64, values [][]uint32) string {
	switch r := record.(type) {
	case *Samples:
		return fmt.Sprint(r.Stream, r.XCC, r.Count, r.StartTicks, r.LastTicks(), r.Gaps, r.LossHint, r.Earlier, r.Later,
			ticks, values)
	case *End:
		if r.Status != nil {
			return fmt.Sprint(r.Ns, r.Complete, *r.Status)
		}
	}
	return fmt.Sprintf("%T%v", record, record)
}

func spellOriginals(h *Header, records []Record) (all []string) {
	for _, record := range records {
		var ticks []uint64
		var values [][]uint32
		if s, ok := record.(*Samples); ok {
			values = make([][]uint32, len(h.Streams[s.Stream].Columns))
			for row := range s.Count {
				ticks = append(ticks, capturetest.Ticks(s, row))
				for i := range values {
					values[i] = append(values[i], capturetest.Value(s, row, &h.Streams[s.Stream].Columns[i]))
				}
			}
		}
		all = append(all, spell(record, ticks, values))
	}
	return all
}

// The ways to read a capture.
const (
	asFile = iota
	asPipe
	deferred
	ways
)

// readAll returns the header and the records that can be read, and why no more could.
func readAll(file []byte, way int) (*Header, []string, error) {
	var in io.Reader = bytes.NewReader(file)
	if way == asPipe {
		in = io.MultiReader(in)
	}
	r, err := NewReader(in, "x.spm")
	if err != nil {
		return nil, nil, err
	}
	if way == deferred && !r.Defer() {
		panic("a file cannot be deferred")
	}
	var all []string
	columns, summary := NewColumns(r.Header()), NewSummary(r.Header())
	for {
		record, err := r.Next()
		var values [][]uint32
		if s, ok := record.(*Samples); ok {
			err = columns.Read(s)
			for _, v := range columns.Values {
				wide := slices.Clone(v.U32)
				for _, narrow := range v.U16 {
					wide = append(wide, uint32(narrow))
				}
				values = append(values, wide)
			}
		}
		if err != nil {
			summary.Describe().JSON()
			return r.Header(), all, err
		}
		summary.Add(record)
		all = append(all, spell(record, columns.Ticks, values))
	}
}

func TestCutAtAnyByte(t *testing.T) {
	h, records := everyKind()
	want := spellOriginals(h, records)
	for _, raw := range []bool{false, true} {
		file, ends := encode(t, h, raw, records...)
		for size := range len(file) + 1 {
			if raw && size < ends[3]-200 && size%50 != 0 { // the long run of raw data is much the same throughout
				continue
			}
			header, got, err := readAll(file[:size], size%ways)
			whole, _ := slices.BinarySearch(ends, size+1)
			if whole == 0 && !strings.Contains(err.Error(), "cut short") ||
				whole > 0 && (err != io.EOF || !reflect.DeepEqual(header, h) || !slices.Equal(got, want[:whole-1])) {
				t.Fatalf("cut at %d of %d: %v\n%q\nwant %q", size, len(file), err, got, want)
			}
		}
	}
}

func TestDamageAtAnyByte(t *testing.T) {
	h, records := everyKind()
	want := spellOriginals(h, records)
	file, ends := encode(t, h, false, records...)
	for at := range file {
		file[at] ^= 0x10
		_, got, err := readAll(file, at%ways)
		file[at] ^= 0x10
		whole, _ := slices.BinarySearch(ends, at+1)
		if err == io.EOF || at >= 12 && !errors.Is(err, ErrDamaged) || !slices.Equal(got, want[:max(0, whole-1)]) {
			t.Fatalf("damage at %d: %d records and %v", at, len(got), err)
		}
	}
}

// record builds a record as docs/formats.md describes it.
func record(kind uint32, fields, data []byte) (b []byte) {
	sum := func(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }
	for _, v := range []uint32{kind, uint32(len(fields)), uint32(len(data)), sum(fields), sum(data)} {
		b = binary.LittleEndian.AppendUint32(b, v)
	}
	return slices.Concat(binary.LittleEndian.AppendUint32(b, sum(b)), fields, data)
}

// parts takes apart the record that b begins with.
func parts(b []byte) (kind uint32, fields, data []byte) {
	le := binary.LittleEndian
	return le.Uint32(b), b[24:][:le.Uint32(b[4:])], b[24+le.Uint32(b[4:]):][:le.Uint32(b[8:])]
}

func TestLaterVersionsMayAddKindsAndFields(t *testing.T) {
	h, records := everyKind()
	file, ends := encode(t, h, false, records...)
	extended := slices.Clone(file[:12])
	for _, start := range append([]int{12}, ends[:len(ends)-1]...) {
		kind, fields, data := parts(file[start:])
		if fields[0] == '{' {
			fields = append([]byte(`{"new":[1],`), fields[1:]...)
		} else {
			fields = append(slices.Clone(fields), 1, 2, 3)
		}
		extended = slices.Concat(extended, record(kind, fields, data), record(99, []byte("new"), make([]byte, 5000)))
	}
	for way := range ways {
		if _, got, err := readAll(extended, way); err != io.EOF || !slices.Equal(got, spellOriginals(h, records)) {
			t.Errorf("%v: %q", err, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	h, _ := everyKind()
	start, _ := encode(t, h, false)
	_, fields, _ := parts(start[12:])
	edited := func(from, to string) []byte {
		return append(start[:12:12], record(1, bytes.Replace(fields, []byte(from), []byte(to), 1), nil)...)
	}
	samples := func(kind uint32, stream, xcc, count, gaps int64) []byte {
		var fields []byte
		for _, v := range []int64{stream, xcc, count, 0, 0, 0, 0, 0, 0, 0, gaps} {
			fields = binary.AppendVarint(fields, v)
		}
		return slices.Concat(start, record(kind, fields, make([]byte, 128)))
	}
	for want, file := range map[string][]byte{
		"a table already":     []byte("PAR1 and so on"),
		"unpack it":           []byte("\x1f\x8b\x08"),
		"binary mode":         bytes.ReplaceAll(start, []byte("\n"), []byte("\r\n")),
		"newer rocspm":        slices.Concat(start[:8], []byte{3}, start[9:]),
		"joined with cat":     slices.Concat(start, start),
		"has 9999 XCCs":       edited(`"xccs":2`, `"xccs":9999`),
		"cannot be 100 bytes": edited(`"segment_size":128`, `"segment_size":100`),
		"cannot lie at byte":  edited(`"offset":64`, `"offset":96`),
		"empty or taken":      edited(`"TCC_HIT_i0"`, `"time_ns"`),
		"over the limit":      edited(`"devices":[`, `"devices":[`+strings.Repeat("{},", 500_000)),
		"stream 2":            samples(2, 2, 0, 1, 0),
		"XCC -1":              samples(2, 0, -1, 1, 0),
		"2 samples cannot":    samples(2, 0, 0, 2, 0),
		"1000000000 samples":  samples(3, 0, 0, 1e9, 0),
		"malformed":           samples(3, 0, 0, 60_000, 0),
		"lacks some":          samples(2, 0, 0, 1, 1e15),
		"GPU 7":               slices.Concat(start, record(4, []byte(`{"gpu":7}`), nil)),
	} {
		if _, _, err := readAll(file, asFile); !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestLongRecordsAreDivided(t *testing.T) {
	h := capturetest.Header(1, 1, 1, 0)
	var trace Trace
	for i := range int64(100_000) {
		trace.Kernels = append(trace.Kernels, Kernel{
			Name: fmt.Sprint("kernel", i%50), PID: 9, LaunchNs: i * 900, BeginNs: i * 1000, EndNs: i*1000 + 700,
		})
		trace.Markers = append(trace.Markers, Marker{
			Name: "step", Kind: ThreadRange, BeginNs: i * 1000, EndNs: i*1000 + 50,
		})
	}
	samples := capturetest.NewSeries(h, 0, 0).Next(10_000, nil)
	file, _ := encode(t, h, true, &trace, samples)
	if perEvent := (len(file) - len(samples.Data)) / 200_000; perEvent > 10 {
		t.Errorf("%d bytes for each event", perEvent)
	}
	r, err := NewReader(bytes.NewReader(file), "x.spm")
	var got Trace
	var data []byte
	for ticks := samples.StartTicks; err == nil; {
		var record Record
		record, err = r.Next()
		switch r := record.(type) {
		case *Trace:
			got.Kernels = append(got.Kernels, r.Kernels...)
			got.Markers = append(got.Markers, r.Markers...)
		case *Samples:
			if r.StartTicks != ticks {
				t.Errorf("a piece starts at %d, and the one before ended at %d", r.StartTicks, ticks)
			}
			data = append(data, r.Data...)
			ticks = r.LastTicks()
		}
	}
	if err != io.EOF || !reflect.DeepEqual(got, trace) || !bytes.Equal(data, samples.Data) {
		t.Errorf("%d kernels, %d markers and %d bytes came back: %v",
			len(got.Kernels), len(got.Markers), len(data), err)
	}
}

// FuzzReader splices bytes into a capture, which may lose what follows them but must invent nothing.
func FuzzReader(f *testing.F) {
	h, records := everyKind()
	file, ends := encode(f, h, false, records...)
	want := spellOriginals(h, records)
	f.Add(uint16(len(file)/2), uint16(0), []byte{1}, uint8(asFile))
	f.Add(uint16(len(file)-30), uint16(3), []byte("abc"), uint8(deferred))
	f.Fuzz(func(t *testing.T, at, cut uint16, insert []byte, way uint8) {
		from := min(int(at), len(file))
		mutant := slices.Concat(file[:from], insert, file[min(from+int(cut), len(file)):])
		_, got, _ := readAll(mutant, int(way)%ways)
		sound, _ := slices.BinarySearch(ends[1:], from+1)
		if len(got) < sound || !slices.Equal(got[:sound], want[:sound]) {
			t.Errorf("the %d records before byte %d are not all there", sound, from)
		}
		for _, record := range got {
			if !slices.Contains(want, record) {
				t.Errorf("a record that was never written: %.200s", record)
			}
		}
	})
}

// FuzzRecord gets past the checksums, which stop nearly all of FuzzReader's changes.
func FuzzRecord(f *testing.F) {
	h, records := everyKind()
	file, ends := encode(f, h, false, records...)
	for _, start := range append([]int{12}, ends[:len(ends)-1]...) {
		kind, fields, data := parts(file[start:])
		f.Add(kind, fields, data)
	}
	f.Fuzz(func(t *testing.T, kind uint32, fields, data []byte) {
		mutant := slices.Concat(file[:ends[0]], record(kind, fields, data))
		if kind == 1 {
			mutant = slices.Concat(file[:12], record(kind, fields, data), file[ends[0]:])
		}
		_, loaded, _ := readAll(mutant, asFile)
		if _, stored, _ := readAll(mutant, deferred); len(loaded) != len(stored) {
			t.Errorf("%d records when loaded, and %d when deferred", len(loaded), len(stored))
		}
	})
}
