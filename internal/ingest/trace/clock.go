package trace

import (
	"fmt"
	"math"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
)

// timeRange is the time from the beginning of the first of some events to the end of the last.
type timeRange struct {
	first, last int64
	// valid is false until an event has been added.
	valid bool
}

func (e *timeRange) add(begin, end int64) {
	if !e.valid {
		*e = timeRange{math.MaxInt64, math.MinInt64, true}
	}
	e.first, e.last = min(e.first, begin), max(e.last, end)
}

// checkTime refuses a file whose events, which cover the range in, do not overlap the range within.
func (f *File) checkTime(in, within timeRange) error {
	recorded := f.join.recorded
	if !recorded.valid || in.first <= within.last && in.last >= within.first {
		return nil
	}
	apart := "begins " + formatGap(in.first-recorded.last) + " after the capture ends"
	if in.last < within.first {
		apart = "ends " + formatGap(recorded.first-in.last) + " before the capture begins"
	}
	if f.usesWallClock {
		date := func(ns int64) string {
			return time.Unix(0, ns+f.join.header.WallOffsetNs).UTC().Format("2006-01-02 15:04:05.000000 UTC")
		}
		return fmt.Errorf("%s is from another run, or the wall clock was set during this one: it %s\n"+
			"  trace:   %s to %s\n  capture: %s to %s\n"+
			"Make them in one run: rocspm record --no-trace -- python app.py",
			f.Path, apart, date(in.first), date(in.last), date(recorded.first), date(recorded.last))
	}
	return fmt.Errorf("%s is from another run, boot or host: it %s\n"+
		"  trace:   %d to %d ns\n  capture: %d to %d ns\n"+
		"Both count from boot. Make them in one run: "+
		"rocspm record --no-trace -- rocprofv3 --kernel-trace --marker-trace -- ./app",
		f.Path, apart, in.first, in.last, recorded.first, recorded.last)
}

// formatGap formats a length of time, which may be as long as years.
func formatGap(ns int64) string {
	const day = 24 * time.Hour
	if ns < int64(2*day) {
		return text.Duration(ns)
	}
	return text.Number(float64(ns)/float64(day)) + " days"
}
