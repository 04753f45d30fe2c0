package capture_test

import (
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

func TestPackerKeepsEverySample(t *testing.T) {
	h := capturetest.Header(1, 1, 5, 2)
	packer, decoder, series := capture.NewPacker(h), capture.NewDecoder(h), capturetest.NewSeries(h, 0, 0)
	for _, count := range []int{300*capture.MaxPieceRows + 1, 0, 1, capture.MaxPieceRows} {
		raw, before, after := series.Next(count, nil), &capture.Span{Begin: true}, &capture.Span{}
		packed := capturetest.Packed(packer, []capture.Record{before, raw, after})
		if packed[0] != before || packed[len(packed)-1] != after {
			t.Fatalf("%d samples: the other records have moved", count)
		}
		row := 0
		for _, record := range packed[1 : len(packed)-1] {
			s := record.(*capture.Samples)
			err := decoder.Decode(s, func(b *capture.Batch) error {
				for i := range b.Rows {
					columns := h.Streams[0].Columns
					if b.Ticks[i] != capturetest.Ticks(raw, row) ||
						uint32(b.Values[0].U16[i]) != capturetest.Value(raw, row, &columns[0]) ||
						b.Values[6].U32[i] != capturetest.Value(raw, row, &columns[6]) {
						t.Fatalf("row %d of %d has changed", row, count)
					}
					row++
				}
				return nil
			})
			if err != nil || !s.Packed || s.LastTicks() != capturetest.Ticks(raw, row-1) {
				t.Fatalf("the piece that ends at row %d of %d: %v", row, count, err)
			}
		}
		if row != count {
			t.Errorf("%d of %d samples", row, count)
		}
	}
}
