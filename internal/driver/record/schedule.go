package record

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// never is the time of a change that does not come.
const never = time.Duration(math.MaxInt64)

// longest keeps sums of times from overflowing.
const longest = 10 * 365 * 24 * time.Hour

// Period is rocprofv3's collection period: wait, then sample, so many times.
type Period struct {
	Delay, Length time.Duration
	Repeat        int // 0 is for ever
}

// Schedule is a delay, then the periods one after another, for at most Duration. Without periods
// it samples throughout, and without a Duration it has no limit.
type Schedule struct {
	Delay, Duration time.Duration
	Periods         []Period
}

// At returns whether to sample at a time since the recording began, and when that next changes.
// Once over, nothing more will be sampled.
func (s Schedule) At(t time.Duration) (on bool, next time.Duration, over bool) {
	end := never
	if s.Duration > 0 {
		end = s.Delay + s.Duration
	}
	switch {
	case t >= end:
		return false, never, true
	case t < s.Delay:
		return false, s.Delay, false
	case len(s.Periods) == 0:
		return true, end, false
	}
	begin := s.Delay
	for _, p := range s.Periods {
		round := p.Delay + p.Length
		if n := (t - begin) / round; p.Repeat == 0 || n < time.Duration(p.Repeat) {
			begin += n * round
			if t < begin+p.Delay {
				return false, min(begin+p.Delay, end), false
			}
			return true, min(begin+round, end), false
		}
		begin += time.Duration(p.Repeat) * round
	}
	return false, never, true
}

// sampled returns the most time that the schedule can spend sampling.
func (s Schedule) sampled() time.Duration {
	most := cmp.Or(s.Duration, never)
	var sum float64
	for _, p := range s.Periods {
		if p.Repeat == 0 {
			return most
		}
		sum += float64(p.Length) * float64(p.Repeat)
	}
	if sum > 0 && sum < float64(most) {
		return time.Duration(sum)
	}
	return most
}

// Units are the values of rocprofv3's --collection-period-unit.
var Units = map[string]time.Duration{
	"hour": time.Hour, "min": time.Minute, "sec": time.Second,
	"msec": time.Millisecond, "usec": time.Microsecond, "nsec": 1,
}

// ParsePeriods reads DELAY:DURATION:REPEAT triples, between spaces or commas. A time without a
// unit of its own is in unit.
func ParsePeriods(values []string, unit time.Duration) ([]Period, error) {
	var periods []Period
	for _, triple := range strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " ")) {
		parts := strings.Split(triple, ":")
		if len(parts) != 3 {
			return nil, fmt.Errorf("collection period %q: write DELAY:DURATION:REPEAT, such as 10:2:3", triple)
		}
		delay, delayErr := ParseTime(parts[0], unit)
		length, lengthErr := ParseTime(parts[1], unit)
		repeat, repeatErr := strconv.Atoi(parts[2])
		if delayErr != nil || lengthErr != nil || repeatErr != nil || length < time.Millisecond || repeat < 0 {
			return nil, fmt.Errorf("collection period %q: "+
				"give a delay, a duration of at least 1ms, and a count of repeats (0 is for ever)", triple)
		}
		if n := len(periods); n > 0 && periods[n-1].Repeat == 0 {
			return nil, fmt.Errorf("collection period %q would never come, because the one before it repeats for ever",
				triple)
		}
		periods = append(periods, Period{delay, length, repeat})
	}
	return periods, nil
}

// ParseTime reads a length of time such as "1.5s", or a bare number of units.
func ParseTime(s string, unit time.Duration) (time.Duration, error) {
	s = strings.ToLower(strings.ReplaceAll(s, " ", ""))
	d, err := time.ParseDuration(s)
	if n, bad := strconv.ParseFloat(s, 64); bad == nil && n*float64(unit) <= float64(longest) {
		d, err = time.Duration(max(n*float64(unit), -1)), nil
	}
	if err != nil || d < 0 || d > longest {
		return 0, fmt.Errorf("%q is not a length of time: write one such as 500ms, 5s or 2m", s)
	}
	return d, nil
}
