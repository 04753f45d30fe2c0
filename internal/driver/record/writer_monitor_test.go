package record

import (
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
)

func TestTheMonitorCountsEverySampleOnceWhoeverDecodesIt(t *testing.T) {
	for resolution, borrows := range map[time.Duration]bool{0: false, time.Millisecond: true} {
		h := capturetest.Header(1, 4, 3, 1)
		config := Config{
			Outputs: []string{filepath.Join(t.TempDir(), "run.spm")},
			Export:  write.Options{Live: true, Resolution: resolution},
		}
		w := newWriter(newConsole(io.Discard))
		if err := w.create(h, &config); err != nil {
			t.Fatal(err)
		}
		if err := w.startMonitor(h, live.Triggers{}); err != nil || w.borrowing != borrows {
			t.Fatalf("at %v, borrowing is %v: %v", resolution, w.borrowing, err)
		}
		w.open(h, nil)
		records := capturetest.Records(h, 10, 3000)
		w.write(records[:len(records)-1]...)
		if _, err := w.close(capture.End{Complete: true}); err != nil {
			t.Fatal(err)
		}
		if err := w.monitor.Close(); err != nil {
			t.Fatal(err)
		}
		w.monitor.Tick(h.StartNs)
		got := w.monitor.Snapshot(h.StartNs).GPUs[0].Totals.Counters
		for name, want := range countRaw(&h.Streams[0], records) {
			if got[name].Sum != want {
				t.Errorf("at %v, %s is %v, want %v", resolution, name, got[name].Sum, want)
			}
		}
	}
}

func countRaw(stream *capture.Stream, records []capture.Record) map[string]float64 {
	totals := map[string]float64{}
	for _, record := range records {
		s, ok := record.(*capture.Samples)
		for row := 0; ok && row < s.Count; row++ {
			for i := range stream.Columns {
				totals[stream.Columns[i].Counter] += float64(capturetest.Value(s, row, &stream.Columns[i]))
			}
		}
	}
	return totals
}
