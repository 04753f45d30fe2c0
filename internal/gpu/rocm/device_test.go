package rocm

import (
	"encoding/binary"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const destroyTimeout = time.Minute

// onMock runs body in a copy of the test on the mock driver, which must be loaded before the
// process starts, and then check in the original.
func onMock(t *testing.T, c mockkfd.Config, body func(), check func(*mockkfd.Mock), env ...string) {
	t.Helper()
	if os.Getenv("MOCKKFD_LOG") != "" {
		body()
		return
	}
	t.Parallel()
	m := mockkfd.New(t, c)
	only := "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := m.Command(os.Args[0], "-test.v", "-test.timeout=3m", only)
	cmd.Env = append(cmd.Env, append(env, "GORACE=atexit_sleep_ms=0")...)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
	if check != nil {
		check(m)
	}
}

func wantOrder(t *testing.T, want string) func(*mockkfd.Mock) {
	return func(m *mockkfd.Mock) {
		if got := m.Order(0); got != want {
			t.Errorf("the driver saw %q, want %q", got, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, cause error, cure string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), cure) {
		t.Fatalf("got %v, want %q and a mention of %q", err, cause, cure)
	}
}

func gpu(t *testing.T, index int) kfd.GPU {
	t.Helper()
	gpus, err := kfd.GPUs()
	must(t, err)
	return gpus[index]
}

func open(t *testing.T, index int) *Device {
	t.Helper()
	d, err := Open(gpu(t, index))
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// packet puts PM4 in the device's memory, and returns the AQL packet that runs it.
func packet(t *testing.T, d *Device, dwords ...uint32) (aql [64]byte) {
	t.Helper()
	memory, address, err := d.Alloc(4 * len(dwords))
	must(t, err)
	_, err = binary.Encode(memory, binary.LittleEndian, dwords)
	must(t, err)
	_, err = binary.Encode(aql[:], binary.LittleEndian,
		[]uint32{0x10000, 0xC0023F00, uint32(address), uint32(address >> 32), 0x10800000 | uint32(len(dwords)), 10})
	must(t, err)
	return aql
}

func amdPacket(t *testing.T, d *Device, name string) [64]byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".pm4")
	must(t, err)
	_, hex, _ := strings.Cut(string(data), "\n")
	var dwords []uint32
	for word := range strings.FieldsSeq(hex) {
		dword, err := strconv.ParseUint(word, 16, 32)
		must(t, err)
		dwords = append(dwords, uint32(dword))
	}
	return packet(t, d, dwords...)
}

// drain swaps two buffers whose slices end in the middle of a sample.
type drain struct {
	d       *Device
	buffers [2][]byte
	streams [8][]byte
}

const (
	segmentSize = 320
	sliceSize   = 32 + 100*segmentSize + 96
)

func newDrain(t *testing.T, d *Device) *drain {
	memory, err := syscall.Mmap(-1, 0, 16*sliceSize,
		syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(t, err)
	must(t, d.Swap(memory[:8*sliceSize]))
	return &drain{d: d, buffers: [2][]byte{memory[:8*sliceSize], memory[8*sliceSize:]}}
}

func (r *drain) swap(t *testing.T) (bytes int) {
	must(t, r.d.Swap(r.buffers[1]))
	for xcc := range r.streams {
		slice := r.buffers[0][xcc*sliceSize:]
		size := int(binary.LittleEndian.Uint32(slice[4:]))
		r.streams[xcc] = append(r.streams[xcc], slice[32:32+size]...)
		bytes += size
	}
	r.buffers[0], r.buffers[1] = r.buffers[1], r.buffers[0]
	return bytes
}

func (r *drain) check(t *testing.T, gpu int, from, to int64) {
	for xcc, stream := range r.streams {
		if len(stream) == 0 || len(stream)%segmentSize != 0 {
			t.Fatalf("XCC %d gave %d bytes", xcc, len(stream))
		}
		for ; len(stream) > 0; stream = stream[segmentSize:] {
			ticks := binary.LittleEndian.Uint64(stream)
			if ns := mockkfd.Ns(ticks); ns < from || ns > to {
				t.Fatalf("a sample at %d ns lies outside %d to %d", ns, from, to)
			}
			for se := range 4 {
				want := mockkfd.Lane{GPU: gpu, XCC: xcc, SE: se, Block: "SQ", Event: 4}.Value(ticks)
				if got := binary.LittleEndian.Uint16(stream[64+64*se:]); uint32(got) != want {
					t.Fatalf("XCC %d, SE %d: got %d, want %d", xcc, se, got, want)
				}
			}
		}
	}
}

// sample takes a device that is acquired through as many starts and stops as asked.
func sample(t *testing.T, d *Device, gpu, times int) {
	start, stop := amdPacket(t, d, "start"), amdPacket(t, d, "stop")
	for i := range times {
		if i > 0 {
			must(t, d.Acquire())
		}
		r, from := newDrain(t, d), sys.BootNs()
		must(t, d.Submit(start, destroyTimeout))
		for bytes := 0; bytes < 24*sliceSize; {
			time.Sleep(time.Millisecond)
			bytes += r.swap(t)
		}
		must(t, d.Submit(stop, destroyTimeout))
		for r.swap(t) > 0 {
		}
		r.check(t, gpu, from, sys.BootNs())
	}
}

func TestSamplesOnEveryKindOfDriver(t *testing.T) {
	for name, c := range map[string]mockkfd.Config{
		"dkms":             {},
		"dkms renumbered":  {MainlineRequest: true},
		"mainline":         {MainlineRequest: true, MainlineLayout: true},
		"mainline at 0x86": {MainlineLayout: true},
		"bare sysfs":       {Minimal: true},
		"briefly busy":     {BusyLocks: 1, BusyAcquires: 1},
	} {
		t.Run(name, func(t *testing.T) {
			onMock(t, c, func() {
				d := open(t, 0)
				must(t, d.EnableCounting())
				must(t, d.Acquire())
				sample(t, d, 0, 1)
			}, func(m *mockkfd.Mock) {
				wantOrder(t, mockkfd.FullOrder)(m)
				e := m.Events("lock", "release", "unlock")
				if e[0].Fields["counting"] != 1 || e[1].Fields["left"] != 0 || e[2].Fields["counting"] != 0 {
					t.Errorf("the driver saw %v", e)
				}
			})
		})
	}
}

func TestRestartsOnTwoGPUs(t *testing.T) {
	onMock(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI325X}}, func() {
		first, second := open(t, 0), open(t, 1)
		must(t, errors.Join(first.Acquire(), second.Acquire()))
		sample(t, first, 0, 2)
		must(t, first.Close())
		sample(t, second, 1, 1)
	}, wantOrder(t, "ptl-off acquire swap start swap stop swap release "+
		"acquire swap start swap stop swap release ptl-on"))
}

