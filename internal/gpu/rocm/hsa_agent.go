package rocm

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// hsaAgent is a CPU or a GPU.
type hsaAgent uint64

// hsaPool is a kind of memory.
type hsaPool uint64

// errNoAgent is returned for a GPU that the runtime does not list.
var errNoAgent = errors.New("the ROCm runtime does not list this GPU")

// Attributes and their values, from hsa.h and hsa_ext_amd.h.
const (
	agentDevice = 17
	deviceCPU   = 0
	deviceGPU   = 1
	agentUnused = 0xA015
	agentTickHz = 0xA016
	agentGPUID  = 0xA112

	poolSegment   = 0
	segmentGlobal = 0
	poolFlags     = 1
	flagKernarg   = 1
	flagCoarse    = 4

	allocateExecutable = 4
)

// collected receives what the runtime iterates over. Callbacks are never freed, so one serves all.
var collected struct {
	sync.Mutex
	handles []uintptr
}

var collect = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(handle, _ uintptr) uintptr {
		collected.handles = append(collected.handles, handle)
		return 0
	})
})

// iterate calls a function that takes a callback, and returns the handles that it passed to the callback.
func (f *hsaFunction) iterate(args ...uintptr) ([]uintptr, error) {
	collected.Lock()
	defer collected.Unlock()
	collected.handles = nil
	err := f.check(append(args, collect(), 0)...)
	return collected.handles, err
}

// get reads a numeric attribute of up to 64 bits.
func (f *hsaFunction) get(handle, attribute uintptr) (uint64, error) {
	var value uint64
	err := f.check(handle, attribute, uintptr(unsafe.Pointer(&value)))
	return value, err
}

// is reports whether a numeric attribute can be read and has a certain value.
func (f *hsaFunction) is(handle, attribute uintptr, want uint64) bool {
	value, err := f.get(handle, attribute)
	return err == nil && value == want
}

// GPU returns the agent with the driver's gpu_id. Names and positions would not do: environment
// variables change both.
func (rt *hsaRuntime) GPU(id uint32) (hsaAgent, error) {
	agents, err := rt.iterateAgents.iterate()
	if err != nil {
		return 0, err
	}
	for _, agent := range agents {
		if !rt.agentInfo.is(agent, agentDevice, deviceGPU) {
			continue
		}
		if value, err := rt.agentInfo.get(agent, agentGPUID); err != nil || value == uint64(id) {
			return hsaAgent(agent), err
		}
	}
	return 0, errNoAgent
}

// TickHz returns the nominal rate of a GPU's clock.
func (rt *hsaRuntime) TickHz(gpu hsaAgent) (uint64, error) {
	return rt.agentInfo.get(uintptr(gpu), agentTickHz)
}

// KernargPool returns host memory that GPUs do not cache, so that neither side needs a flush.
func (rt *hsaRuntime) KernargPool() (hsaPool, error) {
	agents, err := rt.iterateAgents.iterate()
	if err != nil {
		return 0, err
	}
	for _, agent := range agents {
		if !rt.agentInfo.is(agent, agentDevice, deviceCPU) {
			continue
		}
		if pool, err := rt.globalPool(hsaAgent(agent), flagKernarg); pool != 0 || err != nil {
			return pool, err
		}
	}
	return 0, errors.New("the ROCm runtime offers no host memory for commands")
}

// globalPool returns an agent's first pool of global memory that has a flag, or 0 if it has none.
func (rt *hsaRuntime) globalPool(agent hsaAgent, flag uint64) (hsaPool, error) {
	pools, err := rt.iteratePools.iterate(uintptr(agent))
	if err != nil {
		return 0, err
	}
	for _, pool := range pools {
		flags, _ := rt.poolInfo.get(pool, poolFlags)
		if rt.poolInfo.is(pool, poolSegment, segmentGlobal) && flags&flag != 0 {
			return hsaPool(pool), nil
		}
	}
	return 0, nil
}

// Alloc returns zeroed memory that a GPU can read, write and execute, at the same address.
func (rt *hsaRuntime) Alloc(pool hsaPool, gpu hsaAgent, size int) ([]byte, error) {
	var address uintptr
	err := rt.allocate.check(uintptr(pool), uintptr(size), allocateExecutable, uintptr(unsafe.Pointer(&address)))
	if err != nil {
		return nil, err
	}
	memory := unsafe.Slice((*byte)(sys.Pointer(address)), size)
	if err := rt.allowAccess.check(1, uintptr(unsafe.Pointer(&gpu)), 0, address); err != nil {
		return nil, errors.Join(err, rt.Free(memory))
	}
	clear(memory)
	return memory, nil
}

// Free takes back what Alloc returned.
func (rt *hsaRuntime) Free(memory []byte) error {
	return rt.free.check(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}
