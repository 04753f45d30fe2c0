package doctor

import (
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func TestBusyWithoutWavesIsAWarning(t *testing.T) {
	for busy, want := range map[uint16]Status{0: OK, 1000: Warn} {
		o := &observations{stream: capture.Stream{
			Interval: 1000, Columns: []capture.Column{{Counter: largeCounter}, {Counter: metrics.BusyCounter}},
		}}
		o.countWaveless(&capture.Batch{
			Rows: 3, Values: []capture.Values{{U32: []uint32{9, 0, 0}}, {U16: []uint16{1000, busy, busy}}},
		})
		if got := o.checkIdle(); got.Status != want || o.waveless != 2 {
			t.Errorf("busy for %d cycles: %+v, of %d samples", busy, got, o.waveless)
		}
	}
}
