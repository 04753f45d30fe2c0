package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// adder adds up raw samples in the plainest way, and checks that each XCC's come in order.
type adder struct {
	*testing.T
	header *capture.Header
	totals map[[3]int]uint64 // by stream, XCC and column
	ticks  map[[2]int]uint64
	sum    *capture.Summary
}

func newAdder(t *testing.T, h *capture.Header) *adder {
	return &adder{t, h, map[[3]int]uint64{}, map[[2]int]uint64{}, capture.NewSummary(h)}
}

func (l *adder) Write(records ...capture.Record) {
	l.sum.Add(records...)
	for _, record := range records {
		if err := l.header.Check(record); err != nil {
			l.Error(err)
		}
		s, ok := record.(*capture.Samples)
		for row := 0; ok && row < s.Count; row++ {
			lane, ticks := [2]int{s.Stream, s.XCC}, capturetest.Ticks(s, row)
			if ticks <= l.ticks[lane] {
				l.Errorf("XCC %v goes back from tick %d to %d", lane, l.ticks[lane], ticks)
			}
			l.ticks[lane] = ticks
			for i, c := range l.header.Streams[s.Stream].Columns {
				l.totals[[3]int{s.Stream, s.XCC, i}] += uint64(capturetest.Value(s, row, &c))
			}
		}
	}
}

func (l *adder) Flush() {}

// deliveries passes those of a made-up recording, with gaps and kernels, to each of some functions.
func deliveries(h *capture.Header, count int, seed uint64, to ...func(...capture.Record)) {
	random := rand.New(rand.NewPCG(seed, 15))
	var series [][2]*capturetest.Series
	for i := range h.Streams {
		series = append(series, [2]*capturetest.Series{capturetest.NewSeries(h, i, 0), capturetest.NewSeries(h, i, 1)})
	}
	for n := range count {
		var records []capture.Record
		stream := n % len(series)
		for _, xcc := range series[stream] {
			lost := random.IntN(100) == 0
			if lost {
				xcc.Next(7, nil)
			}
			s := xcc.Next(1+random.IntN(600), nil)
			if lost {
				s.Gaps = []capture.Gap{{Missing: 7, StartTicks: s.StartTicks}}
			}
			records = append(records, s)
		}
		records = append(records, &capture.Trace{Kernels: make([]capture.Kernel, 3)})
		if n >= count-len(series) {
			records = append(records, &capture.Span{Stream: stream})
		}
		for _, write := range to {
			write(records...)
		}
	}
}

func TestAStalledOutputCostsResolutionAndNoCount(t *testing.T) {
	const sumRoom = 40 << 10
	for seed := range uint64(4) {
		h := capturetest.Header(2, 2, 5, 2)
		want, got, q := newAdder(t, h), newAdder(t, h), New(h, make([]byte, 1<<20), Sum)
		q.sumRoom = sumRoom
		deliveries(h, 600, seed, want.Write, func(records ...capture.Record) {
			q.Add(records)
			if size := q.waitingSize(); size > sumRoom+4<<10 {
				t.Fatalf("%d bytes wait", size)
			}
		})
		q.Start(got)
		q.Finish()
		if !maps.Equal(got.totals, want.totals) || !maps.Equal(got.ticks, want.ticks) {
			t.Errorf("totals %v until %v, want %v until %v", got.totals, got.ticks, want.totals, want.ticks)
		}
		summed := got.sum.SummedSamples
		got.sum.SummedSamples = 0
		if got.sum.Counts != want.sum.Counts || got.sum.Kernels != 1800 || got.sum.LastNs != want.sum.LastNs {
			t.Errorf("%+v, want %+v", got.sum, want.sum)
		}
		if whole := want.sum.Samples - summed; whole == 0 || whole > 1<<20/192 || q.sumRoom != sumRoom {
			t.Errorf("%d samples stayed whole, and the room is now %d", whole, q.sumRoom)
		}
	}
}

func TestAnOutputThatKeepsUpGetsEverySample(t *testing.T) {
	h := capturetest.Header(1, 2, 5, 2)
	want, got := newAdder(t, h), newAdder(t, h)
	q := New(h, make([]byte, 1<<20), Sum)
	q.Start(got)
	deliveries(h, 50, 1, want.Write, func(records ...capture.Record) {
		q.Add(records)
		q.Sync()
	})
	q.Finish()
	if !maps.Equal(got.totals, want.totals) || got.sum.Counts != want.sum.Counts {
		t.Errorf("%+v, want %+v", got.sum.Counts, want.sum.Counts)
	}
}

func TestAQueueThatSkipsKeepsWholeSamplesAndEveryEvent(t *testing.T) {
	h := capturetest.Header(1, 2, 5, 2)
	want, got, q := newAdder(t, h), newAdder(t, h), New(h, make([]byte, 1<<20), Skip)
	kept := newAdder(t, h)
	deliveries(h, 100, 3, want.Write, func(records ...capture.Record) {
		if !q.Add(records) {
			kept.Write(records...)
		}
	})
	q.Start(got)
	q.Finish()
	if s := got.sum; s.Samples == want.sum.Samples || s.SummedSamples != 0 || s.Kernels != 300 {
		t.Errorf("%+v, of %+v", s, want.sum.Counts)
	}
	if len(got.totals) == 0 || !maps.Equal(got.totals, kept.totals) {
		t.Errorf("totals %v, want those of the deliveries that found room: %v", got.totals, kept.totals)
	}
}

func TestWhatIsGivenUpCountsAsLost(t *testing.T) {
	h := capturetest.Header(2, 2, 5, 2)
	want, got, q := newAdder(t, h), newAdder(t, h), New(h, make([]byte, 1<<20), Sum)
	q.eventRoom = 10*len(new(capture.TracePacker).Pack(&capture.Trace{Kernels: make([]capture.Kernel, 3)})) - 1
	deliveries(h, 100, 2, want.Write, func(records ...capture.Record) { q.Add(records) })
	q.Hurry()
	q.Start(got)
	q.Finish()
	if s := got.sum; s.Samples != 0 || s.LostSamples != want.sum.Samples || s.Kernels != 30 || s.Dropped != 270 {
		t.Errorf("%+v, of %+v", s, want.sum.Counts)
	}
}

func TestAQueueThatCanJoinNothingWaits(t *testing.T) {
	q := New(capturetest.Header(1, 1, 1, 0), nil, Sum)
	q.sumRoom = smallSize
	note := []capture.Record{&capture.Note{}}
	q.Add(slices.Repeat(note, 2))
	added := make(chan bool)
	go func() { added <- q.Add(note) }()
	select {
	case <-added:
		t.Fatal("it has grown past its budget")
	case <-time.After(20 * time.Millisecond):
	}
	entries, _, _ := q.take()
	q.release(entries)
	<-added
}

func TestAnArenaLendsNoByteTwice(t *testing.T) {
	a, random := arena{memory: make([]byte, 1<<20)}, rand.New(rand.NewPCG(1, 2))
	var lent []extent
	for range 2000 {
		size := 1 + random.IntN(300<<10)
		e := a.take(size)
		overlaps := func(other extent) bool { return e.from < other.to && other.from < e.to }
		switch {
		case e == extent{} && len(lent) == 0, e != extent{} && e.to-e.from < size, slices.ContainsFunc(lent, overlaps):
			t.Fatalf("%v for %d bytes, beside %v", e, size, lent)
		case e != extent{}:
			lent = append(lent, e)
		default:
			at := random.IntN(len(lent))
			a.give(lent[at])
			lent = slices.Delete(lent, at, at+1)
		}
	}
}
