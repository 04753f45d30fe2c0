package aqlprofile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/counters"
)

// Sample intervals, in shader cycles. The hardware takes multiples of MinInterval.
const (
	MinInterval     = 32
	MaxInterval     = 65504
	DefaultInterval = 8192
)

// roundInterval returns the nearest interval that the hardware takes.
func roundInterval(cycles int) (int, error) {
	if cycles < MinInterval/2 || cycles >= MaxInterval+MinInterval/2 {
		return 0, fmt.Errorf("an interval of %d cycles is impossible: the hardware samples every %d to %d cycles",
			cycles, MinInterval, MaxInterval)
	}
	return (cycles + MinInterval/2) &^ (MinInterval - 1), nil
}

// ParseInterval reads shader cycles ("8192") or a time ("10us"), which it converts at the product's
// peak clock. It returns the interval as the hardware will take it.
func ParseInterval(text string, p counters.Product) (cycles int, err error) {
	compact := strings.ToLower(strings.TrimSpace(text))
	if n, err := strconv.Atoi(compact); err == nil || errors.Is(err, strconv.ErrRange) {
		return roundInterval(n)
	}
	if number, unit, ok := strings.Cut(compact, " "); ok && strings.Trim(unit, "nuµμms") == "" {
		compact = number + unit
	}
	d, err := time.ParseDuration(compact)
	if err != nil {
		return 0, fmt.Errorf("cannot read the interval %.40q: give shader cycles (8192) or a time (10us)", text)
	}
	if p.ClockHz <= 0 {
		return 0, fmt.Errorf("the clock of this %s is not known: give the interval in shader cycles", p.Name)
	}
	wanted := max(0, min(d.Seconds()*p.ClockHz, math.MaxInt32))
	cycles, err = roundInterval(int(math.Round(wanted)))
	if err != nil {
		return 0, fmt.Errorf("an interval of %s is impossible: "+
			"at %.1f GHz the hardware samples every %.0fns to %.1fus (%d to %d cycles); "+
			"use --every for coarser rows",
			compact, p.ClockHz/1e9, MinInterval/p.ClockHz*1e9,
			math.Floor(MaxInterval/p.ClockHz*1e7)/10, MinInterval, MaxInterval)
	}
	return cycles, nil
}
