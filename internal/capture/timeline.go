package capture

import (
	"math"
	"math/bits"
)

// Timeline takes GPU ticks to CLOCK_BOOTTIME in integers, so that no nanosecond is lost above 2^53.
type Timeline struct {
	origin          ClockPair
	whole, fraction uint64 // nanoseconds per tick; fraction is in units of 2^-64
}

// Timeline returns the line through the two clock pairs of s. If they are not in order, it is the
// line through the earlier one at the device's nominal rate.
func (h *Header) Timeline(s *Samples) Timeline {
	ticks, ns := s.Later.Ticks-s.Earlier.Ticks, uint64(s.Later.Ns-s.Earlier.Ns)
	if s.Later.Ticks <= s.Earlier.Ticks || s.Later.Ns <= s.Earlier.Ns {
		hz := h.Device(h.Streams[s.Stream].GPU).TickHz
		ticks, ns = uint64(max(1, math.Round(hz))), 1e9
	}
	// Rounding the slope up makes the product, which is rounded down, exact at both pairs.
	fraction, rest := bits.Div64(ns%ticks, 0, ticks)
	if rest != 0 {
		fraction++
	}
	return Timeline{s.Earlier, ns / ticks, fraction}
}

// Ns returns the time of a tick. It never falls as ticks rise.
func (t Timeline) Ns(ticks uint64) int64 {
	if ticks < t.origin.Ticks {
		return t.origin.Ns - t.scale(t.origin.Ticks-ticks)
	}
	return t.origin.Ns + t.scale(ticks-t.origin.Ticks)
}

func (t Timeline) scale(ticks uint64) int64 {
	high, _ := bits.Mul64(ticks, t.fraction)
	return int64(ticks*t.whole + high)
}
