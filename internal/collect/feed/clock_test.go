package feed

import (
	"math/rand/v2"
	"testing"

	"github.com/rocspm/rocspm/spm"
)

func delivery(earlier, later spm.ClockPair) *spm.Delivery {
	return &spm.Delivery{Chunks: []spm.Chunk{{Earlier: earlier, Later: later}}}
}

func TestClockFollowsTheSamplesLines(t *testing.T) {
	pair := func(ticks uint64, ns int64) spm.ClockPair { return spm.ClockPair{Ticks: ticks, Ns: ns} }
	c := Clock{nsPerTick: 10}
	c.Anchor(pair(100, 1000))
	c.follow(delivery(pair(200, 2000), pair(400, 4200)))
	c.follow(delivery(pair(300, 3100), pair(500, 4900)))
	for _, want := range []struct {
		ticks uint64
		ns    int64
		final bool
	}{{50, 500, true}, {150, 1500, true}, {250, 2550, true}, {400, 4000, false}, {600, 5900, false}} {
		if ns, final := c.Ns(want.ticks); ns != want.ns || final != want.final {
			t.Errorf("got %d, %v, want %+v", ns, final, want)
		}
	}

	// The last line holds to the end of its span, whatever the first reading of the next one says.
	c.follow(&spm.Delivery{EndedNs: 4000, Clock: pair(400, 3990)})
	c.follow(delivery(pair(1400, 15000), pair(1600, 17000)))
	for ticks, want := range map[uint64]int64{350: 3550, 900: 9500, 1500: 16000} {
		if ns, _ := c.Ns(ticks); ns != want {
			t.Errorf("tick %d is at %d ns, want %d", ticks, ns, want)
		}
	}
}

// The GPU's clock runs 50 ppm slow, and each point is up to 1 us late.
func TestAnHourOfPointsTakesBoundedMemory(t *testing.T) {
	const step, points = 2_000_000, 180_000
	truth := func(ticks uint64) int64 { return int64(float64(ticks) * 10.0005) }
	random, c := rand.New(rand.NewPCG(1, 2)), Clock{nsPerTick: 10}
	for i := range uint64(points) {
		c.Anchor(spm.ClockPair{Ticks: i * step, Ns: truth(i*step) + random.Int64N(1000)})
	}
	if len(c.points) > maxPoints {
		t.Errorf("%d points are kept", len(c.points))
	}
	for range 1000 {
		ticks := random.Uint64N((points - 1) * step)
		if ns, _ := c.Ns(ticks); ns < truth(ticks)-2 || ns > truth(ticks)+1002 {
			t.Fatalf("tick %d is at %d ns, want %d", ticks, ns, truth(ticks))
		}
	}
}
