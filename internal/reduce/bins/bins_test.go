package bins

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// row is one bin of a GPU's first stream.
type row struct {
	xcc             int
	time, duration  int64 // time counts from the start
	flags           uint8
	sampled         bool
	sums            []uint64
	coverage, cycle float64
}

// bench feeds made-up batches to a Binner, and keeps what comes out.
type bench struct {
	*Binner
	t    *testing.T
	h    *capture.Header
	rows []row
}

func newBench(t *testing.T, h *capture.Header, o Options) *bench {
	b := &bench{t: t, h: h}
	b.Binner = New(h, o, func(block *Block) error {
		s := &block.Streams[0]
		for i := range block.Rows {
			r := row{
				block.XCC, block.Time[i] - h.StartNs, block.Duration[i], block.Flags[i], s.Sampled(i), nil,
				block.Coverage(i), s.Cycles[i],
			}
			for _, column := range s.Sums {
				r.sums = append(r.sums, column[i])
			}
			b.rows = append(b.rows, r)
		}
		return nil
	})
	return b
}

// makeBatch returns samples that end at the given times, with the same value in every column.
func makeBatch(h *capture.Header, stream, xcc int, start int64, ends []int64, values []uint32) *capture.Batch {
	b := &capture.Batch{
		Stream: stream, XCC: xcc, Rows: len(ends), StartNs: h.StartNs + start, Flags: make([]uint8, len(ends)),
	}
	latest := int64(math.MinInt64)
	for _, end := range ends {
		latest = max(latest, h.StartNs+end)
		b.Time = append(b.Time, latest)
		b.Ticks = append(b.Ticks, uint64(end/10))
	}
	for _, c := range h.Streams[stream].Columns {
		v := capture.Values{U32: values}
		if c.Bits == 16 {
			v.U32 = nil
			for _, value := range values {
				v.U16 = append(v.U16, uint16(value))
			}
		}
		b.Values = append(b.Values, v)
	}
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// even adds so many samples of the same length and value.
func (b *bench) even(xcc int, start, step int64, count int, value uint32) {
	var ends []int64
	for i := range count {
		ends = append(ends, start+step*int64(i+1))
	}
	b.must(b.Batch(makeBatch(b.h, 0, xcc, start, ends, slices.Repeat([]uint32{value}, count))))
}

// finish closes the Binner, checks that the bins join up, and returns the first counter's sums.
func (b *bench) finish() (sums []uint64, total uint64) {
	b.t.Helper()
	b.must(b.Close())
	last := map[int]int64{}
	for _, r := range b.rows {
		if end, ok := last[r.xcc]; ok && r.time-r.duration != end || r.duration <= 0 {
			b.t.Fatalf("a bin of %d ns ends at %d, after one that ended at %d", r.duration, r.time, end)
		}
		last[r.xcc] = r.time
		sums, total = append(sums, r.sums[0]), total+r.sums[0]
	}
	if b.slabs.used != 0 {
		b.t.Errorf("%d bytes are still held", b.slabs.used)
	}
	return sums, total
}

func TestStraddlingSamplesAreSharedByTime(t *testing.T) {
	b := newBench(t, capturetest.Header(1, 2, 1, 0), Options{Detail: GPU, Every: 1000})
	b.even(0, 0, 1500, 2, 300)
	b.even(1, 500, 1000, 2, 10)
	if sums, _ := b.finish(); !slices.Equal(sums, []uint64{205, 210, 205}) {
		t.Errorf("the sums are %v", sums)
	}
	for i, want := range []float64{0.75, 1, 0.75} {
		if math.Abs(b.rows[i].coverage-want) > 1e-12 {
			t.Errorf("bin %d has a coverage of %v, not %v", i, b.rows[i].coverage, want)
		}
	}
	if got, want := b.rows[1].cycle, (8192*2/3.0+8192)/2; math.Abs(got-want) > 1 {
		t.Errorf("the middle bin has %v cycles, not %v", got, want)
	}
}

func TestBinsAgreeWithAPlainModel(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 1))
		h := capturetest.Header(1, 1+r.IntN(4), 3, 2)
		every := int64(100 * math.Pow(3000, r.Float64()))
		b := newBench(t, h, Options{Detail: GPU, Every: time.Duration(every)})
		model, overlaps := map[int64]float64{}, map[int64]float64{}
		var narrow, wide uint64
		now := make([]int64, h.Devices[0].XCCs)
		for range 30 {
			xcc := r.IntN(len(now))
			now[xcc] += r.Int64N(2) * r.Int64N(200_000)
			start, ends, values := now[xcc], []int64{}, []uint32{}
			for range 1 + r.IntN(60) {
				from, v := now[xcc], r.Uint32()>>r.IntN(32)
				now[xcc] += 1 + r.Int64N(8000)
				ends = append(ends, now[xcc])
				values = append(values, v)
				narrow, wide = narrow+3*uint64(uint16(v)), wide+2*uint64(v)
				for end := (from/every + 1) * every; end-every < now[xcc]; end += every {
					model[end] += 2 * float64(v) * float64(min(end, now[xcc])-max(end-every,
						from)) / float64(now[xcc]-from)
					overlaps[end]++
				}
			}
			b.must(b.Batch(makeBatch(h, 0, xcc, start, ends, values)))
		}
		if _, total := b.finish(); total != narrow {
			t.Fatalf("seed %d: the 16-bit total is %d, not %d", seed, total, narrow)
		}
		for _, row := range b.rows {
			wide -= row.sums[1]
			if row.sampled != (overlaps[row.time] > 0) ||
				math.Abs(float64(row.sums[1])-model[row.time]) > overlaps[row.time]+0.01 {
				t.Fatalf("seed %d: %+v should hold %v", seed, row, model[row.time])
			}
		}
		if wide != 0 || b.Late() != 0 {
			t.Fatalf("seed %d: the 32-bit total is off by %d, and %d samples were late", seed, int64(wide), b.Late())
		}
	}
}

