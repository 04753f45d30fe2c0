package inapp

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/rocspm/rocspm/internal/capture"
)

// Limits on what processes can make the recorder hold.
const (
	batchSize = 4096
	// maxHeldBytes bounds the kernel names and open ranges of all processes together.
	maxHeldBytes = 128 << 20
	// heldOverhead is charged for each of those, besides its text.
	heldOverhead = 64
	// maxNamesBytes is the size at which the table of interned names starts again.
	maxNamesBytes = 8 << 20
)

// process is what the consumer knows of one application process.
type process struct {
	pid int
	// buffer is nil until the process has sent its first message.
	buffer  *buffer
	symbols map[uint32]symbol
	// ranges holds the ranges that are open, by the packet that is kept for their end.
	ranges map[uint32]capture.Marker
	// held is how many bytes of maxHeldBytes the process uses.
	held int
	// dropped is the part of the header's count of dropped events that has been passed on.
	dropped uint64

	// dispatches counts the dispatch packets that have come.
	dispatches uint64
	// oldest is the name of its first unfinished kernel, as of the last Sync.
	oldest string
	progress
}

// symbol is a kernel's name, and what its next dispatch occupies.
type symbol struct {
	name      string
	resources capture.Resources
}

// maxPlausible bounds the counts in a buffer's header, which the application may have overwritten.
const maxPlausible = 1 << 40

// unfinished is how many of the process's dispatches are still to come.
func (p *process) unfinished() int64 {
	if n := atomic.LoadUint64(&p.buffer.header.launched) - p.dispatches; n < maxPlausible {
		return int64(n)
	}
	return 0
}

func newProcess(pid int) *process {
	return &process{pid: pid, symbols: map[uint32]symbol{}, ranges: map[uint32]capture.Marker{}}
}

// consumer turns packets into calls of the handlers.
type consumer struct {
	handlers Handlers
	stats    Stats
	batch    capture.Trace
	noticed  map[string]bool
	held     int

	// ticked holds the kernels that wait for their samples. The last flush left tickedAtFlush of them.
	ticked        []tickedKernel
	tickedAtFlush int

	// pauseAsked is set from a request to pause until it is passed on.
	pauseAsked bool
	// sampled holds the processes that still need sampling: those that have resumed, and those that have paused with
	// kernels still to run.
	sampled map[*process]bool

	names      map[string]string
	namesBytes int

	// Scratch space for drain.
	stack  []uint32
	packet packet
	text   []byte
}

// services holds the handler of each service. It gets a private copy of the packet, and its text.
var services = [...]func(*consumer, *process, *packet, []byte) error{
	serviceSymbol:    (*consumer).symbol,
	serviceDispatch:  (*consumer).dispatch,
	serviceMarker:    (*consumer).marker,
	serviceControl:   (*consumer).control,
	serviceResources: (*consumer).resources,
}

func newConsumer(h Handlers) *consumer {
	return &consumer{
		handlers: h, noticed: map[string]bool{}, sampled: map[*process]bool{}, names: map[string]string{},
	}
}

// drain handles a process's ready packets in the order in which they were sent, and reports whether
// there were any. An error says what is wrong with the buffer, which is then of no more use.
func (c *consumer) drain(p *process) (busy bool, err error) {
	if dropped := atomic.LoadUint64(&p.buffer.header.dropped); dropped-p.dropped < maxPlausible {
		c.batch.Dropped += int64(dropped - p.dropped)
		p.dropped = dropped
	}
	if c.stack, err = p.buffer.take(c.stack[:0]); err != nil || len(c.stack) == 0 {
		return false, err
	}
	for rest := c.stack; len(rest) > 0; {
		if rest, err = c.read(p.buffer, rest); err != nil {
			return true, err
		}
		if int(c.packet.service) >= len(services) || services[c.packet.service] == nil {
			return true, fmt.Errorf("a packet for service %d", c.packet.service)
		}
		if err := services[c.packet.service](c, p, &c.packet, c.text); err != nil {
			return true, err
		}
	}
	return true, p.buffer.recycle(c.stack)
}

// read copies the oldest message of a stack to c.packet and c.text, and returns the rest.
func (c *consumer) read(b *buffer, stack []uint32) ([]uint32, error) {
	last := len(stack) - 1
	c.packet = b.packets[stack[last]]
	length, first := int(c.packet.length), &c.packet.message().text
	c.text = append(c.text[:0], first[:min(length, len(first))]...)
	for len(c.text) < length {
		last--
		if last < 0 || b.packets[stack[last]].service != serviceText {
			return nil, errors.New("a name that is shorter than its length")
		}
		more := &b.packets[stack[last]].body
		c.text = append(c.text, more[:min(length-len(c.text), len(more))]...)
	}
	return stack[:last], nil
}

func (p *packet) message() *message   { return (*message)(unsafe.Pointer(&p.body)) }
func (p *packet) dispatch() *dispatch { return (*dispatch)(unsafe.Pointer(&p.body)) }
func (p *packet) usage() *usage       { return (*usage)(unsafe.Pointer(&p.body)) }

// intern returns text as a string that equal names share.
func (c *consumer) intern(text []byte) string {
	if name, ok := c.names[string(text)]; ok {
		return name
	}
	c.namesBytes += len(text) + heldOverhead
	if c.namesBytes > maxNamesBytes {
		clear(c.names)
		c.namesBytes = len(text)
	}
	name := string(text)
	c.names[name] = name
	return name
}

