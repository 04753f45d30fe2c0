// Package sys calls C functions without cgo, and reads the clock of the ROCm runtime.
//
// rocspm is built without a C compiler, so it reaches the C library and AMD's runtime through purego. This
// package adds what purego leaves out: a reliable errno, and lookups that a preloaded library can answer,
// which is how tests put a mock driver beneath the real code.
package sys

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Func is the address of a C function whose arguments and result are integers or pointers.
type Func uintptr

// Lazy finds a function of the C library on first use. It searches the whole process, as a C
// program would, so a preloaded library can stand in for it.
func Lazy(name string) func() Func {
	return sync.OnceValue(func() Func {
		f, err := Find(name)
		if err != nil {
			panic(fmt.Sprintf("the C library has no %s: %v", name, err))
		}
		return f
	})
}

// Find looks for a function in the program and in the libraries that were loaded with it.
func Find(name string) (Func, error) {
	address, err := purego.Dlsym(purego.RTLD_DEFAULT, name)
	return Func(address), err
}

// Call calls f. A Go pointer must be converted to uintptr in the argument list itself, which keeps
// it alive and in place until the call returns.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return result
}

var errnoLocation = Lazy("__errno_location")

// CallErrno is Call, and also returns errno, which means something only if the result says that f
// failed. The errno that purego reports is always 0 on Linux.
//
//go:uintptrescapes
func (f Func) CallErrno(args ...uintptr) (uintptr, syscall.Errno) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	errno := (*int32)(Pointer(errnoLocation().Call()))
	*errno = 0
	result := f.Call(args...)
	return result, syscall.Errno(*errno)
}

var getauxval = Lazy("getauxval")

// Privileged reports whether the program was given rights that its caller lacks, by a file
// capability for one. The caller must then have no say in what code is loaded.
func Privileged() bool {
	const atSecure = 23
	// Go finds no auxiliary vector once the loader has removed variables from the environment.
	return getauxval().Call(atSecure) != 0
}

// Pointer turns an address outside Go's heap into a pointer.
func Pointer(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// String returns s as C expects it.
func String(s string) unsafe.Pointer {
	return unsafe.Pointer(&append([]byte(s), 0)[0])
}
