package events

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// The GPUs' events reach a queue out of order, and so do the times of those that it drops.
func TestTimesMayBeOmittedInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 28))
	for range 100 {
		var p Pauses
		// Item n stands for the time from n to n+1.
		omitted := make([]bool, 120)
		for range 8 {
			from := 1 + random.Int64N(100)
			to := from + 1 + random.Int64N(12)
			p.Omit(capture.Bounds{FromNs: from, ToNs: to})
			for n := from; n < to; n++ {
				omitted[n] = true
			}
		}
		for from := range int64(110) {
			if got, want := p.Omits(from, from+3), !slices.Contains(omitted[from:from+3], false); got != want {
				t.Fatalf("of %v, the time from %d is omitted: %v, want %v", p.omitted, from, got, want)
			}
		}
	}
}
