package spm

import (
	"fmt"

	"github.com/rocspm/rocspm/aqlprofile"
)

// parcel is what the producer hands to the consumer. Sending it gives the buffer away.
type parcel struct {
	buffer *buffer // nil when there is only news
	clock  reading

	begin *aqlprofile.Layout // sampling began with this layout, just after clock was read
	end   *ending            // sampling has ended, and nothing more is in the driver
	idle  chan struct{}      // closed when the consumer gets here
}

// ending describes a stop.
type ending struct {
	beforeTicks uint64 // before the stop packet was submitted; 0 if unknown
	afterNs     int64  // after it completed
	drained     bool   // the driver was seen to be empty
}

// lane is the consumer's state for one XCC.
type lane struct {
	gaps     gapFinder
	line     line
	chunk    Chunk
	pending  []byte // a partial segment, and any whole ones that wait for later samples
	joined   []byte // scratch for pending and what follows it
	hint     bool   // not yet delivered
	broken   bool   // bytes were lost with a bad header, so later ones cannot be cut into samples
	received int    // bytes
}

// take returns the lane's part of a buffer.
func (l *lane) take(b *buffer) []byte {
	data, hint, err := b.payload(l.chunk.XCC)
	l.broken = l.broken || err != nil
	if l.broken { // the producer reports the error
		return nil
	}
	l.received += len(data)
	l.hint = l.hint || hint
	return data
}

// consumer cuts buffers into chunks for the handler. It alone touches its fields.
type consumer struct {
	handler Handler
	tickHz  float64
	fail    func(error)

	clock        *clock
	beganTicks   uint64 // before the start packet
	runningTicks uint64 // after it; 0 until known
	lanes        []lane
	delivery     Delivery
	refused      bool // the handler has failed
}

// run serves parcels until the channel is closed.
func (c *consumer) run(parcels <-chan parcel, free chan<- *buffer) {
	for p := range parcels {
		if p.idle != nil {
			close(p.idle)
			continue
		}
		c.consume(p)
		switch {
		case p.buffer == nil:
		case p.buffer.spare:
			p.buffer.free()
		default:
			free <- p.buffer
		}
	}
}

func (c *consumer) consume(p parcel) {
	if p.begin != nil {
		c.begin(p.begin, p.clock)
	}
	c.clock.observe(p.clock)
	if p.buffer != nil && c.runningTicks == 0 {
		c.runningTicks = p.clock.Ticks
	}
	d := &c.delivery
	d.Chunks, d.Clock, d.ClockErrorNs = d.Chunks[:0], c.clock.latest.ClockPair, c.clock.latest.errorNs
	for xcc := range c.lanes {
		l := &c.lanes[xcc]
		var data []byte
		if p.buffer != nil {
			data = l.take(p.buffer)
		}
		if c.cut(l, data, p.end != nil) {
			d.Chunks = append(d.Chunks, l.chunk)
		}
	}
	if p.end != nil {
		c.end(p.end)
	}
	if !c.refused && (len(d.Chunks) > 0 || d.BeganNs != 0 || d.EndedNs != 0) {
		if err := c.handler(d); err != nil {
			c.refused = true
			c.fail(err)
		}
	}
	d.BeganNs, d.EndedNs, d.MissingAtEnd = 0, 0, nil
}

func (c *consumer) begin(layout *aqlprofile.Layout, now reading) {
	if c.clock == nil {
		c.clock = newClock(c.tickHz, now)
		c.lanes = make([]lane, layout.Product.XCCs)
	}
	c.clock.observe(now)
	c.beganTicks, c.runningTicks = now.Ticks, 0
	c.delivery.Layout, c.delivery.BeganNs = layout, now.Ns-now.errorNs
	gaps := newGapFinder(layout, c.tickHz)
	for xcc := range c.lanes {
		l := &c.lanes[xcc]
		*l = lane{
			gaps:    gaps,
			line:    c.clock.lineFrom(c.clock.latest.ClockPair),
			pending: l.pending[:0],
			joined:  l.joined,
		}
		l.chunk.XCC = xcc
	}
}

// cut makes the lane's chunk from its pending bytes and data, and reports whether it has samples.
func (c *consumer) cut(l *lane, data []byte, final bool) bool {
	if len(l.pending) > 0 {
		l.joined = append(append(l.joined[:0], l.pending...), data...)
		data = l.joined
	}
	// Timestamps far outside the recording are on some other clock, or damaged. They must not
	// steer the line, and a step to one is no measure of loss.
	slack := c.clock.ticks(10e9)
	latest := c.clock.latest.Ticks + slack
	last := l.gaps.last
	if !l.gaps.started {
		l.line = c.clock.lineFrom(l.line.earlier)
	} else if last+slack > c.beganTicks && last < latest {
		l.line = c.clock.lineFrom(l.line.at(last))
	}
	l.gaps.scan(&l.chunk, data, float64(latest-c.beganTicks), final)
	l.pending = append(l.pending[:0], data[len(l.chunk.Data):]...)
	if len(l.chunk.Data) == 0 {
		return false
	}
	l.chunk.Earlier, l.chunk.Later = l.line.earlier, l.line.later
	l.chunk.LossHint, l.hint = l.hint, false
	return true
}

func (c *consumer) end(e *ending) {
	d := &c.delivery
	d.EndedNs = max(e.afterNs, c.clock.latest.Ns)
	d.MissingAtEnd = make([]int64, len(c.lanes))
	for xcc := range c.lanes {
		l := &c.lanes[xcc]
		d.MissingAtEnd[xcc] = c.missingAtEnd(l, e.beforeTicks)
		if len(l.pending) > 0 && e.drained {
			c.fail(fmt.Errorf("XCC %d: the stream ended %d bytes into a sample, "+
				"so the GPU's segment may not be the planned %d bytes; "+
				"check it with 'rocspm doctor --self-test'", xcc, len(l.pending), l.gaps.segment))
		}
	}
}

// missingAtEnd counts the samples that should have filled a lane's silence before a stop. No later
// sample shows that gap, and the driver need not hint at it.
func (c *consumer) missingAtEnd(l *lane, stopTicks uint64) int64 {
	if l.gaps.started {
		if l.gaps.last < c.beganTicks { // the timestamps are not on the clock that timed the stop
			return 0
		}
		return l.gaps.missingBetween(l.gaps.last, stopTicks)
	}
	if c.runningTicks == 0 {
		return 0
	}
	missing := l.gaps.missingBetween(c.runningTicks, stopTicks)
	most := 0
	for i := range c.lanes {
		most = max(most, c.lanes[i].received/l.gaps.segment)
	}
	if most > 0 { // the other XCCs know how fast the clock really ran
		return min(missing, int64(most))
	}
	return missing
}
