package doctor

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

func TestOffsetLiesWithinItsBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		// The GPU's clock showed zero at this time, and runs up to 100 ppm fast or slow from base on.
		const zero, base = 1_234_567_891, 9_100_000_001_234_567_891 / 1000
		rate := 1 + (random.Float64()-0.5)*200e-6
		var rounds []round
		for now := int64(base); len(rounds) < 100; now += 50_000 {
			there, back := 400+random.Int64N(3000), 900+random.Int64N(3000)
			ticks := uint64(base-zero+int64(float64(now+there-base)*rate)) / 10
			rounds = append(rounds, round{now, now + there + back, ticks})
		}
		r := summarize(rounds, 100e6)
		turned := base + int64(float64(int64(r.Ticks)*10+zero-base)/rate)
		off := r.OffsetNs + int64(r.Ticks)*10 - turned
		if !r.Consistent || max(off, -off) > r.OffsetErrorNs+1 || r.OffsetErrorNs > r.MinNs/2+10 {
			t.Fatalf("%+v is off by %d ns", r, off)
		}
	}
}

func TestPercentilesAndAWrongRate(t *testing.T) {
	var rounds []round
	for i := range int64(200) {
		rounds = append(rounds, round{sent: i * 1e6, seen: i*1e6 + 200 - i, ticks: uint64(i) * 25_000})
	}
	if r := summarize(rounds, 100e6); r.MinNs != 1 || r.MedianNs != 100 || r.P99Ns != 198 || r.Consistent {
		t.Errorf("got %+v", r)
	}
}

// late is a GPU that gets to its queue only after the caller has given up.
type late struct {
	*sim.Device
	ctx      context.Context
	finished atomic.Bool
}

func (d *late) Submit(packet [64]byte, timeout time.Duration) error {
	<-d.ctx.Done()
	err := d.Device.Submit(packet, timeout)
	d.finished.Store(err == nil)
	return err
}

func TestTimeoutLetsTheQueueFinish(t *testing.T) {
	product, _ := counters.Lookup("mi300x")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	device := &late{Device: sim.New(sim.Config{Product: product}), ctx: ctx}
	_, err := MeasureLatency(ctx, device, product.XCCs, 5000)
	if !errors.Is(err, context.DeadlineExceeded) || !device.finished.Load() {
		t.Errorf("error %v, queue finished: %v", err, device.finished.Load())
	}
}
