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

// Times sets dst[i] to the time of ticks[i]. A tick that runs backwards gets the time of the one before.
func (t Timeline) Times(dst []int64, ticks []uint64) {
	dst = dst[:len(ticks)]
	i, latest := 0, uint64(0)
	for ; i < len(ticks) && ticks[i] < t.origin.Ticks; i++ {
		latest = max(latest, ticks[i])
		dst[i] = t.Ns(latest)
	}
	scaleAll(dst[i:], ticks[i:], t.origin.Ticks, t.origin.Ns, t.whole, t.fraction)
}

// scaleAll handles the usual case of Times. It is not inlined, so that its loop keeps everything in registers.
//
//go:noinline
func scaleAll(dst []int64, ticks []uint64, from uint64, ns int64, whole, fraction uint64) {
	dst = dst[:len(ticks)]
	latest := from
	for i, tick := range ticks {
		latest = max(latest, tick)
		high, _ := bits.Mul64(latest-from, fraction)
		dst[i] = ns + int64((latest-from)*whole+high)
	}
}

func (t Timeline) scale(ticks uint64) int64 {
	high, _ := bits.Mul64(ticks, t.fraction)
	return int64(ticks*t.whole + high)
}