// wantFault runs body as onMock does, and expects the mock driver to end the process for it.
func wantFault(t *testing.T, c mockkfd.Config, fault string, body func()) {
	t.Helper()
	if _, inside := os.LookupEnv("MOCKKFD_LOG"); inside {
		body()
		return
	}
	t.Parallel()
	cmd := mockkfd.New(t, c).Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Env, "MOCKKFD_LOG=") // to stderr, where it fails no test
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), fault) {
		t.Errorf("got %v, want the fault %q\n%s", err, fault, out)
	}
}

func TestMockRefusesAStartWithNoReset(t *testing.T) {
	wantFault(t, mockkfd.Config{}, "started again with no reset", func() {
		d := open(t, 0)
		must(t, d.Acquire())
		sample(t, d, 0, 1)
		must(t, d.Submit(amdPacket(t, d, "start"), destroyTimeout))
	})
}

func TestMockRefusesAWaitThatCannotBePreempted(t *testing.T) {
	wantFault(t, mockkfd.Config{}, "cannot be preempted", func() {
		d := open(t, 0)
		_, address, err := d.Alloc(4)
		must(t, err)
		wait := packet(t, d, 0xC0053C00, 0x15, uint32(address), uint32(address>>32), 0, 0xFFFFFFFF, 4)
		must(t, d.Submit(wait, destroyTimeout))
	})
}

func TestPartitionsShareTheLock(t *testing.T) {
	onMock(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300XCPX}}, func() {
		first, second := open(t, 0), open(t, 5)
		must(t, errors.Join(first.EnableCounting(), second.EnableCounting(), second.Release(), first.Release()))
	}, func(m *mockkfd.Mock) {
		counting, both := map[int]int{}, false
		for _, e := range m.Events("lock", "unlock") {
			counting[e.Fields["gpu"]] = e.Fields["counting"]
			both = both || counting[0]+counting[5] == 2
		}
		if !both || counting[0]+counting[5] != 0 {
			t.Errorf("both counted: %v; in the end: %v", both, counting)
		}
	})
}

func TestRefusals(t *testing.T) {
	const never = 1 << 30
	for name, c := range map[string]struct {
		config      mockkfd.Config
		cause       error
		cure, order string
	}{
		"no permission": {mockkfd.Config{OpenError: syscall.EACCES}, syscall.EACCES, "usermod", ""},
		"no device":     {mockkfd.Config{OpenError: syscall.ENOENT}, syscall.ENOENT, "--device /dev/kfd", ""},
		"no capability": {mockkfd.Config{RefuseLock: true}, syscall.EPERM, "setcap cap_perfmon", ""},
		"no profiler":   {mockkfd.Config{NoProfiler: true}, errors.ErrUnsupported, "amdgpu-dkms", ""},
		"busy lock":     {mockkfd.Config{BusyLocks: never}, syscall.EBUSY, "another profiler", ""},
		"busy unit": {
			mockkfd.Config{BusyAcquires: never}, syscall.EBUSY, "another profiler", "lock ptl-off ptl-on unlock",
		},
		"no SPM": {
			mockkfd.Config{NoSPM: true}, syscall.EINVAL, kfd.MinDriverVersion, "lock ptl-off ptl-on unlock",
		},
	} {
		t.Run(name, func(t *testing.T) {
			onMock(t, c.config, func() {
				d, err := Open(gpu(t, 0))
				if err == nil {
					if err = d.EnableCounting(); err == nil {
						err = d.Acquire()
					}
					must(t, d.Close())
				}
				wantError(t, err, c.cause, c.cure)
			}, wantOrder(t, c.order))
		})
	}
}

