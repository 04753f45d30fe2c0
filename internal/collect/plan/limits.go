package plan

import (
	"fmt"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
)

// Rates of driver data from one GPU, in bytes a second.
const (
	comfortableRate = 500e6 // the default interval grows to stay under this
	riskyRate       = 3e9   // above this, loss is likely
)

// shortestUseful is the interval below which rocspm would rather let a counter saturate. Only sums
// of things in flight need less.
const shortestUseful = 64

// ringSlack is what the driver keeps spare for a segment that overruns the end of its ring.
const ringSlack = 1024

// Rate returns the bytes a second that the driver delivers for a layout at the peak clock.
func Rate(l *aqlprofile.Layout) float64 { return rateAt(l, l.Interval) }

func rateAt(l *aqlprofile.Layout, interval int) float64 {
	return float64(l.SegmentSize()*l.Product.XCCs) * l.Product.ClockHz / float64(interval)
}

// safeInterval returns the longest interval in which a counter cannot reach all ones. It may be 0.
func safeInterval(p counters.Product, c counter) int {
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

func (p *Plan) warnLimits(l *aqlprofile.Layout) {
	var saturating, wrapping, unconfirmed []counter
	for _, c := range sampled(l) {
		switch risky := l.Interval > safeInterval(p.Product, c); {
		case risky && c.Block == "SQ" && c.bits == 16:
			wrapping = append(wrapping, c)
		case risky:
			saturating = append(saturating, c)
		}
		if c.Kind != counters.Count {
			unconfirmed = append(unconfirmed, c)
		}
	}
	if saturating != nil {
		p.warnf("at %d cycles %s can saturate, which reads low and is flagged: %s", l.Interval, list(saturating), p.cure(saturating))
	}
	if wrapping != nil {
		p.warnf("at %d cycles %s can wrap, with no sign of it: use --sq-bits 32; %s", l.Interval, list(wrapping), p.cure(wrapping))
	}
	if unconfirmed != nil {
		p.warnf("%s: what level and accumulating counters yield under SPM is unconfirmed", list(unconfirmed))
	}
	if rate := Rate(l); rate > riskyRate {
		p.warnf("at %d cycles the GPU sends %s, so samples may be lost: use a longer --interval or fewer counters", l.Interval, text.SI(rate, "B/s"))
	}
	if l.SegmentSize() > ringSlack {
		p.warnf("a sample has %d bytes, and that samples over %d survive the end of the driver's ring is unconfirmed: fewer TA, TD and TCP counters make it smaller",
			l.SegmentSize(), ringSlack)
	}
}

func (p *Plan) cure(risky []counter) string {
	safe := aqlprofile.MaxInterval
	for _, c := range risky {
		safe = min(safe, safeInterval(p.Product, c))
	}
	if safe < shortestUseful {
		return "no practical interval rules that out"
	}
	return fmt.Sprintf("--interval %d or less is safe", safe)
}

func list(cs []counter) string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}
