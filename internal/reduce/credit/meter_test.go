package credit

import (
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

func TestAMeterWaitsForEveryXCCThatItHasRoomFor(t *testing.T) {
	layout, err := ledger.NewLayout(capturetest.Header(1, 2, 0, 1))
	if err != nil {
		t.Fatal(err)
	}
	g := &gpu{GPU: layout.GPUs[0]}
	defer g.close()
	var hits []float64
	m := g.addMeter(1, func(_ int32, row []float64) { hits = append(hits, row[metrics.SumCounters]) })
	m.slots = 2
	for i := range int64(5) {
		m.list(100*i, 100*i, 100*i+100, 0)
	}
	m.pieces.seal()
	for _, values := range [][]uint32{{1, 2, 3, 4}, {10, 20, 30, 40}} {
		var sums prefix.Sums
		b := &capture.Batch{Rows: 4, Time: []int64{100, 200, 300, 400}, Values: []capture.Values{{U32: values}}}
		sums.Load(b, nil, &g.Streams[0])
		var more additions
		m.measure(&more, &sums)
		m.add(&more, 0)
	}
	m.finish()
	if !slices.Equal(hits, []float64{1, 2, 33, 44, 0}) {
		t.Errorf("%v", hits)
	}
}

func TestAMeterEmitsAStretchOnceHoweverManyChunksItReaches(t *testing.T) {
	layout, err := ledger.NewLayout(capturetest.Header(1, 1, 0, 1))
	if err != nil {
		t.Fatal(err)
	}
	g := &gpu{GPU: layout.GPUs[0]}
	defer g.close()
	const stretches = 3 * chunkPieces
	var got, want []float64
	m := g.addMeter(1, func(_ int32, row []float64) { got = append(got, row[metrics.SumNs]) })
	for i := range int64(stretches) {
		length := int64(5)
		if i%500 == 0 {
			length = 10 * (stretches - i)
		}
		m.list(10*i, 10*i, 10*i+length, 0)
		want = append(want, float64(length))
	}
	m.pieces.seal()
	for ns := int64(0); ns < 10*stretches; ns += 1024 {
		var sums prefix.Sums
		var more additions
		values := []capture.Values{{U32: []uint32{1}}}
		sums.Load(&capture.Batch{Rows: 1, StartNs: ns, Time: []int64{ns + 1024}, Values: values}, nil, &g.Streams[0])
		m.measure(&more, &sums)
		m.add(&more, 0)
		m.emitUntil(ns + 1024)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d stretches were emitted, of %d, or their times are wrong", len(got), len(want))
	}
}
