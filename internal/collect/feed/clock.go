package feed

import (
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/rocspm/rocspm/spm"
)

// maxPoints bounds a Clock's memory. At one delivery in 20 ms, the last 40 seconds are kept exactly.
const maxPoints = 4096

// Clock converts a GPU's ticks to CLOCK_BOOTTIME along the lines that its samples were given. A kernel
// that is converted here lies on its samples, however wrong the readings of the clocks were. Its methods
// may be called from several goroutines.
type Clock struct {
	nsPerTick float64

	mu sync.Mutex
	// points are where one line ends and the next begins, in increasing order.
	points []spm.ClockPair
	// ahead is where the latest line is heading. The next delivery may bend the line before it gets there.
	ahead spm.ClockPair
}

// Anchor gives the clock a reading to convert by until the first samples come.
func (c *Clock) Anchor(reading spm.ClockPair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addPoint(reading)
}

// follow extends the clock by the line of a delivery's first chunk. All XCCs steer for the same readings,
// so one stands for the others.
func (c *Clock) follow(d *spm.Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.points); n > 0 && d.BeganNs != 0 && d.Clock.Ticks < c.points[n-1].Ticks &&
		d.Clock.Ns > c.points[n-1].Ns+int64(time.Second) {
		c.points, c.ahead = nil, spm.ClockPair{} // The GPU has been reset, and its clock with it.
	}
	if len(d.Chunks) > 0 {
		c.addPoint(d.Chunks[0].Earlier)
		c.ahead = d.Chunks[0].Later
	}
	if d.EndedNs != 0 && len(c.points) > 0 {
		c.addPoint(spm.ClockPair{Ticks: d.Clock.Ticks, Ns: c.convert(d.Clock.Ticks)})
		c.ahead = spm.ClockPair{}
	}
}

// addPoint passes over a point that would take time backwards. When there are too many, it drops every
// other one of the older half, so a kernel that began hours ago still has points around its beginning.
func (c *Clock) addPoint(p spm.ClockPair) {
	if n := len(c.points); n > 0 && (p.Ticks <= c.points[n-1].Ticks || p.Ns <= c.points[n-1].Ns) {
		return
	}
	if len(c.points) == maxPoints {
		for i := range maxPoints / 4 {
			c.points[i] = c.points[2*i]
		}
		c.points = slices.Delete(c.points, maxPoints/4, maxPoints/2)
	}
	c.points = append(c.points, p)
}

// Ns converts a tick. The result is final if no later delivery can change it. It is 0 if the clock has
// had neither a reading nor a sample.
func (c *Clock) Ns(ticks uint64) (ns int64, final bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.points) == 0 {
		return 0, false
	}
	return c.convert(ticks), ticks <= c.points[len(c.points)-1].Ticks
}

// convert goes by the nominal rate outside the known lines.
func (c *Clock) convert(ticks uint64) int64 {
	next := sort.Search(len(c.points), func(i int) bool { return c.points[i].Ticks > ticks })
	from, rate := c.points[max(next-1, 0)], c.nsPerTick
	switch {
	case next == 0:
	case next < len(c.points):
		rate = slope(from, c.points[next])
	case c.ahead.Ticks <= from.Ticks || c.ahead.Ns <= from.Ns:
	case ticks < c.ahead.Ticks:
		rate = slope(from, c.ahead)
	default:
		from = c.ahead
	}
	return from.Ns + int64(math.Round(rate*float64(int64(ticks-from.Ticks))))
}

func slope(a, b spm.ClockPair) float64 { return float64(b.Ns-a.Ns) / float64(b.Ticks-a.Ticks) }