// hold charges a process for a name that is kept for it, if there is room.
func (c *consumer) hold(p *process, length int) bool {
	if c.held+length+heldOverhead > maxHeldBytes {
		c.notice(capture.NoteTraceNames, "the names of kernels and open ranges passed %d MiB, so some are missing",
			maxHeldBytes>>20)
		return false
	}
	c.held += length + heldOverhead
	p.held += length + heldOverhead
	return true
}

func (c *consumer) symbol(p *process, packet *packet, text []byte) error {
	if c.hold(p, len(text)) {
		p.symbols[packet.message().id] = symbol{name: c.intern(text)}
	}
	return nil
}

func (c *consumer) resources(p *process, packet *packet, _ []byte) error {
	u := packet.usage()
	if s, known := p.symbols[u.symbol]; known {
		p.symbols[u.symbol] = symbol{s.name, u.resources}
	}
	return nil
}

func (c *consumer) dispatch(p *process, packet *packet, _ []byte) error {
	d := packet.dispatch()
	p.dispatches++
	s := p.symbols[d.symbol]
	kernel := capture.Kernel{
		Name: s.name, Resources: s.resources,
		GPU: -1, PID: p.pid, TID: int(d.tid), Queue: uint64(d.queue), Grid: d.grid,
		Workgroup: [3]uint32{d.workgroup&0x3FF + 1, d.workgroup>>10&0x3FF + 1, d.workgroup>>20&0x3FF + 1},
		LaunchNs:  d.launchNs, BeginNs: d.begin, EndNs: d.end,
	}
	if kernel.Name == "" {
		kernel.Name = "(unknown kernel)"
	}
	if c.handlers.GPU != nil {
		kernel.GPU = c.handlers.GPU(d.gpuID)
	}
	p.ended(kernel.Name)
	switch {
	case packet.kind == inHostNs:
		c.addKernel(kernel)
	case packet.kind == inGPUTicks && kernel.GPU >= 0 && c.handlers.Clock != nil:
		c.ticked = append(c.ticked, tickedKernel{kernel: kernel, begin: uint64(d.begin), end: uint64(d.end)})
	default:
		c.batch.Dropped++
	}
	c.flushIfFull()
	return nil
}

// addKernel puts a kernel in the batch, or counts it as dropped if its times are impossible.
func (c *consumer) addKernel(k capture.Kernel) {
	if k.LaunchNs < 0 || k.BeginNs <= 0 || k.EndNs < k.BeginNs {
		c.batch.Dropped++
		return
	}
	c.batch.Kernels = append(c.batch.Kernels, k)
}

func (c *consumer) marker(p *process, packet *packet, text []byte) error {
	m := packet.message()
	if packet.kind > rangeEnd || m.ns < 0 {
		return fmt.Errorf("a marker of kind %d at %d ns", packet.kind, m.ns)
	} else if packet.kind == rangeEnd {
		c.endRange(p, m.id, m.ns)
		return nil
	}
	marker := capture.Marker{
		Name: c.intern(text), Kind: capture.MarkerKind(packet.kind),
		PID: p.pid, TID: int(m.tid), BeginNs: m.ns, EndNs: m.ns,
	}
	switch {
	case marker.Kind == capture.Mark:
		c.batch.Markers = append(c.batch.Markers, marker)
		c.flushIfFull()
	case c.hold(p, len(text)):
		p.ranges[m.id] = marker
	default:
		c.batch.Dropped++
	}
	return nil
}

func (c *consumer) endRange(p *process, id uint32, ns int64) {
	marker, ok := p.ranges[id]
	if !ok {
		return
	}
	delete(p.ranges, id)
	c.held -= len(marker.Name) + heldOverhead
	p.held -= len(marker.Name) + heldOverhead
	marker.EndNs = max(ns, marker.BeginNs)
	c.batch.Markers = append(c.batch.Markers, marker)
	c.flushIfFull()
}

// forget ends a process's open ranges, and adds its counts to the totals.
func (c *consumer) forget(p *process, ns int64) {
	for id := range p.ranges {
		c.endRange(p, id, ns)
	}
	c.held -= p.held
	h := p.buffer.header
	queues := int(atomic.LoadUint32(&h.queues))
	if atomic.LoadUint32(&h.runtimes) > 0 {
		c.stats.Runtimes++
		if queues == 0 {
			c.stats.Queueless++
		}
	}
	c.stats.Queues += queues
	c.stats.CountingQueues += int(atomic.LoadUint32(&h.countingQueues))
	c.stats.Unfinished.add(p)
	c.release(p)
}

func (c *consumer) flushIfFull() {
	if len(c.batch.Kernels)+len(c.batch.Markers)+len(c.ticked)-c.tickedAtFlush >= batchSize {
		c.flush()
	}
}

// flushAll is flush, but lets no kernel wait for its samples.
func (c *consumer) flushAll() {
	c.convertTicks(true)
	c.flush()
}

// flush hands the batch to the Trace handler.
func (c *consumer) flush() {
	c.convertTicks(false)
	events := int64(len(c.batch.Kernels) + len(c.batch.Markers))
	if events == 0 && c.batch.Dropped == 0 {
		return
	}
	c.stats.Events += events
	c.stats.Dropped += c.batch.Dropped
	if c.handlers.Trace != nil {
		c.handlers.Trace(&c.batch)
	}
	c.batch = capture.Trace{Kernels: c.batch.Kernels[:0], Markers: c.batch.Markers[:0]}
}

// notice passes on the first notice of each code: every rank of a job would say the same.
func (c *consumer) notice(code, format string, args ...any) {
	if !c.noticed[code] && c.handlers.Notice != nil {
		c.handlers.Notice(code, fmt.Sprintf(format, args...))
	}
	c.noticed[code] = true
}