func TestUnsampledTime(t *testing.T) {
	b := newBench(t, capturetest.Header(1, 1, 1, 0), Options{Detail: GPU, Every: 1000})
	hour := int64(time.Hour)
	b.even(0, 0, 1000, 1, 0)
	b.even(0, 3000, 1000, 1, 7)
	b.must(b.Record(&capture.Span{Begin: true, Ns: b.h.StartNs + hour}))
	b.even(0, hour, 1000, 1, 9)
	if len(b.rows) != 6 {
		t.Fatalf("%d rows were given out before Close, not 6", len(b.rows))
	}
	b.finish()
	for i, want := range []bool{true, false, false, true, false, true} {
		if b.rows[i].sampled != want {
			t.Errorf("row %d is %+v", i, b.rows[i])
		}
	}
	if b.rows[4].duration != hour-4000 {
		t.Errorf("the pause is %+v", b.rows[4])
	}
}

func TestRangeCutsSamples(t *testing.T) {
	b := newBench(t, capturetest.Header(1, 1, 1, 0), Options{
		Detail: GPU, Every: 1000, Window: capture.Window{From: 1500, To: 4000},
	})
	for start := int64(0); start < 8000; start += 800 {
		b.even(0, start, 400, 2, 400)
	}
	if sums, _ := b.finish(); !slices.Equal(sums, []uint64{1000, 1000, 500}) || b.rows[2].time != 4000 {
		t.Errorf("the rows are %+v", b.rows)
	}
}

func TestAnXCCThatIsFarBehind(t *testing.T) {
	for name, o := range map[string]Options{
		"memory": {Detail: GPU, Every: 1000}, "patience": {Detail: GPU, Every: 1000, Patience: time.Millisecond},
	} {
		b := newBench(t, capturetest.Header(1, 3, 1, 0), o)
		if o.Patience == 0 {
			b.limit = 50_000
		}
		for i := range int64(20) {
			b.even(0, i*1e6, 1000, 1000, 5)
			if b.slabs.used > 60_000 {
				t.Fatalf("%s: %d bytes are held", name, b.slabs.used)
			}
		}
		b.even(1, 0, 1000, 100, 3)
		if _, total := b.finish(); total != 20*1000*5+100*3 || b.Late() != 100 {
			t.Errorf("%s: the total is %d, with %d late", name, total, b.Late())
		}
		if !slices.ContainsFunc(b.rows, func(r row) bool { return r.flags == FlagLate }) {
			t.Errorf("%s: no bin is flagged", name)
		}
	}
}

func TestAbsurdTimestampsSpoilOnlyTheirSamples(t *testing.T) {
	b := newBench(t, capturetest.Header(1, 1, 1, 0), Options{Detail: GPU, Every: 4000})
	b.must(b.Batch(makeBatch(b.h, 0, 0, 0, []int64{4000, 1 << 62, 12000, 16000}, []uint32{1, 2, 0, 4})))
	b.even(0, 1<<58*4, 4000, 1, 5)
	b.even(0, 16000, 4000, 2, 6)
	sums, total := b.finish()
	if !slices.Equal(sums[:6], []uint64{1, 2, 0, 4, 6, 6}) || total != 24 || len(sums) > 9 {
		t.Errorf("the sums are %v", sums)
	}
	if b.rows[1].flags != capture.FlagDoubtful || b.rows[3].flags != 0 {
		t.Errorf("the rows are %+v", b.rows)
	}
}

