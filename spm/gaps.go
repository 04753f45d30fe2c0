package spm

import (
	"encoding/binary"
	"math"

	"github.com/rocspm/rocspm/aqlprofile"
)

const (
	// lookahead is how many later samples tell a slower clock, which lasts, from a gap.
	lookahead = 2
	// maxMerged is the most windows that one sample may cover before the others count as lost.
	maxMerged = 16
	// maxSlowdown is the most that the shader clock is taken to fall by, from its peak to idle.
	maxSlowdown = 32
)

// gapFinder counts the missing samples of one XCC from its timestamps.
//
// The interval is set in shader cycles, so its length in ticks follows the shader clock, which can
// fall to a tenth between one sample and the next. A step is therefore a gap only when it is long
// against both the steps before it and the steps after it.
type gapFinder struct {
	segment  int
	interval float64
	// cycles is the column of SQ_CYCLES, which shows windows that the hardware merged. It may be nil.
	cycles *aqlprofile.Column

	started bool
	// stepped is set once there has been a second sample.
	stepped bool
	// last is the timestamp of the last sample.
	last uint64
	// period is the length in ticks of a recent window.
	period float64
	// slowest is the longest period that a slow shader clock can explain. A longer step is a gap, however many like
	// it follow.
	slowest float64
}

func newGapFinder(layout *aqlprofile.Layout, tickHz float64) gapFinder {
	g := gapFinder{
		segment:  layout.SegmentSize(),
		interval: float64(layout.Interval),
		period:   float64(layout.Interval) / peakClock(layout) * tickHz,
	}
	for _, column := range layout.Columns() {
		if column.Counter.Name == "SQ_CYCLES" {
			g.cycles = &column
			break
		}
	}
	return g
}

// peakClock is the product's fastest shader clock or, for an unknown board, any Instinct's.
func peakClock(layout *aqlprofile.Layout) float64 {
	if layout.Product.ClockHz > 0 {
		return layout.Product.ClockHz
	}
	return 2.4e9
}

// long reports whether a step is too long to be one period. It allows two ticks for rounding,
// since the shortest interval is less than that.
func long(step, period float64) bool { return step > 1.5*period+2 }

// scan fills in the chunk's start, gaps and data from the whole segments of data. Unless final,
// it leaves out the last few when it needs later samples to judge them. No step longer than
// maxStep can be a real one.
func (g *gapFinder) scan(c *Chunk, data []byte, maxStep float64, final bool) {
	count := len(data) / g.segment
	c.StartTicks, c.Gaps = g.last, c.Gaps[:0]
	i := 0
	for ; i < count; i++ {
		rest := data[i*g.segment : count*g.segment]
		ticks := binary.LittleEndian.Uint64(rest)
		step, isStep := float64(int64(ticks-g.last)), g.started
		switch {
		case g.started && step >= 0 && !long(step, g.period):
			if step > 0 && long(g.period, step) {
				g.period = step
			}
			g.period += (step - g.period) / 8
		case g.started && (step < 0 || step > maxStep): // The timestamp is impossible. Reports point that out.
		case !final && count-i <= lookahead:
			c.Data = data[:i*g.segment]
			return
		case !g.started:
			first := g.periodAhead(rest, maxStep)
			g.started, g.period, g.slowest = true, first, maxSlowdown*max(g.period, first)
			c.StartTicks = ticks - min(ticks, uint64(math.Round(g.period*g.windows(rest, maxMerged))))
		default:
			if gap := g.judge(rest, step, maxStep); gap.Missing > 0 {
				gap.Sample = i
				c.Gaps = append(c.Gaps, gap)
				if i == 0 {
					c.StartTicks = gap.StartTicks
				}
			}
		}
		g.last, g.stepped = ticks, isStep
	}
	c.Data = data[:i*g.segment]
}

// judge decides whether a long step before the first sample of rest is a gap. If it is not, the result is empty.
func (g *gapFinder) judge(rest []byte, step, maxStep float64) Gap {
	before, after := g.period, g.periodAhead(rest, maxStep)
	if after > g.slowest {
		after = before
	}
	g.period = after
	period := (before + after) / 2
	// The first and the last step have a neighbour on one side only, which a change of clock explains.
	if (!g.stepped || len(rest) == g.segment) && step <= maxSlowdown*period {
		g.period = step
		return Gap{}
	}
	windows := g.windows(rest, step/min(before, after)+1)
	if windows <= maxMerged && !long(step-(windows-1)*max(before, after), max(before, after)) {
		return Gap{}
	}
	missing := math.Round(step/period) - windows
	if windows > maxMerged {
		missing = math.Round(step/period) - 1
	}
	covered := uint64(min(math.Round(windows*after), step))
	return Gap{Missing: max(1, int64(missing)), StartTicks: binary.LittleEndian.Uint64(rest) - covered}
}

// periodAhead is the length of a window just after the first sample of rest.
func (g *gapFinder) periodAhead(rest []byte, maxStep float64) float64 {
	shortest := math.Inf(1)
	for n := 0; n < lookahead && len(rest) > g.segment; n++ {
		next := rest[g.segment:]
		step := float64(int64(binary.LittleEndian.Uint64(next) - binary.LittleEndian.Uint64(rest)))
		if step > 0 && step <= maxStep {
			shortest = min(shortest, step/g.windows(next, maxMerged))
		}
		rest = next
	}
	// The running average is finer than one step, which is rounded to whole ticks.
	if math.IsInf(shortest, 1) || math.Abs(shortest-g.period) <= 1 {
		return g.period
	}
	return shortest
}

// windows is how many intervals a sample's counts cover. A count above limit is not believed.
func (g *gapFinder) windows(segment []byte, limit float64) float64 {
	if g.cycles == nil {
		return 1
	}
	cycles := float64(binary.LittleEndian.Uint16(segment[g.cycles.Offset:]))
	if g.cycles.Bits == 32 {
		const highHalf = 32 // bytes further on
		cycles += 65536 * float64(binary.LittleEndian.Uint16(segment[g.cycles.Offset+highHalf:]))
	}
	if n := math.Round(cycles / g.interval); n > 1 && n <= limit {
		return n
	}
	return 1
}

// missingBetween counts the samples that should have come between two ticks.
func (g *gapFinder) missingBetween(from, to uint64) int64 {
	if to <= from {
		return 0
	}
	// A clock that had just dropped to idle would explain a shorter silence.
	if n := int64(float64(to-from) / max(g.period, 1)); n > maxSlowdown {
		return n
	}
	return 0
}
