package bins

import (
	"math"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

// binEdges is where the edges lie. Times inside this package count from origin, and bin n is the time
// from n*every to (n+1)*every.
type binEdges struct {
	origin, every int64
	// What lies before from or after to is left out.
	from, to int64
}

func newBinEdges(h *capture.Header, o Options) binEdges {
	origin := capture.ClampNs(h.StartNs) + capture.ClampNs(int64(o.Window.From))
	g := binEdges{origin: origin, every: int64(o.Every), from: math.MinInt64, to: math.MaxInt64}
	if o.Window.From != 0 {
		g.from = 0
	}
	if o.Window.To != 0 {
		g.to = o.Window.Bounds(h).ToNs - origin
	}
	return g
}

func (g *binEdges) since(ns int64) int64 { return capture.ClampNs(ns) - g.origin }

func (g *binEdges) bin(t int64) int64 {
	n := t / g.every
	if t%g.every < 0 {
		n--
	}
	return n
}

// end returns when a bin ends.
func (g *binEdges) end(bin int64) int64 { return min((bin+1)*g.every, g.to) }

// pace is how long the samples of a stream can take, in nanoseconds.
type pace struct {
	// shortest is the length of a sample at the peak clock.
	shortest int64
	// longest is the most that a timestamp can advance, with no gap to explain it, and still be believed.
	longest int64
	tick    float64
}

func newPace(d *capture.Device, s *capture.Stream, every time.Duration) pace {
	const (
		// slowestCycle is in nanoseconds. It allows for 16 merged intervals at a clock of 16 MHz.
		slowestCycle = 1000
		// maxSpread is the most bins that one sample may be shared among.
		maxSpread = 1 << 16
	)
	longest := max(float64(s.Interval)*slowestCycle, float64(10*time.Millisecond))
	longest = min(longest, float64(time.Second), float64(every)*maxSpread)
	p := pace{longest: int64(longest)}
	if d.ClockHz > 0 {
		p.shortest = int64(min(float64(s.Interval)*1e9/d.ClockHz, longest))
	}
	if d.TickHz >= 1 {
		p.tick = 1e9 / d.TickHz
	}
	return p
}
