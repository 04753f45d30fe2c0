package spm

import (
	"errors"
	"fmt"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
)

const (
	bufferCount   = 3
	longestPeriod = 20 * time.Millisecond // between swaps
	// maxSpares is enough for a full slice, a full ring and the empty swap that ends a drain.
	maxSpares = 3
)

// producer swaps buffers with the driver. It does nothing else, so that it is never late.
// Its fields belong to the goroutine in run while that lasts, and otherwise to the Recording.
type producer struct {
	device  *watchedDevice
	size    int // of a buffer
	xccs    int
	free    chan *buffer
	parcels chan<- parcel

	segment int
	lent    *buffer   // the driver's
	suspect []*buffer // offered in a swap that failed, so the driver may hold them
}

// swapPeriod is how often to swap so that neither a ring nor a slice gets more than a third full.
func swapPeriod(layout *aqlprofile.Layout, size int) time.Duration {
	bytesPerSecond := float64(layout.SegmentSize()) * peakClock(layout) / float64(layout.Interval)
	room := float64(min(ringSize, size/layout.Product.XCCs)) / 3
	return min(max(time.Duration(room/bytesPerSecond*1e9), 500*time.Microsecond), longestPeriod)
}

// lend gives the driver a buffer, and returns the one that it had.
func (p *producer) lend(next *buffer) (*buffer, error) {
	if err := p.device.swap(next.prepare(p.segment)); err != nil {
		p.suspect = append(p.suspect, next)
		return nil, fmt.Errorf("swapping buffers: %w", err)
	}
	previous := p.lent
	p.lent = next
	return previous, nil
}

// swap lends next and sends the buffer that comes back to the consumer.
func (p *producer) swap(next *buffer) (empty, full bool, err error) {
	previous, err := p.lend(next)
	if err != nil {
		return false, false, err
	}
	empty, full, err = previous.fullness()
	now, _ := p.device.clock() // without a reading, the consumer keeps the last one
	p.parcels <- parcel{buffer: previous, clock: now}
	return empty, full, err
}

// run swaps until stop is closed or a swap fails.
func (p *producer) run(period time.Duration, stop <-chan struct{}) error {
	tick := time.NewTicker(period)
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
			var err error
			if _, full, err = p.swap(next); err != nil {
				return err
			}
		case <-stop:
			return nil
		}
	}
}

// reset leaves the SPM unit as it was before the first start, and takes back the driver's buffer.
// Whatever has not been drained is lost.
func (p *producer) reset() error {
	if err := p.device.acquire(); err != nil {
		return fmt.Errorf("resetting the SPM unit: %w", err)
	}
	p.free <- p.lent
	p.lent = nil
	return nil
}

// drain swaps until a buffer comes back empty, at most limit times. It makes spare buffers rather
// than wait for the consumer, so that a stalled disk does not keep the GPU from being released.
func (p *producer) drain(limit int) error {
	spares := 0
	for range limit {
		var next *buffer
		if len(p.free) > 0 || spares == maxSpares {
			next = <-p.free
		} else {
			var err error
			if next, err = newBuffer(p.size, p.xccs); err != nil {
				return err
			}
			// The new buffer joins the three, and the one that it replaces leaves them.
			p.lent.spare = true
			spares++
		}
		if empty, _, err := p.swap(next); empty || err != nil {
			return err
		}
	}
	return errors.New("the driver still had samples after the stop")
}
