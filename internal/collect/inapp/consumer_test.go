package inapp

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/capture"
)

const smallBuffer = 32 * packetSize

// filled returns a small buffer with the packets on its ready stack.
func filled(packets ...packet) []byte {
	b := newBuffer(make([]byte, smallBuffer))
	for i, p := range packets {
		p.next, b.header.ready = b.header.ready, uint32(firstPacket+i)
		b.packets[firstPacket+i] = p
	}
	return b.memory
}

func withText(service, kind uint8, id uint32, text string) packet {
	p := packet{service: service, kind: kind, length: uint16(len(text))}
	p.message().id, p.message().ns = id, 100
	copy(p.message().text[:], text)
	return p
}

func timed(symbol uint32, beginNs, endNs int64) packet {
	p := packet{service: serviceDispatch}
	*p.dispatch() = dispatch{symbol: symbol, begin: beginNs, end: endNs}
	return p
}

// consume drains a buffer, as far as it can.
func consume(t *testing.T, memory []byte) (trace capture.Trace, err error) {
	c := newConsumer(Handlers{Trace: func(batch *capture.Trace) { trace = *batch }})
	p := newProcess(1)
	p.buffer = newBuffer(memory)
	_, err = c.drain(p)
	c.forget(p, 200)
	c.flush()
	if c.held != 0 {
		t.Errorf("%d bytes are still held", c.held)
	}
	return trace, err
}

func damagedBuffers() map[string][]byte {
	linkTo := func(index uint32) []byte {
		memory := filled(timed(0, 1, 2))
		newBuffer(memory).packets[firstPacket].next = index
		return memory
	}
	long := withText(serviceMarker, 0, 0, strings.Repeat("x", 41))
	return map[string][]byte{
		"link to packet 32":  linkTo(32),
		"link to packet 3":   linkTo(3),
		"circle":             linkTo(firstPacket),
		"service 0":          filled(packet{}),
		"service 5":          filled(packet{service: serviceText}),
		"shorter than":       filled(long),
		"than its length":    filled(long, timed(0, 1, 2)),
		"marker of kind 9":   filled(withText(serviceMarker, 9, 0, "")),
		"message of kind 99": filled(withText(serviceControl, 99, 0, "")),
	}
}

func TestDamagedBuffers(t *testing.T) {
	for want, memory := range damagedBuffers() {
		if _, err := consume(t, memory); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func oddButWhole() []byte {
	return filled(withText(serviceSymbol, 0, 7, "gemm"), timed(7, 1, 2), timed(8, 3, 4), timed(7, 6, 5),
		withText(serviceMarker, rangeEnd, 20, ""), withText(serviceMarker, 1, 21, "open"))
}

func TestOddButWholeBuffer(t *testing.T) {
	trace, err := consume(t, oddButWhole())
	must(t, err)
	k := trace.Kernels
	if len(k) != 2 || k[0].Name != "gemm" || k[1].Name != "(unknown kernel)" || k[0].GPU != -1 || trace.Dropped != 1 {
		t.Errorf("got %+v", trace)
	}
	if m := trace.Markers; len(m) != 1 || m[0].EndNs != 200 {
		t.Errorf("got %+v", m)
	}
}

func FuzzBuffer(f *testing.F) {
	f.Add(oddButWhole())
	for _, memory := range damagedBuffers() {
		f.Add(memory)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		memory := make([]byte, smallBuffer)
		copy(memory, data)
		trace, _ := consume(t, memory)
		header := capture.Header{}
		if err := header.Check(&trace); err != nil || len(trace.Kernels)+len(trace.Markers) > smallBuffer/packetSize {
			t.Errorf("%v: %+v", err, trace)
		}
	})
}

func TestNamesHoldBoundedMemory(t *testing.T) {
	var notices []string
	c, p := newConsumer(Handlers{Notice: func(code, _ string) { notices = append(notices, code) }}), newProcess(1)
	text := make([]byte, 65535)
	for id := range uint32(2100) {
		begin := withText(serviceMarker, 2, id, "")
		binary.NativeEndian.PutUint32(text, id%200)
		must(t, c.marker(p, &begin, text))
	}
	if len(p.ranges) > 2048 || len(p.ranges)+int(c.batch.Dropped) != 2100 || len(c.names) > 128 || len(notices) != 1 {
		t.Errorf("%d ranges, %d dropped, %d names, notices %v", len(p.ranges), c.batch.Dropped, len(c.names), notices)
	}
}

func TestFirstContact(t *testing.T) {
	const size, sealed = packetCount * packetSize, unix.F_SEAL_SHRINK
	for _, c := range []struct {
		magic, version uint32
		size, seals    int
		ready          uint32
		want           string
	}{
		{channelMagic, 1, size, sealed, 0, "speaks version 1, and this rocspm version 3"},
		{1234, 1, size, sealed, 0, "protocol"},
		{channelMagic, 3, 0, 0, 0, "did not arrive"},
		{channelMagic, 3, size, 0, 0, "not sealed"},
		{channelMagic, 3, 4096, sealed, 0, "agreed size"},
		{channelMagic, 3, size, sealed, packetCount, "overwrote its trace buffer"},
	} {
		r := record(t)
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
		must(t, err)
		file, err := unix.MemfdCreate("test", unix.MFD_ALLOW_SEALING|unix.MFD_CLOEXEC)
		must(t, err)
		_, err = unix.Pwrite(file, binary.NativeEndian.AppendUint32(nil, c.ready),
			int64(unsafe.Offsetof(header{}.ready)))
		must(t, err)
		must(t, unix.Ftruncate(file, int64(c.size)))
		_, err = unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, c.seals)
		must(t, err)
		var rights []byte
		if c.size > 0 {
			rights = unix.UnixRights(file)
		}
		must(t, unix.Connect(socket, &unix.SockaddrUnix{Name: r.server.Address()}))
		must(t, unix.Sendmsg(socket, binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(nil, c.magic),
			c.version), rights, nil, 0))
		r.await(func() bool { return len(r.notices) > 0 })
		closeAll(socket, file)
		r.close()
		if !strings.Contains(fmt.Sprint(r.notices), c.want) {
			t.Errorf("got %v, want %q", r.notices, c.want)
		}
	}
}

