package rocm

import (
	"fmt"
	"sync"
	"syscall"
	"unsafe"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// hsaRuntime is the started runtime. Its methods may be called from several goroutines.
type hsaRuntime struct {
	library     Library
	timestampHz uint64

	spmAcquire, spmSetBuffer, spmRelease                  hsaFunction
	start, systemInfo, iterateAgents, agentInfo           hsaFunction
	iteratePools, poolInfo, allocate, free, allowAccess   hsaFunction
	queueCreate, queueDestroy, readIndex, addWriteIndex   hsaFunction
	signalCreate, signalDestroy, signalStore, signalAwait hsaFunction

	readerCreate, readerDestroy, executableCreate, executableDestroy hsaFunction
	executableLoad, executableFreeze, symbolByName, symbolInfo       hsaFunction
}

// hsaFunction is a function of the runtime, with its name for error messages.
type hsaFunction struct {
	sys.Func
	name string
}

// functions names the runtime's functions and lists them.
func (rt *hsaRuntime) functions() []*hsaFunction {
	named := func(f *hsaFunction, name string) *hsaFunction {
		f.name = name
		return f
	}
	return []*hsaFunction{
		named(&rt.spmAcquire, "hsa_amd_spm_acquire"),
		named(&rt.spmSetBuffer, "hsa_amd_spm_set_dest_buffer"),
		named(&rt.spmRelease, "hsa_amd_spm_release"),
		named(&rt.start, "hsa_init"),
		named(&rt.systemInfo, "hsa_system_get_info"),
		named(&rt.iterateAgents, "hsa_iterate_agents"),
		named(&rt.agentInfo, "hsa_agent_get_info"),
		named(&rt.iteratePools, "hsa_amd_agent_iterate_memory_pools"),
		named(&rt.poolInfo, "hsa_amd_memory_pool_get_info"),
		named(&rt.allocate, "hsa_amd_memory_pool_allocate"),
		named(&rt.free, "hsa_amd_memory_pool_free"),
		named(&rt.allowAccess, "hsa_amd_agents_allow_access"),
		named(&rt.queueCreate, "hsa_queue_create"),
		named(&rt.queueDestroy, "hsa_queue_destroy"),
		named(&rt.readIndex, "hsa_queue_load_read_index_scacquire"),
		named(&rt.addWriteIndex, "hsa_queue_add_write_index_scacq_screl"),
		named(&rt.signalCreate, "hsa_signal_create"),
		named(&rt.signalDestroy, "hsa_signal_destroy"),
		named(&rt.signalStore, "hsa_signal_store_screlease"),
		named(&rt.signalAwait, "hsa_signal_wait_scacquire"),
		named(&rt.readerCreate, "hsa_code_object_reader_create_from_memory"),
		named(&rt.readerDestroy, "hsa_code_object_reader_destroy"),
		named(&rt.executableCreate, "hsa_executable_create_alt"),
		named(&rt.executableDestroy, "hsa_executable_destroy"),
		named(&rt.executableLoad, "hsa_executable_load_agent_code_object"),
		named(&rt.executableFreeze, "hsa_executable_freeze"),
		named(&rt.symbolByName, "hsa_executable_get_symbol_by_name"),
		named(&rt.symbolInfo, "hsa_executable_symbol_get_info"),
	}
}

// Error is a call that did not return HSA_STATUS_SUCCESS.
type Error struct {
	Call   string
	Status uint32
	// Errno is the driver's answer to an SPM call, which the runtime reduces to one status.
	// It is 0 for other calls.
	Errno syscall.Errno
}

func (e *Error) Error() string {
	if e.Errno != 0 {
		return fmt.Sprintf("%s: %v", e.Call, e.Errno)
	}
	meaning := map[uint32]string{
		0x1001: " (invalid argument)", 0x1002: " (invalid queue)", 0x1003: " (invalid allocation)",
		0x1004: " (invalid agent)", 0x1008: " (out of resources)", 0x100D: " (incompatible arguments)",
		0x1010: " (invalid code object)",
	}
	return fmt.Sprintf("%s: HSA status %#x%s", e.Call, e.Status, meaning[e.Status])
}

func (e *Error) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}

// check calls a function that returns a status.
//
//go:uintptrescapes
func (f *hsaFunction) check(args ...uintptr) error {
	if status := uint32(f.Call(args...)); status != 0 {
		return &Error{Call: f.name, Status: status}
	}
	return nil
}

// checkIoctl calls a function that returns a status, and fails only when its one ioctl does.
//
//go:uintptrescapes
func (f *hsaFunction) checkIoctl(args ...uintptr) error {
	if status, errno := f.CallErrno(args...); uint32(status) != 0 {
		return &Error{Call: f.name, Status: uint32(status), Errno: errno}
	}
	return nil
}

// initRuntime loads and starts the runtime, once in the life of the process.
func initRuntime() (*hsaRuntime, error) { return start() }

var start = sync.OnceValues(func() (*hsaRuntime, error) {
	rt, err := load()
	if err != nil {
		return nil, err
	}
	if err := rt.start.check(); err != nil {
		return nil, err
	}
	const infoTimestampHz = 3
	if err := rt.systemInfo.check(infoTimestampHz, uintptr(unsafe.Pointer(&rt.timestampHz))); err != nil {
		return nil, err
	}
	return rt, nil
})

// AcquireSPM claims a GPU's SPM unit.
func (rt *hsaRuntime) AcquireSPM(gpu hsaAgent) error { return rt.spmAcquire.checkIoctl(uintptr(gpu)) }

// ReleaseSPM gives the unit up, with whatever is still in its rings.
func (rt *hsaRuntime) ReleaseSPM(gpu hsaAgent) error { return rt.spmRelease.checkIoctl(uintptr(gpu)) }

// SwapSPM hands over a buffer outside Go's heap, of less than 4 GiB. Its timeout is 0, the only one
// with which the driver first empties the rings into the previous buffer. The counts that the call
// returns are ignored: not every driver fills them in, and the buffer's headers have them per XCC.
func (rt *hsaRuntime) SwapSPM(gpu hsaAgent, buffer []byte) error {
	var out struct{ timeout, copied, loss uint32 }
	return rt.spmSetBuffer.checkIoctl(uintptr(gpu), uintptr(len(buffer)), uintptr(unsafe.Pointer(&out.timeout)),
		uintptr(unsafe.Pointer(&out.copied)), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))),
		uintptr(unsafe.Pointer(&out.loss)))
}
