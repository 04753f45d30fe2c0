package capture_test

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// vector is one of AMD's decodings: each sample is timestamp, event, SE and value.
type vector struct {
	Raw         string
	SegmentSize int `json:"segment_size"`
	Events      []struct{ Block string }
	Descriptor  struct {
		GlobalLines int    `json:"global_lines"`
		SELines     int    `json:"se_lines"`
		CounterMap  string `json:"counter_map"`
	}
	Samples [][4]json.Number
	Wide    *vector `json:"pr9646"`
}

func TestAgainstAMDsDecoder(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Reference(t, "decode"), "*.json"))
	if len(paths) == 0 {
		t.Fatal("no vectors")
	}
	for _, path := range paths {
		var v vector
		file, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(file, &v) != nil {
			t.Fatal(path, err)
		}
		t.Run(filepath.Base(path)+"/16", func(t *testing.T) { checkVector(t, v) })
		v.Descriptor, v.Samples = v.Wide.Descriptor, v.Wide.Samples
		t.Run(filepath.Base(path)+"/32", func(t *testing.T) { checkVector(t, v) })
	}
}

// columns lists a vector's columns in the order of its samples, from its counter map.
func (v *vector) columns() (columns []capture.Column) {
	words := strings.Fields(v.Descriptor.CounterMap)
	for _, sample := range v.Samples {
		if sample[0] != v.Samples[0][0] {
			break
		}
		event, _ := sample[1].Int64()
		se, _ := sample[2].Int64()
		word, _ := strconv.ParseUint(words[event], 16, 16)
		c := capture.Column{Name: fmt.Sprint(event, "_", se), Offset: 2 * int(word&0xFFF), Bits: 16 << (word >> 12 & 1)}
		c.Wraps = v.Events[event].Block == "SQ" && c.Bits == 16
		if se >= 0 {
			c.Offset += 32 * (v.Descriptor.GlobalLines + int(se)*v.Descriptor.SELines)
		}
		columns = append(columns, c)
	}
	return columns
}

func checkVector(t *testing.T, v vector) {
	h := capturetest.Header(1, 1, 0, 0)
	columns := v.columns()
	h.Streams[0].SegmentSize = v.SegmentSize
	h.Streams[0].Columns = columns
	raw, err := hex.DecodeString(v.Raw)
	if err != nil || h.Validate() != nil {
		t.Fatal(err, h.Validate())
	}
	// The rows are repeated until the vector kernels take them.
	const repeats = 25
	rows := len(raw) / v.SegmentSize
	s := &capture.Samples{Count: rows * repeats, Data: slices.Repeat(raw[:rows*v.SegmentSize], repeats)}
	b := decodeAll(t, h, s)[0]
	if b.Rows*len(columns) != len(v.Samples)*repeats {
		t.Fatalf("%d rows", b.Rows)
	}
	for row := range b.Rows {
		var flags uint8
		for i, c := range columns {
			sample, most := v.Samples[row%rows*len(columns)+i], uint64(1)<<c.Bits-1
			want, _ := strconv.ParseUint(sample[3].String(), 10, 64)
			want = min(want, most)
			if want == most && !c.Wraps { // AMD gives 2^64-1 for a saturated value
				flags = capture.FlagSaturated
			}
			if got := b.Total(i, row, row+1); got != want || fmt.Sprint(b.Ticks[row]) != sample[0].String() {
				t.Fatalf("row %d: %d at %d, want %v", row, got, b.Ticks[row], sample)
			}
		}
		if b.Flags[row] != flags {
			t.Errorf("row %d has flags %d, want %d", row, b.Flags[row], flags)
		}
	}
}