// Each step is a process and what it does: resume, pause, pause with kernels running, those are done, or exit.
// The result has R or P where the recorder is told to resume or to pause.
func TestPausesOfSeveralProcesses(t *testing.T) {
	messages := map[byte]packet{
		'r': withText(serviceControl, controlResume, 1, ""), 'p': withText(serviceControl, controlPause, 0, ""),
		'k': withText(serviceControl, controlPause, 1, ""), 'd': withText(serviceControl, controlKernelsDone, 0, ""),
	}
	for steps, want := range map[string]string{
		"0p":             "P",
		"0r 0k 0d":       "R.P",
		"0r 0k 0x":       "R.P",
		"0r 0k 0r 0x":    "R.R.",
		"0r 1r 0p 1p":    "RR.P",
		"0r 1r 0p 1x":    "RR.P",
		"0r 1r 0x 1p":    "RR.P",
		"0r 1r 0k 1p 0d": "RR..P",
		"0k 1r 0d 1x":    ".R..",
	} {
		var got []byte
		c := newConsumer(Handlers{Control: func(pause bool) {
			got[len(got)-1] = map[bool]byte{false: 'R', true: 'P'}[pause]
		}})
		processes := []*process{newProcess(0), newProcess(1)}
		for step := range strings.FieldsSeq(steps) {
			got = append(got, '.')
			p := processes[step[0]-'0']
			p.buffer = newBuffer(filled())
			if message, ok := messages[step[1]]; ok {
				must(t, c.control(p, &message, nil))
			} else {
				c.forget(p, 0)
			}
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", steps, got, want)
		}
	}
}

// The clock puts a tick at 10 ns, and then, once the samples have come, at 11 ns.
func TestKernelsInTicksWaitForTheirSamples(t *testing.T) {
	var got []int64
	var sampledUntil uint64
	c := newConsumer(Handlers{
		GPU: func(uint32) int { return 0 },
		Clock: func(_ int, ticks uint64) (int64, bool) {
			if ticks > sampledUntil {
				return 10 * int64(ticks), false
			}
			return 11 * int64(ticks), true
		},
		Trace: func(batch *capture.Trace) {
			for _, k := range batch.Kernels {
				got = append(got, k.BeginNs, k.EndNs)
			}
		},
	})
	for _, p := range []packet{timed(0, 1, 2), timed(0, 30, 40)} {
		p.kind = inGPUTicks
		must(t, c.dispatch(newProcess(1), &p, nil))
	}
	c.flush()
	sampledUntil = 5
	c.flushAll()
	if want := []int64{11, 22, 300, 400}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
