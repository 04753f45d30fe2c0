package prefix_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestStraddlingRowsAreDividedByTime(t *testing.T) {
	h := kt.Header(1, 1, kt.L2)
	var sums prefix.Sums
	sums.Load(kt.Batch(0, 0, 0, []uint32{10, 100, 1000}, []uint32{0, 4, 0}), nil,
		&metrics.NewLayout(h, h.Devices[0]).Streams[0])
	for times, want := range map[[2]int64][]float64{
		{0, 300}: {300, 3, 1110, 4}, {50, 225}: {175, 1.75, 355, 4}, {125, 150}: {25, 0.25, 25, 1},
	} {
		got := make([]float64, sums.Width)
		span := prefix.Span{Sums: &sums}
		span.MoveTo(kt.Origin+times[0], kt.Origin+times[1])
		span.AddTo(got)
		if !slices.Equal(got, want) {
			t.Errorf("%v: %v, want %v", times, got, want)
		}
	}
}

func TestAPieceGivesTheSameSumsAsItsBatch(t *testing.T) {
	h := kt.Header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES", "TCC_HIT", "SQ_WAVE_CYCLES"})
	h.StartNs = kt.Origin
	layout, random := &metrics.NewLayout(h, h.Devices[0]).Streams[0], rand.New(rand.NewPCG(1, 1))
	columns := make([][]uint32, 4)
	for i := range 4 * 101 {
		columns[i%4] = append(columns[i%4], random.Uint32N(1000))
	}
	b := kt.Batch(0, 0, 0, columns...)
	var piece bins.Piece
	bins.New(h, bins.Options{Every: time.Millisecond, Detail: bins.GPU}, nil).Prepare(&piece, b)
	var with, without prefix.Sums
	with.Load(b, &piece, layout)
	without.Load(b, nil, layout)
	if len(layout.Clock.Timed) != 2 || !slices.Equal(with.Values, without.Values) {
		t.Errorf("with the piece: %v\nwithout: %v", with.At(b.Rows), without.At(b.Rows))
	}
}
