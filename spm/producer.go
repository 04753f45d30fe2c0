package spm

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
)

const (
	bufferCount = 3
	// longestPeriod is the longest time between two swaps.
	longestPeriod = 20 * time.Millisecond
	// maxSpares is enough for a drain through slices of 1 MiB.
	maxSpares = 6
	// longestCatchUp is how long a stop waits for a producer that has fallen behind.
	longestCatchUp = 200 * time.Millisecond
)

// producer swaps buffers with the driver. It does nothing else, so that it is never late.
// Its fields belong to the goroutine in run while that lasts, and otherwise to the Recording.
type producer struct {
	device *boundedDevice
	// size is the size of each buffer in bytes.
	size     int
	xccs     int
	free     chan *buffer
	handoffs chan<- handoff

	segment int
	// filling is the buffer that the driver is filling.
	filling *buffer
	// unreturned holds the buffers that were offered in a swap that failed. The driver may still write to them.
	unreturned []*buffer

	// safeUntil is the time before which no ring can have stalled. Any goroutine may read it.
	safeUntil atomic.Pointer[time.Time]
}

// swapPeriod is how often to swap so that neither a ring nor a slice gets more than a third full.
func swapPeriod(layout *aqlprofile.Layout, size int) time.Duration {
	room := min(ringSize, size/layout.Product.XCCs) / 3
	return min(max(timeToFill(layout, room), 500*time.Microsecond), longestPeriod)
}

// isTight reports whether the buffers leave no time for page faults. That is so at a high rate. It is also so if a
// slice holds less than a ring, and fills within a delay that a busy host can cause: every swap is then a full one
// until the producer has caught up.
func (p *producer) isTight(layout *aqlprofile.Layout) bool {
	const delay = 200 * time.Millisecond
	slice := p.size / p.xccs
	return swapPeriod(layout, p.size) < longestPeriod || slice < ringSize && timeToFill(layout, slice) < delay
}

// timeToFill is the least time in which one XCC makes so many bytes.
func timeToFill(layout *aqlprofile.Layout, bytes int) time.Duration {
	bytesPerSecond := float64(layout.SegmentSize()) * peakClock(layout) / float64(layout.Interval)
	return time.Duration(float64(bytes) / bytesPerSecond * 1e9)
}

// giveToDriver gives the driver a buffer, and returns the one that it had.
func (p *producer) giveToDriver(next *buffer) (*buffer, error) {
	if err := p.device.swap(next.prepare(p.segment)); err != nil {
		p.unreturned = append(p.unreturned, next)
		return nil, fmt.Errorf("swapping buffers: %w", err)
	}
	previous := p.filling
	p.filling = next
	return previous, nil
}

// swap gives next to the driver, and sends the buffer that comes back to the consumer.
func (p *producer) swap(next *buffer) (empty, full bool, err error) {
	previous, err := p.giveToDriver(next)
	if err != nil {
		return false, false, err
	}
	empty, full, err = previous.fullness()
	now, _ := p.device.clock() // without a reading, the consumer keeps the last one
	p.handoffs <- handoff{buffer: previous, clock: now}
	return empty, full, err
}

// run swaps until stop is closed or a swap fails.
func (p *producer) run(layout *aqlprofile.Layout, stop <-chan struct{}) error {
	tick := time.NewTicker(swapPeriod(layout, p.size))
	defer tick.Stop()
	for full := false; ; {
		if !full {
			select {
			case <-tick.C:
			case <-stop:
				return nil
			}
		}
		select {
		case next := <-p.free:
			wasFull := full
			var err error
			if _, full, err = p.swap(next); err != nil {
				return err
			}
			if !full && !wasFull {
				p.caughtUp(layout)
			}
		case <-stop:
			return nil
		}
	}
}

// caughtUp notes that the rings have just been emptied.
func (p *producer) caughtUp(layout *aqlprofile.Layout) {
	p.safeUntil.Store(new(time.Now().Add(timeToFill(layout, ringSize+p.size/p.xccs))))
}

// awaitCatchUp gives the rings a moment to flow again if they may have stalled, as while the process
// was suspended. The samples that then follow the gap measure it, and carry its flag.
func (p *producer) awaitCatchUp(ended <-chan struct{}) {
	deadline := time.After(longestCatchUp)
	for safe := p.safeUntil.Load(); safe == nil || time.Now().After(*safe); safe = p.safeUntil.Load() {
		select {
		case <-time.After(time.Millisecond):
		case <-deadline:
			return
		case <-ended:
			return
		}
	}
}

// reset leaves the SPM unit as it was before the first start, and takes back the driver's buffer.
// Whatever has not been drained is lost.
func (p *producer) reset() error {
	if err := p.device.acquire(); err != nil {
		return fmt.Errorf("resetting the SPM unit: %w", err)
	}
	p.free <- p.filling
	p.filling = nil
	return nil
}

// drain swaps until a buffer comes back empty, at most limit times. It makes spare buffers rather
// than wait for the consumer, so that a stalled disk does not keep the GPU from being released.
func (p *producer) drain(limit int) error {
	spares := 0
	// These take a full slice, a full ring and the empty swap that ends a drain.
	most := min(2+(ringSize-1)/(p.size/p.xccs)+1, maxSpares)
	for range limit {
		var next *buffer
		if len(p.free) > 0 || spares == most {
			next = <-p.free
		} else {
			var err error
			if next, err = newBuffer(p.size, p.xccs); err != nil {
				return err
			}
			// The new buffer joins the three, and the one that it replaces leaves them.
			p.filling.spare = true
			spares++
		}
		if empty, _, err := p.swap(next); empty || err != nil {
			return err
		}
	}
	return errors.New("the driver still had samples after the stop")
}
