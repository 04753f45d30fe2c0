package spm

import (
	"fmt"

	"github.com/rocspm/rocspm/aqlprofile"
)

// handoff is what the producer hands to the consumer. Sending it gives the buffer away.
type handoff struct {
	// buffer is nil when the handoff carries no samples.
	buffer *buffer
	clock  reading

	// begin is set when sampling began with this layout, just after clock was read.
	begin *aqlprofile.Layout
	// end is set when sampling has ended, and nothing more is in the driver.
	end *stopReport
	// idle, if it is set, is closed when the consumer has handled all that came before.
	idle chan struct{}
}

// stopReport describes a stop.
type stopReport struct {
	// beforeTicks was read before the stop packet was submitted. It is 0 if that reading failed.
	beforeTicks uint64
	// afterNs was read after the stop packet completed.
	afterNs int64
	// drained says that the driver was seen to be empty.
	drained bool
}

// xccState is the consumer's state for one XCC.
type xccState struct {
	gaps  gapFinder
	line  line
	chunk Chunk
	// pending holds a partial segment, and any whole ones that cannot be judged without later samples.
	pending []byte
	// joined is scratch space for pending and the data that follows it.
	joined []byte
	// hint is a loss flag of the driver that has not been delivered yet.
	hint bool
	// broken is set after a bad header. Bytes were lost with it, so later ones cannot be cut into samples.
	broken bool
	// received counts the bytes that have come since sampling began.
	received int
}

// take returns the XCC's part of a buffer.
func (x *xccState) take(b *buffer) []byte {
	data, hint, err := b.payload(x.chunk.XCC)
	x.broken = x.broken || err != nil
	if x.broken { // the producer reports the error
		return nil
	}
	x.received += len(data)
	x.hint = x.hint || hint
	return data
}

// consumer cuts buffers into chunks for the handler. It alone touches its fields.
type consumer struct {
	handler Handler
	tickHz  float64
	fail    func(error)

	clock *clock
	// beganTicks was read before the start packet was submitted.
	beganTicks uint64
	// runningTicks is the first reading after the start packet, or 0 until there is one.
	runningTicks uint64
	xccs         []xccState
	delivery     Delivery
	// handlerFailed is set once the handler has returned an error.
	handlerFailed bool
}

// run serves handoffs until the channel is closed.
func (c *consumer) run(handoffs <-chan handoff, free chan<- *buffer) {
	for h := range handoffs {
		if h.idle != nil {
			close(h.idle)
			continue
		}
		c.consume(h)
		switch {
		case h.buffer == nil:
		case h.buffer.spare:
			h.buffer.free()
		default:
			free <- h.buffer
		}
	}
}

func (c *consumer) consume(h handoff) {
	if h.begin != nil {
		c.begin(h.begin, h.clock)
	}
	c.clock.observe(h.clock)
	if h.buffer != nil && c.runningTicks == 0 {
		c.runningTicks = h.clock.Ticks
	}
	d := &c.delivery
	d.Chunks, d.Clock, d.ClockErrorNs = d.Chunks[:0], c.clock.latest.ClockPair, c.clock.latest.errorNs
	for xcc := range c.xccs {
		x := &c.xccs[xcc]
		var data []byte
		if h.buffer != nil {
			data = x.take(h.buffer)
		}
		if c.cut(x, data, h.end != nil) {
			d.Chunks = append(d.Chunks, x.chunk)
		}
	}
	if h.end != nil {
		c.end(h.end)
	}
	if !c.handlerFailed && (len(d.Chunks) > 0 || d.BeganNs != 0 || d.EndedNs != 0) {
		if err := c.handler(d); err != nil {
			c.handlerFailed = true
			c.fail(err)
		}
	}
	d.BeganNs, d.EndedNs, d.MissingAtEnd = 0, 0, nil
}

func (c *consumer) begin(layout *aqlprofile.Layout, now reading) {
	if c.clock == nil {
		c.clock = newClock(c.tickHz, now)
		c.xccs = make([]xccState, layout.Product.XCCs)
	}
	c.clock.observe(now)
	c.beganTicks, c.runningTicks = now.Ticks, 0
	c.delivery.Layout, c.delivery.BeganNs = layout, now.Ns-now.errorNs
	gaps := newGapFinder(layout, c.tickHz)
	for xcc := range c.xccs {
		x := &c.xccs[xcc]
		*x = xccState{
			gaps:    gaps,
			line:    c.clock.lineFrom(c.clock.latest.ClockPair),
			pending: x.pending[:0],
			joined:  x.joined,
		}
		x.chunk.XCC = xcc
	}
}

// cut makes the XCC's chunk from its pending bytes and data, and reports whether it has samples.
func (c *consumer) cut(x *xccState, data []byte, final bool) bool {
	if len(x.pending) > 0 {
		x.joined = append(append(x.joined[:0], x.pending...), data...)
		data = x.joined
	}
	// Timestamps far outside the recording are on some other clock, or damaged. They must not
	// steer the line, and a step to one is no measure of loss.
	slack := c.clock.ticks(10e9)
	latest := c.clock.latest.Ticks + slack
	last := x.gaps.last
	if !x.gaps.started {
		x.line = c.clock.lineFrom(x.line.earlier)
	} else if last+slack > c.beganTicks && last < latest {
		x.line = c.clock.lineFrom(x.line.at(last))
	}
	x.gaps.scan(&x.chunk, data, float64(latest-c.beganTicks), final)
	x.pending = append(x.pending[:0], data[len(x.chunk.Data):]...)
	if len(x.chunk.Data) == 0 {
		return false
	}
	x.chunk.Earlier, x.chunk.Later = x.line.earlier, x.line.later
	x.chunk.LossHint, x.hint = x.hint, false
	return true
}

func (c *consumer) end(e *stopReport) {
	d := &c.delivery
	d.EndedNs = max(e.afterNs, c.clock.latest.Ns)
	d.MissingAtEnd = make([]int64, len(c.xccs))
	for xcc := range c.xccs {
		x := &c.xccs[xcc]
		d.MissingAtEnd[xcc] = c.missingAtEnd(x, e.beforeTicks)
		if len(x.pending) > 0 && e.drained {
			c.fail(fmt.Errorf("XCC %d: the stream ended %d bytes into a sample, "+
				"so the GPU's segment may not be the planned %d bytes; "+
				"check it with 'rocspm doctor --self-test'", xcc, len(x.pending), x.gaps.segment))
		}
	}
}

// missingAtEnd counts the samples that should have filled an XCC's silence before a stop. No later
// sample shows that gap, and the driver need not hint at it.
func (c *consumer) missingAtEnd(x *xccState, stopTicks uint64) int64 {
	if x.gaps.started {
		if x.gaps.last < c.beganTicks { // the timestamps are not on the clock that timed the stop
			return 0
		}
		return x.gaps.missingBetween(x.gaps.last, stopTicks)
	}
	if c.runningTicks == 0 {
		return 0
	}
	missing := x.gaps.missingBetween(c.runningTicks, stopTicks)
	most := 0
	for i := range c.xccs {
		most = max(most, c.xccs[i].received/x.gaps.segment)
	}
	if most > 0 { // the other XCCs know how fast the clock really ran
		return min(missing, int64(most))
	}
	return missing
}
