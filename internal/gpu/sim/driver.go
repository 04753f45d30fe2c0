package sim

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/simd"
)

const (
	ringSize      = 4 << 20
	headerSize    = 32
	headerVersion = 4 // revision 0.4
)

// xccStream carries one XCC's samples from the hardware through its ring to its slice of the driver's buffer.
// Samples are made when someone asks for them, as if they had arrived on time.
type xccStream struct {
	xccPosition
	// samples counts from the first start packet, so that faults also strike short spans.
	samples int
	// out is the payload of the XCC's slice. Its capacity is the room that the slice has.
	out []byte
	// ring holds the bytes that the slice had no room for.
	ring []byte
	// store is the memory of which ring is a moving part.
	store      []byte
	hint       bool
	made, lost int64
}

// makeStreams maps the rings outside Go's heap, as they belong to the kernel on a real GPU. In the heap, they
// would let the recorder's garbage grow by their size before it is collected.
func (d *Device) makeStreams() (err error) {
	const store = ringSize + ringSize/2
	xccs := d.config.Product.XCCs
	d.rings, err = syscall.Mmap(-1, 0, xccs*store, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	for part := range slices.Chunk(d.rings, store) {
		d.streams = append(d.streams, xccStream{store: part})
	}
	return err
}

// extend makes the ring longer, and returns the new part.
func (s *xccStream) extend(size int) []byte {
	if cap(s.ring)-len(s.ring) < size {
		s.ring = s.store[:copy(s.store, s.ring)]
	}
	s.ring = s.ring[:len(s.ring)+size]
	return s.ring[len(s.ring)-size:]
}

// copyOut moves as much of the ring to the slice as fits: the driver copies bytes, not samples.
func (s *xccStream) copyOut() {
	n := min(cap(s.out)-len(s.out), len(s.ring))
	s.out = append(s.out, s.ring[:n]...)
	s.ring = s.ring[n:]
	if len(s.ring) == 0 {
		s.ring = s.store[:0]
	}
}

// Swap completes the driver's buffer and takes the next.
func (d *Device) Swap(buffer []byte) error {
	defer d.charge()()
	d.mu.Lock()
	if d.faulty("swap-hangs") {
		d.mu.Unlock()
		<-d.closed
		return fmt.Errorf("simulated driver: %w", syscall.ENODEV)
	}
	defer d.mu.Unlock()
	xccs := d.config.Product.XCCs
	slice := len(buffer) / xccs &^ 31
	switch {
	case !d.acquired || slice <= headerSize:
		return fmt.Errorf("simulated driver: %w", syscall.EINVAL)
	case d.faulty("swap-fails"):
		return fmt.Errorf("simulated driver: %w", syscall.EIO)
	case d.streams == nil:
		if err := d.makeStreams(); err != nil {
			return fmt.Errorf("simulated driver: %w", err)
		}
	case d.buffer != nil:
		d.advance()
		d.complete()
	}
	d.buffer = buffer
	for i := range d.streams {
		s := &d.streams[i]
		s.out = buffer[i*slice+headerSize : i*slice+headerSize : (i+1)*slice]
		s.copyOut()
	}
	return nil
}

// complete writes the headers of the buffer that is being given back.
func (d *Device) complete() {
	slice := len(d.buffer) / len(d.streams) &^ 31
	for i := range d.streams {
		s := &d.streams[i]
		// The hint is raised by a full slice too, when nothing has been lost yet.
		size, hint := len(s.out), s.hint || len(s.ring) > 0
		if d.faulty("torn") && d.sampler != nil && size > 32 && len(s.ring) == 0 {
			size -= 32
			copy(s.extend(32), s.out[size:])
		}
		if d.faulty("bad-header") && i == len(d.streams)-1 {
			size = math.MaxInt32
		}
		header := d.buffer[i*slice:]
		binary.LittleEndian.PutUint32(header, headerVersion)
		binary.LittleEndian.PutUint32(header[4:], uint32(size))
		if hint {
			binary.LittleEndian.PutUint32(header[8:], 1)
		}
		s.hint = false
	}
}

// advance makes the samples that are due.
func (d *Device) advance() {
	if d.sampler == nil {
		return
	}
	now := float64(d.now() - d.origin)
	if d.faulty("lost-tail") {
		now -= 5e6
	}
	for i := range d.streams {
		if i == len(d.streams)-1 {
			now = min(now, float64(d.config.onset("silent-xcc")))
		}
		d.produce(&d.streams[i], now)
	}
}

func (d *Device) produce(s *xccStream, now float64) {
	segment := d.sampler.segment
	onset := func(fault string) float64 { return float64(d.config.onset(fault)) }
	drops, merges := onset("drop"), onset("merge")
	wrongClock, wrongCycles := onset("wrong-clock"), onset("wrong-cycles")
	for {
		d.produceUsual(s, now, min(drops, merges, wrongClock, wrongCycles))
		if s.ns >= s.until {
			d.sampler.enter(&s.xccPosition)
		}
		windows := 1.0
		if s.ns >= wrongCycles {
			windows = 1.5
		}
		if s.ns >= merges && s.samples%50 == 49 {
			windows *= 3
		}
		// The clock may fall in the middle of a sample, to a quarter, so its end is not known in advance.
		if s.ns+5*windows*s.period > now && d.sampler.end(s.xccPosition, windows) > now {
			return
		}
		s.samples++
		if s.ns >= drops && s.samples%2000 >= 1900 {
			s.ns += s.period
			s.lost, s.hint = s.lost+1, true
			continue
		}
		direct := len(s.ring) == 0 && cap(s.out)-len(s.out) >= segment
		var place []byte
		switch {
		case direct:
			s.out = s.out[:len(s.out)+segment]
			place = s.out[len(s.out)-segment:]
		case len(s.ring)+segment <= ringSize:
			place = s.extend(segment)
		default: // the ring stalls
			skipped := max(1, math.Floor((min(now, s.until)-s.ns)/s.period))
			s.ns += skipped * s.period
			s.lost, s.hint = s.lost+int64(skipped), true
			continue
		}
		d.sampler.sample(&s.xccPosition, windows, place)
		ticks := d.ticks(d.origin, s.ns)
		if s.ns >= wrongClock {
			ticks = uint64(s.ns * 2)
		}
		binary.LittleEndian.PutUint64(place, ticks)
		s.made++
		if !direct {
			s.copyOut()
		}
	}
}

// produceUsual is the fast path of produce. It makes the samples that lie within one kernel's full load, before now
// and before any fault, and that fit straight into the slice.
func (d *Device) produceUsual(s *xccStream, now, firstFault float64) {
	const ahead = 4096 // bytes of the slice that are fetched before they are written
	segment := d.sampler.segment
	ns, out, end := s.ns, s.out, min(now-4*s.period, s.until, s.ramp.drain, firstFault-s.period)
	for ns >= s.ramp.full && len(s.ring) == 0 && ns+s.period < end && cap(out)-len(out) >= segment {
		ns += s.period
		simd.Prefetch(out[:min(len(out)+ahead, cap(out))], segment)
		out = append(out, d.sampler.row(s.pool)...)
		binary.LittleEndian.PutUint64(out[len(out)-segment:], d.ticks(d.origin, ns))
	}
	made := (len(out) - len(s.out)) / segment
	s.ns, s.out = ns, out
	s.samples += made
	s.made += int64(made)
}