func TestHiddenAgent(t *testing.T) {
	onMock(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI300X}}, func() {
		if _, err := Open(gpu(t, 0)); err == nil || !strings.Contains(err.Error(), `ROCR_VISIBLE_DEVICES="1"`) {
			t.Errorf("got %v", err)
		}
		d := open(t, 1)
		must(t, d.Acquire())
		sample(t, d, 1, 1)
	}, wantOrder(t, ""), "ROCR_VISIBLE_DEVICES=1")
}

func TestFailedSwapKeepsThePreviousBuffer(t *testing.T) {
	onMock(t, mockkfd.Config{FailSwap: 2}, func() {
		d := open(t, 0)
		wantError(t, d.Swap(make([]byte, 4096)), syscall.EINVAL, "not acquired")
		must(t, d.Acquire())
		wantError(t, d.Swap(nil), syscall.EINVAL, "0 bytes")
		r := newDrain(t, d)
		wantError(t, d.Swap(r.buffers[1]), syscall.EIO, "dmesg")
		r.swap(t)
		if r.buffers[1][0] != 4 {
			t.Error("the first buffer got no header")
		}
	}, wantOrder(t, "ptl-off acquire swap release ptl-on"))
}

func TestHungStopStillReleases(t *testing.T) {
	onMock(t, mockkfd.Config{HangStop: true}, func() {
		d := open(t, 0)
		must(t, d.Acquire())
		r, stop := newDrain(t, d), amdPacket(t, d, "stop")
		must(t, d.Submit(amdPacket(t, d, "start"), destroyTimeout))
		wantError(t, d.Submit(stop, 10*time.Millisecond), os.ErrDeadlineExceeded, "did not finish")
		if r.swap(t) == 0 {
			t.Error("no samples came")
		}
		for range 21 {
			wantError(t, d.Submit(stop, 0), os.ErrDeadlineExceeded, "hung")
		}
		wantError(t, d.Submit(stop, 5*time.Millisecond), os.ErrDeadlineExceeded, "no room")
	}, func(m *mockkfd.Mock) {
		wantOrder(t, "ptl-off acquire swap start swap release ptl-on")(m)
		if e := m.Events("destroy-queue"); len(e) > 0 {
			t.Errorf("a queue was freed under its packets: %v", e)
		}
	})
}

// A packet that finishes late must not be taken for the one after it.
func TestLatePacket(t *testing.T) {
	onMock(t, mockkfd.Config{}, func() {
		d := open(t, 0)
		memory, address, err := d.Alloc(16)
		must(t, err)
		words, low, high := (*[4]uint32)(unsafe.Pointer(&memory[0])), uint32(address), uint32(address>>32)
		waitFor := func(n uint32) [64]byte { return packet(t, d, 0xC0053C00, 0xD5, low, high, n, 0xFFFFFFFF, 4) }
		wantError(t, d.Submit(waitFor(1), time.Millisecond), os.ErrDeadlineExceeded, "1ms")
		atomic.StoreUint32(&words[0], 1)
		wantError(t, d.Submit(waitFor(2), 50*time.Millisecond), os.ErrDeadlineExceeded, "50ms")
		atomic.StoreUint32(&words[0], 2)

		answer := packet(t, d, 0xC0044000, 0x110509, 0, 0, low+8, high, 0xC0033700, 0x100500, low+4, high, 77)
		before := sys.BootNs()
		for range 30 { // once around the ring
			must(t, d.Submit(answer, destroyTimeout))
		}
		ns := mockkfd.Ns(binary.LittleEndian.Uint64(memory[8:]))
		if words[1] != 77 || ns < before || ns > sys.BootNs() {
			t.Errorf("the GPU wrote %d at %d ns, asked at %d", words[1], ns, before)
		}
	}, func(m *mockkfd.Mock) {
		if e := m.Events("destroy-queue"); len(e) != 1 {
			t.Errorf("the queue was not freed: %v", e)
		}
	})
}

func TestClockKeepsItsBound(t *testing.T) {
	onMock(t, mockkfd.Config{}, func() {
		d := open(t, 0)
		if d.TickHz() != 100e6 {
			t.Errorf("the clock runs at %g Hz", d.TickHz())
		}
		for range 1000 {
			ticks, ns, errorNs, err := d.Clock()
			must(t, err)
			if off := ns - mockkfd.Ns(ticks); max(off, -off) > errorNs {
				t.Fatalf("%d ns off, beyond the bound of %d", off, errorNs)
			}
		}
		must(t, errors.Join(d.Close(), d.Release()))
		_, _, _, err := d.Clock()
		wantError(t, err, os.ErrClosed, "closed")
	}, nil)
}
