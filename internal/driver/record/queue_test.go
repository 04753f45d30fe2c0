package record

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// ledger adds up raw samples in the plainest way, and checks that each XCC's come in order.
type ledger struct {
	*testing.T
	header *capture.Header
	totals map[[3]int]uint64 // by stream, XCC and column
	ticks  map[[2]int]uint64
	sum    *capture.Summary
}

func newLedger(t *testing.T, h *capture.Header) *ledger {
	return &ledger{t, h, map[[3]int]uint64{}, map[[2]int]uint64{}, capture.NewSummary(h)}
}

func (l *ledger) write(records ...capture.Record) {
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
		want, got, q := newLedger(t, h), newLedger(t, h), newQueue(h, make([]byte, 1<<20))
		q.sumRoom = sumRoom
		o := newOutlet(q, got.write, func() {})
		deliveries(h, 600, seed, want.write, func(records ...capture.Record) {
			q.add(records)
			if size := q.waitingSize(); size > sumRoom+4<<10 {
				t.Fatalf("%d bytes wait", size)
			}
		})
		o.start()
		o.finish()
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
	want, got := newLedger(t, h), newLedger(t, h)
	written := make(chan struct{}, 1)
	o := newOutlet(newQueue(h, make([]byte, 1<<20)), got.write, func() { written <- struct{}{} })
	o.start()
	deliveries(h, 50, 1, want.write, func(records ...capture.Record) {
		o.add(records)
		for waiting := true; waiting; {
			o.nudge()
			<-written
			o.mu.Lock()
			waiting = len(o.entries) > 0
			o.mu.Unlock()
		}
	})
	o.finish()
	if !maps.Equal(got.totals, want.totals) || got.sum.Counts != want.sum.Counts {
		t.Errorf("%+v, want %+v", got.sum.Counts, want.sum.Counts)
	}
}

func TestWhatIsGivenUpCountsAsLost(t *testing.T) {
	h := capturetest.Header(2, 2, 5, 2)
	want, got, q := newLedger(t, h), newLedger(t, h), newQueue(h, make([]byte, 1<<20))
	q.eventRoom = 30*smallSize - 1
	deliveries(h, 100, 2, want.write, func(records ...capture.Record) { q.add(records) })
	o := newOutlet(q, got.write, func() {})
	o.hurried.Store(true)
	o.start()
	o.finish()
	if s := got.sum; s.Samples != 0 || s.LostSamples != want.sum.Samples || s.Kernels != 30 || s.Dropped != 270 {
		t.Errorf("%+v, of %+v", s, want.sum.Counts)
	}
}

func TestAQueueThatCanJoinNothingWaits(t *testing.T) {
	q := newQueue(capturetest.Header(1, 1, 1, 0), nil)
	q.sumRoom = smallSize
	note := []capture.Record{&capture.Note{}}
	q.add(slices.Repeat(note, 2))
	added := make(chan bool)
	go func() { added <- q.add(note) }()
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