func TestSamplesOnAnotherClockKeepTheirBins(t *testing.T) {
	b := newBench(t, capturetest.Header(1, 2, 1, 0), Options{Detail: GPU, Every: 1000})
	for i := range int64(3) {
		b.must(b.Record(&capture.Span{Begin: true, Ns: b.h.StartNs + 1000*i}))
		b.even(0, 1000*i-int64(time.Hour), 1000, 1, 1)
		b.even(1, 1000*i-int64(time.Hour), 1000, 1, 2)
		b.must(b.Record(&capture.Span{Ns: b.h.StartNs + 1000*(i+1)}))
	}
	if sums, _ := b.finish(); !slices.Equal(sums, []uint64{3, 3, 3}) {
		t.Errorf("the sums are %v", sums)
	}
}

func TestAStopReleasesWhatWaitedForASilentXCC(t *testing.T) {
	b := newBench(t, capturetest.Header(1, 2, 1, 0), Options{Detail: GPU, Every: 1000})
	b.even(0, 0, 1000, 3, 1)
	waiting := len(b.rows) == 0
	b.must(b.Record(&capture.Span{Ns: b.h.StartNs + 3500}))
	if !waiting || len(b.rows) != 3 {
		t.Errorf("the rows are %+v", b.rows)
	}
}

func TestAnyTimesConserveTotalsInFewRows(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 2))
		h := capturetest.Header(1, 2, 1, 0)
		wild := func() int64 { return int64(r.Uint64()) >> r.IntN(64) }
		h.StartNs = wild()
		b := newBench(t, h, Options{Every: time.Duration(max(wild(), 50_000)), Detail: Detail(r.IntN(3))})
		b.limit = 100_000
		for range 20 {
			b.must(b.Batch(makeBatch(h, 0, r.IntN(2), wild(), []int64{wild(), wild(), wild()}, []uint32{1, 20, 300})))
			if r.IntN(10) == 0 {
				b.must(b.Record(&capture.Span{Ns: wild()}))
			}
		}
		if sums, total := b.finish(); total != 20*321 || len(sums) > 40_000 {
			t.Fatalf("seed %d: the total is %d, in %d rows", seed, total, len(sums))
		}
	}
}

// withStreams returns a GPU of one XCC that has a stream for each list of counters.
func withStreams(lists ...[]string) *capture.Header {
	h := capturetest.Header(1, 1, 0, 0)
	h.Streams = nil
	for _, names := range lists {
		s := capture.Stream{Interval: 2000}
		for _, name := range names {
			s.Columns = append(s.Columns, capture.Column{Name: name, Counter: name, Bits: 32})
		}
		h.Streams = append(h.Streams, s)
	}
	return h
}

func TestCyclesFollowMergedWindows(t *testing.T) {
	for wraps, want := range map[bool]float64{false: 8000, true: 4000} {
		h := withStreams([]string{"SQ_CYCLES", "SQ_CYCLES"})
		h.Streams[0].Columns[0].Wraps = wraps
		b := newBench(t, h, Options{Detail: GPU, Every: 4000})
		b.must(b.Batch(makeBatch(h, 0, 0, 0, []int64{1000, 4000}, []uint32{2000, 6000})))
		b.finish()
		if b.rows[0].cycle != want {
			t.Errorf("with wraps %v there are %v cycles, not %v", wraps, b.rows[0].cycle, want)
		}
	}
}

func TestMetricsComeFromTheStreamsThatHoldTheirCounters(t *testing.T) {
	h := withStreams([]string{"TCC_HIT", "TCC_MISS"}, []string{"SQ_WAVES", "TCC_HIT"}, []string{"TCC_HIT", "TCC_MISS"})
	h.Streams[2].Columns[0].Partial = true
	m, err := NewMetrics(h, 0, GPU, []string{
		"hits=TCC_HIT/seconds", "pairs=TCC_HIT+TCC_MISS", "apart=SQ_WAVES+TCC_MISS",
	})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][]float64{}
	b := New(h, Options{Detail: GPU, Every: time.Millisecond}, func(block *Block) error {
		for i, column := range m.Eval(block) {
			got[m.List[i].Name] = append(got[m.List[i].Name], column...)
		}
		return nil
	})
	for i, stream := range []int{0, 1, 1, 2, 2} { // each takes half a bin
		start := int64(i) * 500_000
		err := b.Batch(makeBatch(h, stream, 0, start, []int64{start + 500_000}, []uint32{uint32(10 * (i + 1))}))
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	null := math.NaN()
	for name, want := range map[string][]float64{
		"hits": {30e3, 60e3, null}, "pairs": {20, null, null}, "l2_hit_rate": {0.5, null, null}, "apart": nil,
	} {
		if !slices.EqualFunc(got[name], want, func(a, b float64) bool {
			return math.Abs(a-b) < 1e-6 || math.IsNaN(a) && math.IsNaN(b)
		}) {
			t.Errorf("%s is %v, not %v", name, got[name], want)
		}
	}
}
