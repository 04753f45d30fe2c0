package flight

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// ticksSink keeps the timestamps that it is given.
type ticksSink struct {
	decoder *capture.Decoder
	ticks   []uint64
}

func (s *ticksSink) Close() error { return nil }

func (s *ticksSink) Write(records ...capture.Record) (err error) {
	for _, record := range records {
		if samples, ok := record.(*capture.Samples); ok && err == nil {
			err = s.decoder.Decode(samples, func(b *capture.Batch) error {
				s.ticks = append(s.ticks, b.Ticks...)
				return nil
			})
		}
	}
	return err
}

// snapshot copies one to a sink.
func snapshot(r *Ring, to capture.Sink, h *capture.Header, extra ...capture.Record) (s *capture.Summary, err error) {
	err = r.Snapshot(h, extra, func(src capture.Source) (err error) {
		s, err = capture.Copy(context.Background(), to, src, nil)
		return err
	})
	return s, err
}

func TestSnapshotIsTheEndOfTheRecording(t *testing.T) {
	const perWrite = 1000
	for name, c := range map[string]struct {
		writes int // in the window
		size   int64
		short  bool
	}{"bounded by time": {10, MinSize, false}, "bounded by memory": {1000, 4 * pageSize, true}} {
		t.Run(name, func(t *testing.T) {
			h := capturetest.Header(1, 1, 16, 4)
			ring, err := New(h, time.Duration(c.writes)*time.Second, c.size, func() int64 { return h.StartNs })
			if err != nil {
				t.Fatal(err)
			}
			defer ring.Close()
			now, series := h.StartNs, capturetest.NewSeries(h, 0, 0)
			ring.now = func() int64 { return now }
			var written []uint64
			for range 100 {
				now += int64(time.Second)
				samples := series.Next(perWrite, nil)
				for row := range perWrite {
					written = append(written, capturetest.Ticks(samples, row))
				}
				if err := ring.Write(samples); err != nil {
					t.Fatal(err)
				}
			}
			copied := *h
			sink := &ticksSink{decoder: capture.NewDecoder(h)}
			summary, err := snapshot(ring, sink, &copied)
			if err != nil || !summary.Complete() {
				t.Fatal(err, summary)
			}
			n := len(sink.ticks)
			if n == 0 || !slices.Equal(sink.ticks, written[len(written)-n:]) || !c.short && n != c.writes*perWrite {
				t.Errorf("got %d samples, or not the last ones", n)
			}
			if short := len(summary.Notes) > 0 && summary.Notes[0].Code == "ring_short"; short != c.short {
				t.Errorf("notes %v", summary.Notes)
			}
			if want := capturetest.Ns(written[len(written)-n-1]); copied.StartNs != want {
				t.Errorf("starts at %d, want %d", copied.StartNs, want)
			}
		})
	}
}

func TestARangeThatClosesDuringASnapshotIsInItOnce(t *testing.T) {
	h := capturetest.Header(1, 1, 16, 4)
	ring, err := New(h, time.Minute, MinSize, func() int64 { return h.StartNs })
	if err != nil {
		t.Fatal(err)
	}
	defer ring.Close()
	named := func(name string, endNs int64) capture.Marker {
		return capture.Marker{Name: name, Kind: capture.ThreadRange, BeginNs: 1, EndNs: endNs}
	}
	closed, open := named("step", 9), []capture.Marker{named("step", 5), named("epoch", 5)}
	if err := ring.Write(&capture.Span{Begin: true}, &capture.Trace{Markers: []capture.Marker{closed}}); err != nil {
		t.Fatal(err)
	}
	var got []capture.Marker
	_, err = snapshot(ring, capture.Visitor(func(record capture.Record) error {
		if trace, ok := record.(*capture.Trace); ok {
			got = append(got, trace.Markers...)
		}
		return nil
	}), new(*h), &capture.Trace{Markers: open})
	if err != nil || !slices.Equal(got, []capture.Marker{closed, open[1]}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWriterWaitsForASlowSnapshot(t *testing.T) {
	l, err := newLog(4 * pageSize)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.close() }()
	want := make([]byte, 3*pageSize+77)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	l.mark(mark{}, -1)
	_, _ = l.Write(want)
	tail := l.tail()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = l.Write(make([]byte, 20*pageSize))
	}()
	got, err := io.ReadAll(tail)
	tail.close()
	<-done
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("the snapshot was overwritten: %v", err)
	}
}

// spanSink keeps the spans that it is given.
type spanSink struct{ spans []capture.Span }

func (s *spanSink) Close() error { return nil }

func (s *spanSink) Write(records ...capture.Record) error {
	for _, record := range records {
		if span, ok := record.(*capture.Span); ok {
			s.spans = append(s.spans, *span)
		}
	}
	return nil
}

func TestSnapshotJustAfterAResumeEndsNoEarlier(t *testing.T) {
	h := capturetest.Header(1, 1, 16, 4)
	ring, err := New(h, time.Minute, MinSize, func() int64 { return h.StartNs })
	if err != nil {
		t.Fatal(err)
	}
	defer ring.Close()
	if err := ring.Write(&capture.Span{Begin: true, Ns: h.StartNs}); err != nil {
		t.Fatal(err)
	}
	var sink spanSink
	if _, err := snapshot(ring, &sink, new(*h)); err != nil || len(sink.spans) != 2 || sink.spans[1].Ns != h.StartNs {
		t.Errorf("spans %+v, %v", sink.spans, err)
	}
}
