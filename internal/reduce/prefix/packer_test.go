package prefix_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// The three instances together pass 32 bits, and in some batches a timestamp leaps by a day.
func TestPackedSumsComeBackAsTheyWouldBeLoaded(t *testing.T) {
	h, random := capturetest.Header(1, 1, 0, 3), rand.New(rand.NewPCG(1, 28))
	for i := range h.Streams[0].Columns {
		h.Streams[0].Columns[i].Counter = metrics.BusyCounter
	}
	layout, preparer := &metrics.NewLayout(h, h.Devices[0]).Streams[0], bins.NewPreparer(h, capture.Window{})
	var packer prefix.Packer
	for n := range 200 {
		b := &capture.Batch{Rows: 1 + random.IntN(300), StartNs: h.StartNs, Values: make([]capture.Values, 3)}
		for row, ns := 0, b.StartNs; row < b.Rows; row++ {
			if ns += 2000 + random.Int64N(50); n%4 == 0 && row == 7 {
				ns += int64(24 * time.Hour)
			}
			b.Time, b.Ticks, b.Flags = append(b.Time, ns), append(b.Ticks, uint64(ns/10)), append(b.Flags, 0)
			for i := range b.Values {
				b.Values[i].U32 = append(b.Values[i].U32, random.Uint32()>>(n%3*10))
			}
		}
		var piece bins.Piece
		var want, got prefix.Sums
		preparer.Prepare(&piece, b)
		want.Load(b, nil, layout)
		for packed := packer.Append(packer.Append(nil, b, nil, layout), b, &piece, layout); len(packed) > 0; {
			packed = packer.Unpack(&got, packed, layout.Width())
			if !slices.Equal(got.Edges, want.Edges) || !slices.Equal(got.Values, want.Values) {
				t.Fatalf("batch %d ends with %v, want %v", n, got.At(got.Rows()), want.At(want.Rows()))
			}
		}
	}
}
