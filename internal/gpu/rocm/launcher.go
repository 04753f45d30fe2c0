package rocm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unsafe"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// launcherSlots is the size of a Launcher's queue, and so limits the kernels of one Run.
const launcherSlots = 4096

// The header of a kernel's packet, and the acquire and release fences that a header can ask for.
const (
	headerDispatch = 2 | barrierBit
	agentFences    = 1<<9 | 1<<11
	systemFences   = 2<<9 | 2<<11
)

// Attributes of a kernel's symbol, from hsa.h.
const (
	symbolArgumentBytes = 11
	symbolLDSBytes      = 13
	symbolScratchBytes  = 14
	symbolKernelObject  = 22
)

// Launcher runs the kernels of one code object on a GPU. It serves one goroutine. Close frees all that it has
// allocated, unless a kernel may still be running: that is then left to the end of the process.
type Launcher struct {
	*Device
	executable uintptr
	kernels    map[string]kernel
}

// kernel is what the runtime says of a loaded kernel.
type kernel struct {
	// object is the address of its descriptor.
	object                                uint64
	argumentBytes, ldsBytes, scratchBytes uint64
}

// Dispatch is one call of a kernel, on a grid of one dimension.
type Dispatch struct {
	Kernel                string
	Groups, WorkgroupSize uint32
	// Arguments is the address of ArgumentBytes bytes from Alloc. It must be a multiple of 16.
	Arguments     uint64
	ArgumentBytes int
}

// NewLauncher opens a GPU and loads a code object onto it.
func NewLauncher(gpu kfd.GPU, code []byte) (*Launcher, error) {
	d, err := openWithQueue(gpu, launcherSlots)
	if err != nil {
		return nil, err
	}
	l := &Launcher{Device: d, kernels: map[string]kernel{}}
	if err := l.load(code); err != nil {
		return nil, errors.Join(fmt.Errorf("the ROCm runtime did not load the kernels for %s (%w); "+
			"check that ROCm is new enough for this GPU, and that HSA_OVERRIDE_GFX_VERSION is not set",
			gpu.Target, err), d.Close())
	}
	return l, nil
}

// onClose has Close give a handle back to the runtime.
func (l *Launcher) onClose(release *hsaFunction, handle uintptr) {
	l.commands.releases = append(l.commands.releases, func() error { return release.check(handle) })
}

func (l *Launcher) load(code []byte) error {
	// The runtime refers to these bytes for as long as the code is loaded, so they must lie outside Go's heap.
	memory, address, err := l.Alloc(len(code))
	if err != nil {
		return err
	}
	copy(memory, code)
	rt := l.rt
	var reader, executable uintptr
	err = rt.readerCreate.check(uintptr(address), uintptr(len(code)), uintptr(unsafe.Pointer(&reader)))
	if err != nil {
		return err
	}
	l.onClose(&rt.readerDestroy, reader)
	const fullProfile, defaultRounding = 1, 0 // as HIP gives them
	err = rt.executableCreate.check(fullProfile, defaultRounding, 0, uintptr(unsafe.Pointer(&executable)))
	if err != nil {
		return err
	}
	l.onClose(&rt.executableDestroy, executable)
	l.executable = executable
	if err := rt.executableLoad.check(executable, uintptr(l.agent), reader, 0, 0); err != nil {
		return err
	}
	return rt.executableFreeze.check(executable, 0)
}

// AllocOnDevice returns the address of some of the GPU's own memory. It refuses to take more than a quarter of
// what is free, since other programs may be about to need that.
func (l *Launcher) AllocOnDevice(size int) (uint64, error) {
	if unused, err := l.rt.agentInfo.get(uintptr(l.agent), agentUnused); err == nil && unused/4 < uint64(size) {
		return 0, fmt.Errorf("only %s of the GPU's memory is free, which is too little to take %s of it; "+
			"use a GPU that is not in use", text.Bytes(int64(unused)), text.Bytes(int64(size)))
	}
	pool, err := l.rt.globalPool(l.agent, flagCoarse)
	if err == nil && pool == 0 {
		err = errors.New("the ROCm runtime offers none")
	}
	var address uintptr
	if err == nil {
		err = l.rt.allocate.check(uintptr(pool), uintptr(size), 0, uintptr(unsafe.Pointer(&address)))
	}
	if err != nil {
		return 0, fmt.Errorf("allocating %s of the GPU's memory: %w", text.Bytes(int64(size)), err)
	}
	l.onClose(&l.rt.free, address)
	return uint64(address), nil
}

// Run queues kernels, each to begin when the one before has ended, and waits for the last. What they have
// written is then visible to the host. If any of them is unfit to run, none is queued.
func (l *Launcher) Run(dispatches []Dispatch, timeout time.Duration) error {
	return l.use(func() error {
		packets := []aqlPacket{barrierPacket(systemFences)}
		for _, d := range dispatches {
			k, err := l.kernel(d.Kernel)
			if err != nil {
				return fmt.Errorf("looking for the kernel %s: %w", d.Kernel, err)
			}
			packet, err := k.packet(d)
			if err != nil {
				return err
			}
			packets = append(packets, packet)
		}
		return l.commands.run(timeout, append(packets, barrierPacket(systemFences))...)
	})
}

func (l *Launcher) kernel(name string) (k kernel, err error) {
	if k, found := l.kernels[name]; found {
		return k, nil
	}
	var symbol uintptr
	agent := l.agent
	err = l.rt.symbolByName.check(l.executable, uintptr(sys.String(name+".kd")), uintptr(unsafe.Pointer(&agent)),
		uintptr(unsafe.Pointer(&symbol)))
	for attribute, value := range map[uintptr]*uint64{
		symbolKernelObject: &k.object, symbolArgumentBytes: &k.argumentBytes,
		symbolLDSBytes: &k.ldsBytes, symbolScratchBytes: &k.scratchBytes,
	} {
		if err == nil {
			*value, err = l.rt.symbolInfo.get(symbol, attribute)
		}
	}
	if err == nil {
		l.kernels[name] = k
	}
	return k, err
}

// packet lays out an hsa_kernel_dispatch_packet_t. Its fences are those that HIP puts between two kernels.
func (k kernel) packet(d Dispatch) (p aqlPacket, _ error) {
	const largestWorkgroup = 1024
	items := uint64(d.Groups) * uint64(d.WorkgroupSize)
	if k.object == 0 || k.scratchBytes != 0 || k.argumentBytes > uint64(d.ArgumentBytes) ||
		d.Arguments == 0 || d.Arguments%16 != 0 ||
		items == 0 || items > math.MaxUint32 || d.WorkgroupSize > largestWorkgroup {
		return p, fmt.Errorf("will not launch %+v on a kernel that is %+v", d, k)
	}
	le := binary.LittleEndian
	const dimensions = 1
	for i, field := range []uint16{headerDispatch | agentFences, dimensions, uint16(d.WorkgroupSize), 1, 1} {
		le.PutUint16(p[2*i:], field)
	}
	for i, field := range []uint32{uint32(items), 1, 1, uint32(k.scratchBytes), uint32(k.ldsBytes)} {
		le.PutUint32(p[12+4*i:], field)
	}
	le.PutUint64(p[32:], k.object)
	le.PutUint64(p[40:], d.Arguments)
	return p, nil
}
