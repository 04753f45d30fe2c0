package capture_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	. "github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

func reducedHeader() *Header {
	h := capturetest.Header(1, 2, 3, 2)
	h.Resolution, h.Streams[0].Timed = time.Millisecond, []int{1}
	return h
}

func randomBins(random *rand.Rand) *Bins {
	s := BinnedStream{Columns: make([][]uint64, BinCounters+3)}
	s.Tally = Tally{[]uint64{5, random.Uint64(), 0, 7, 1}, 1, 2, 3, []int{4}}
	number := random.Int64N(100) - 50
	for range 1 + random.IntN(200) {
		number += 1 + random.Int64N(2)<<random.IntN(34)
		s.Numbers = append(s.Numbers, number)
		for i := range s.Columns {
			s.Columns[i] = append(s.Columns[i], random.Uint64()>>(9*i))
		}
	}
	return &Bins{XCC: 1, FirstNs: -4, LastNs: 1 << 54, Counts: Counts{9, 8, 7, 6, 5}, Streams: []BinnedStream{s}}
}

func TestBinsAndResultsComeBackAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 15))
	records := []Record{&Results{1, 2, 3, 4, 5, []Witness{{0, 6, 7}}, []byte("data")}}
	for range 50 {
		records = append(records, randomBins(random))
	}
	file, _ := encode(t, reducedHeader(), false, records...)
	r, err := NewReader(bytes.NewReader(file), "test")
	if err != nil || !reflect.DeepEqual(r.Header(), reducedHeader()) {
		t.Fatal(err)
	}
	for _, want := range records {
		if got, err := r.Next(); !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: %+v, want %+v", err, got, want)
		}
	}
}

// The first release reads only version 1, and would skip the records of a reduced capture.
func TestOnlyAReducedCaptureHasVersion2(t *testing.T) {
	full, _ := encode(t, capturetest.Header(1, 2, 3, 2), false)
	reduced, _ := encode(t, reducedHeader(), false)
	if full[8] != 1 || reduced[8] != 2 {
		t.Fatalf("versions %d and %d", full[8], reduced[8])
	}
	full[8], reduced[8] = 2, 1
	for _, file := range [][]byte{full, reduced} {
		if _, err := NewReader(bytes.NewReader(file), "test"); !errors.Is(err, ErrDamaged) {
			t.Errorf("version %d: %v", file[8], err)
		}
	}
}

func FuzzBins(f *testing.F) {
	h := reducedHeader()
	file, ends := encode(f, h, false, randomBins(rand.New(rand.NewPCG(2, 15))))
	kind, fields, _ := parts(file[ends[0]:])
	f.Add(fields)
	f.Fuzz(func(t *testing.T, fields []byte) {
		r, _ := NewReader(bytes.NewReader(slices.Concat(file[:ends[0]], record(kind, fields, nil))), "test")
		first, err := r.Next()
		if err != nil {
			return
		}
		NewSummary(h).Add(first)
		again, _ := encode(t, h, false, first)
		r, _ = NewReader(bytes.NewReader(again), "test")
		if second, err := r.Next(); !reflect.DeepEqual(first, second) {
			t.Errorf("%v: %+v, after %+v", err, second, first)
		}
	})
}

func TestSpreadSamplesKeepTheirFlagsAndDifferByOne(t *testing.T) {
	h := capturetest.Header(1, 1, 2, 1)
	stream, s := &h.Streams[0], capturetest.NewSeries(h, 0, 0).Next(100, nil)
	capturetest.Set(s, 50, &stream.Columns[0], 65535)
	s.LossHint = true
	sums, err := NewDecoder(h).Sums(s, 100)
	if err != nil || len(sums) != 1 {
		t.Fatal(sums, err)
	}
	file, _ := encode(t, h, false, sums[0].Spread(stream, 0, make([]byte, len(s.Data))))
	r, _ := NewReader(bytes.NewReader(file), "test")
	read, _ := r.Next()
	b := decodeAll(t, h, read.(*Samples))[0]
	want := slices.Repeat([]uint8{FlagSaturated | FlagSummed}, 100)
	want[0] |= FlagLossHint
	if values := b.Values[2].U32; !slices.Equal(b.Flags, want) || slices.Max(values)-slices.Min(values) > 1 {
		t.Errorf("flags %v, values %v", b.Flags, values)
	}
	if b.StartNs != h.StartNs || b.Time[99] != capturetest.Ns(capturetest.Ticks(s, 99)) {
		t.Errorf("from %d to %d", b.StartNs, b.Time[99])
	}
}
