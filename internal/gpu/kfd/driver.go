package kfd

import (
	"errors"
	"fmt"
	"sync"
	"syscall"
	"unsafe"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// Requests, from linux/kfd_ioctl.h and AMD's copy of it.
const (
	requestVersion          = 0x80084B01
	requestClocks           = 0xC0284B05
	requestProfilerDKMS     = 0xC0284B86
	requestProfilerMainline = 0xC0284B28 // from interface 1.23
)

const path = "/dev/kfd"

var (
	cOpen  = sys.Lazy("open")
	cIoctl = sys.Lazy("ioctl")
	cClose = sys.Lazy("close")
)

// Driver is an open /dev/kfd. All those of a process share one context with the runtime's.
// It goes through the C library, as the runtime does, so both see the same driver.
type Driver struct {
	fd       uintptr
	profiler func() (profilerABI, error)
}

// Open opens /dev/kfd. Its error gives the cure.
func Open() (*Driver, error) {
	fd, errno := cOpen().CallErrno(uintptr(sys.String(path)), syscall.O_RDWR|syscall.O_CLOEXEC)
	if int32(fd) < 0 {
		return nil, openError(path, errno)
	}
	d := &Driver{fd: uintptr(int32(fd))}
	d.profiler = sync.OnceValues(d.probeProfiler)
	return d, nil
}

// openError explains why one of the driver's device files could not be opened.
func openError(file string, errno syscall.Errno) error {
	cure := "see dmesg for what the amdgpu driver says"
	switch errno {
	case syscall.EACCES:
		cure = "join the group that owns it (usually: sudo usermod -aG render,video $USER) and log in again"
	case syscall.ENOENT:
		cure = "load the amdgpu driver, or start the container with --device /dev/kfd --device /dev/dri"
	case syscall.EPERM:
		cure = "this container or job was not given the device: " +
			"pass --device /dev/kfd --device /dev/dri, or ask the scheduler for a GPU"
	}
	return fmt.Errorf("cannot open %s: %w; %s", file, errno, cure)
}

// Close closes the descriptor. It does not give up a profiler lock.
func (d *Driver) Close() error {
	if result, errno := cClose().CallErrno(d.fd); int32(result) < 0 {
		return fmt.Errorf("closing %s: %w", path, errno)
	}
	return nil
}

func (d *Driver) ioctl(request uintptr, args unsafe.Pointer) error {
	const tries = 100
	var errno syscall.Errno
	for range tries {
		var result uintptr
		if result, errno = cIoctl().CallErrno(d.fd, request, uintptr(args)); int32(result) >= 0 {
			return nil
		} else if errno != syscall.EINTR && errno != syscall.EAGAIN {
			break
		}
	}
	return errno
}

// Version returns the version of the ioctl interface, which is not that of the driver.
func (d *Driver) Version() (major, minor uint32, err error) {
	var args [2]uint32
	if err := d.ioctl(requestVersion, unsafe.Pointer(&args)); err != nil {
		return 0, 0, fmt.Errorf("asking for the driver's interface version: %w", err)
	}
	return args[0], args[1], nil
}

// Clocks returns a GPU's clock, and CLOCK_BOOTTIME as the driver read it just afterwards.
func (d *Driver) Clocks(gpuID uint32) (ticks uint64, ns int64, err error) {
	args := struct { // kfd_ioctl_get_clock_counters_args
		gpu, cpu, system, systemHz uint64
		gpuID, _                   uint32
	}{gpuID: gpuID}
	if err := d.ioctl(requestClocks, unsafe.Pointer(&args)); err != nil {
		return 0, 0, fmt.Errorf("reading the GPU's clock: %w", err)
	}
	return args.gpu, int64(args.system), nil
}

// profilerArgs is kfd_ioctl_profiler_args: an operation, then a union. The driver copies as many
// bytes as the request declares, so the longer layout serves for both.
type profilerArgs [10]uint32

// Profiler operations.
const (
	opLock    = 0
	opVersion = 2
	opPTL     = 3
)

// profilerABI is how this driver wants its profiler ioctl.
type profilerABI struct {
	request uintptr
	// union is the offset of the arguments' union, in 32-bit words: 2 in AMD's headers, 1 in the mainline kernel.
	union int
}

// probeProfiler asks for the profiler's version, and sees where the answer lands.
func (d *Driver) probeProfiler() (profilerABI, error) {
	requests := []uintptr{requestProfilerDKMS, requestProfilerMainline}
	if major, minor, err := d.Version(); err == nil && (major > 1 || minor >= 23) {
		requests[0], requests[1] = requests[1], requests[0]
	}
	var cause error = syscall.EINVAL
	for _, request := range requests {
		args := profilerArgs{opVersion}
		if err := d.ioctl(request, unsafe.Pointer(&args)); err != nil {
			if errors.Is(err, syscall.EPERM) {
				return profilerABI{}, err
			}
			cause = err
			continue
		}
		for union := 1; union <= 2; union++ {
			if args[union] != 0 {
				return profilerABI{request, union}, nil
			}
		}
	}
	return profilerABI{}, noProfilerError{cause}
}

type noProfilerError struct{ cause error }

func (noProfilerError) Error() string     { return "the amdgpu driver has no profiler interface" }
func (e noProfilerError) Unwrap() []error { return []error{errors.ErrUnsupported, e.cause} }

func (d *Driver) profile(op uint32, union ...uint32) error {
	abi, err := d.profiler()
	if err != nil {
		return err
	}
	args := profilerArgs{op}
	copy(args[abi.union:], union)
	return d.ioctl(abi.request, unsafe.Pointer(&args))
}

// SetLock takes or gives up the profiler lock of the physical device and, only if that succeeds,
// switches counting in all queues of the one GPU or partition. It fails with EPERM without
// CAP_PERFMON, EBUSY if another process has the lock, and on some drivers EALREADY if this one has.
// On a driver with no profiler interface its error wraps errors.ErrUnsupported, as does SetPTL's.
func (d *Driver) SetLock(gpuID uint32, locked, counting bool) error {
	return d.profile(opLock, gpuID, word(locked), word(counting))
}

// SetPTL suspends or restores the Peak TOPS Limiter, which caps the clocks of some GPUs.
func (d *Driver) SetPTL(gpuID uint32, enabled bool) error {
	return d.profile(opPTL, gpuID, word(enabled))
}

func word(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}
