package plan

import (
	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
)

// Rates of driver data from one GPU, in bytes a second.
const (
	comfortableRate = 500e6 // the default interval grows to stay under this
	riskyRate       = 3e9   // above this, loss is likely
)

// shortestUseful is the interval below which rocspm would rather let a counter saturate. Only sums
// of things in flight need less.
const shortestUseful = 64

// dataRate returns the bytes a second that the driver delivers for a layout at the peak clock.
func dataRate(l *aqlprofile.Layout) float64 { return rateAt(l, l.Interval) }

func rateAt(l *aqlprofile.Layout, interval int) float64 {
	return float64(l.SegmentSize()*l.Product.XCCs) * l.Product.ClockHz / float64(interval)
}

// safeInterval returns the longest interval in which a counter cannot reach all ones. It may be 0.
func safeInterval(p counters.Product, c sampledCounter) int {
	largest := float64(uint64(1)<<c.bits - 2)
	return int(min(largest/p.MaxPerCycle(c.Counter), aqlprofile.MaxInterval)) &^ (aqlprofile.MinInterval - 1)
}

// defaultInterval starts from AMD's default, doubles it while the data rate is over maxRate, and then
// shortens it until no counter can saturate or wrap.
func defaultInterval(l *aqlprofile.Layout, maxRate float64) int {
	interval := aqlprofile.DefaultInterval
	for rateAt(l, interval) > maxRate && interval < aqlprofile.MaxInterval {
		interval = min(2*interval, aqlprofile.MaxInterval)
	}
	for _, c := range sampled(l) {
		if safe := safeInterval(l.Product, c); safe >= shortestUseful {
			interval = min(interval, safe)
		}
	}
	return interval
}