// decodeAll returns copies of the batches of s.
func decodeAll(t *testing.T, h *capture.Header, s *capture.Samples) (all []capture.Batch) {
	err := capture.NewDecoder(h).Decode(s, func(lent *capture.Batch) error {
		b := *lent
		b.Ticks = slices.Clone(b.Ticks)
		b.Time = slices.Clone(b.Time)
		b.Flags = slices.Clone(b.Flags)
		b.Values = nil
		for _, v := range lent.Values {
			b.Values = append(b.Values, capture.Values{U16: slices.Clone(v.U16), U32: slices.Clone(v.U32)})
		}
		all = append(all, b)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestBatchesEndAtGaps(t *testing.T) {
	h := capturetest.Header(1, 2, 3, 1)
	s := capturetest.NewSeries(h, 0, 1).Next(10_000, nil)
	s.LossHint = true
	gaps := map[int]capture.Gap{}
	for _, row := range []int{0, 1, 100, 4096, 9999} { // 4096 is where a long record is divided anyway
		gaps[row] = capture.Gap{Sample: row, Missing: int64(row + 1), StartTicks: capturetest.Ticks(s, row) - 100}
		s.Gaps = append(s.Gaps, gaps[row])
	}
	row := 0
	for _, b := range decodeAll(t, h, s) {
		gap, follows := gaps[row]
		if !follows {
			gap.StartTicks = capturetest.Ticks(s, row-1)
		}
		if b.XCC != 1 || b.Missing != gap.Missing || b.StartNs != capturetest.Ns(gap.StartTicks) {
			t.Errorf("the batch at row %d misses %d and starts at %d", row, b.Missing, b.StartNs)
		}
		for i := range b.Rows {
			var flags uint8
			if _, follows := gaps[row]; follows && i == 0 {
				flags = capture.FlagGap
			} else if follows {
				t.Fatalf("a gap inside a batch, at row %d", row)
			}
			if row == 0 {
				flags |= capture.FlagLossHint
			}
			if b.Flags[i] != flags || b.Time[i] != capturetest.Ns(capturetest.Ticks(s, row)) ||
				b.Values[3].U32[i] != capturetest.Value(s, row, &h.Streams[0].Columns[3]) {
				t.Fatalf("row %d: flags %d, time %d, value %d", row, b.Flags[i], b.Time[i], b.Values[3].U32[i])
			}
			row++
		}
	}
	if row != s.Count {
		t.Errorf("%d rows", row)
	}
}

func TestDoubtfulValues(t *testing.T) {
	h := capturetest.Header(1, 1, 0, 1) // 8192 cycles are 390 ticks
	column := &h.Streams[0].Columns[0]
	column.MaxPerCycle = 2
	s := &capture.Samples{Gaps: []capture.Gap{{Sample: 0, Missing: 9}}}
	var ticks uint64
	var want []uint8
	for _, row := range []struct {
		ticks uint64
		value uint32
		flags uint8
	}{
		{390, 160_000, capture.FlagGap}, // may hold the nine windows that are missing
		{390, 16_384, 0},
		{390, 65_536 + 7, capture.FlagDoubtful}, // a stray bit in the high half
		{3 * 390, 3 * 16_384, 0},                // merged windows
		{3 * 390, 5 * 16_384, capture.FlagDoubtful},
		{0, 16_384, 0},
		{390, math.MaxUint32, capture.FlagDoubtful | capture.FlagSaturated},
	} {
		ticks += row.ticks
		s.Data = append(binary.LittleEndian.AppendUint64(s.Data, ticks), make([]byte, 120)...)
		s.Count++
		capturetest.Set(s, s.Count-1, column, row.value)
		want = append(want, row.flags)
	}
	if got := decodeAll(t, h, s)[0].Flags; !slices.Equal(got, want) {
		t.Errorf("flags %v, want %v", got, want)
	}
}

func TestSums(t *testing.T) {
	h := capturetest.Header(1, 1, 16, 4)
	s := capturetest.NewSeries(h, 0, 0).Next(333, nil)
	stream := &h.Streams[0]
	for i := range stream.Columns {
		capturetest.Set(s, 7, &stream.Columns[i], math.MaxUint32)
	}
	counters := capture.Counters(stream)
	if want := []capture.Counter{{"TCC_HIT", 0, 16}, {"SQ_WAVES", 16, 20}}; !slices.Equal(counters, want) {
		t.Fatal(counters)
	}
	b := decodeAll(t, h, s)[0]
	var sums []uint64
	for _, c := range counters {
		want := make([]uint64, s.Count)
		for row := range want {
			for i := c.From; i < c.To; i++ {
				want[row] += uint64(capturetest.Value(s, row, &stream.Columns[i]))
			}
		}
		sums = b.Sum(sums, c)
		if !slices.Equal(sums, want) {
			t.Errorf("%s: %v, want %v", c.Name, sums, want)
		}
	}
}
