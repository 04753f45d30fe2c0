package spm

import "math"

const (
	// horizonNs is how far ahead a new line meets the measured clock. Correcting over this time, and not at
	// once, averages away the jitter of the readings.
	horizonNs = 20e6
	// rateWindowNs is the shortest time over which the rate is measured, once that much has passed.
	rateWindowNs = 1e9
	// A reading with a larger error was interrupted, and is used only for lack of a recent one.
	goodErrorNs = 20e3
)

// reading is a measured clock pair, with a bound on the error of its Ns.
type reading struct {
	ClockPair
	errorNs int64
}

// line converts ticks to nanoseconds, along the straight line through two clock pairs.
type line struct{ earlier, later ClockPair }

func (l line) at(ticks uint64) ClockPair {
	slope := float64(l.later.Ns-l.earlier.Ns) / float64(l.later.Ticks-l.earlier.Ticks)
	return ClockPair{ticks, l.earlier.Ns + int64(math.Ceil(slope*float64(int64(ticks-l.earlier.Ticks))))}
}

// clock follows the GPU's clock as it drifts against the host's.
type clock struct {
	nsPerTick float64
	latest    reading
	// The rate is measured from base to latest. When newer is old enough, it becomes the base.
	base, newer reading
}

func newClock(tickHz float64, first reading) *clock {
	return &clock{nsPerTick: 1e9 / tickHz, latest: first, base: first, newer: first}
}

// observe takes a new reading, unless it is out of order or was interrupted.
func (c *clock) observe(r reading) {
	if r.Ticks <= c.latest.Ticks || r.Ns <= c.latest.Ns {
		return
	}
	if r.errorNs > max(goodErrorNs, c.latest.errorNs) && r.Ns-c.latest.Ns < rateWindowNs {
		return
	}
	c.latest = r
	if r.Ns-c.newer.Ns > rateWindowNs {
		c.base, c.newer = c.newer, r
	}
	// Until the readings fix the rate to 50 ppm, the nominal one is as good.
	if elapsed := r.Ns - c.base.Ns; float64(elapsed)*50e-6 > float64(r.errorNs+c.base.errorNs)+c.nsPerTick {
		c.nsPerTick = float64(elapsed) / float64(r.Ticks-c.base.Ticks)
	}
}

// ticks converts a length of time.
func (c *clock) ticks(ns float64) uint64 { return uint64(ns / c.nsPerTick) }

// lineFrom returns a line that starts at from, so that times stay continuous, and that meets the
// measured clock a little after both from and the latest reading.
func (c *clock) lineFrom(from ClockPair) line {
	ticks := max(from.Ticks, c.latest.Ticks) + c.ticks(horizonNs)
	ns := c.latest.Ns + int64(math.Round(float64(ticks-c.latest.Ticks)*c.nsPerTick))
	return line{from, ClockPair{ticks, max(ns, from.Ns+horizonNs/2)}}
}
