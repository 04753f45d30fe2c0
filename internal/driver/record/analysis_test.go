package record

import (
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/write"
)

func TestTheMonitorCountsEverySampleOnceWhateverElseNeedsThem(t *testing.T) {
	for _, resolution := range []time.Duration{0, time.Millisecond} {
		h := capturetest.Header(1, 4, 3, 1)
		r := &recorder{header: h, console: newConsole(io.Discard), Config: Config{
			Outputs: []string{filepath.Join(t.TempDir(), "run.spm")},
			Export:  write.Options{Resolution: resolution},
			Clock:   func() int64 { return h.StartNs },
		}}
		r.records = newFanOut(r.console, r.Clock)
		if err := errors.Join(r.createFiles(), r.addConsumers()); err != nil {
			t.Fatal(err)
		}
		r.records.open(nil)
		records := capturetest.Records(h, 10, 3000)
		r.records.write(records[:len(records)-1]...)
		if !r.endRecords(capture.End{Complete: true}) || r.outputs.failure() != nil {
			t.Fatal(r.outputs.failure())
		}
		r.analysis.monitor.Tick(h.StartNs)
		got := r.present().GPUs[0].Totals.Counters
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
