package rocm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// AMD's HSA runtime is loaded when it is first asked for, and stays until the process ends.

const soname = "libhsa-runtime64.so.1"

// Probe and initRuntime wrap these errors when there is no runtime that can sample.
var (
	errNotFound = errors.New("the ROCm runtime (" + soname + ") was not found")
	ErrNoSPM    = errors.New("the ROCm runtime has no SPM support")
)

// Library describes the runtime that was found.
type Library struct {
	Path string
	// Place describes where the search found it.
	Place string
	// SPM lists the hsa_amd_spm_ functions that it has.
	SPM []string
	// Missing lists the functions that rocspm needs and it lacks.
	Missing []string
}

// Probe loads the runtime without starting it, so it needs no GPU. With ErrNoSPM it still
// describes what it found.
func Probe() (Library, error) {
	rt, err := load()
	if rt == nil {
		return Library{}, err
	}
	return rt.library, err
}

var load = sync.OnceValues(func() (*hsaRuntime, error) {
	privileged := sys.Privileged()
	hideEnvironment(privileged)
	return search(places("/opt", privileged), privileged)
})

// hideEnvironment keeps the runtime from loading tools that were meant for the application. It
// changes the C library's copy of the environment only: child processes get Go's.
func hideEnvironment(privileged bool) {
	unsetenv := sys.Lazy("unsetenv")()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); hides(name, privileged) {
			unsetenv.Call(uintptr(sys.String(name)))
		}
	}
}

func hides(name string, privileged bool) bool {
	if privileged {
		return name != "ROCR_VISIBLE_DEVICES"
	}
	return name == "HSA_TOOLS_LIB" || name == "ROCP_TOOL_LIBRARIES"
}

// search returns the first runtime that can sample: a distribution's old one may shadow AMD's.
func search(places []place, privileged bool) (*hsaRuntime, error) {
	var incomplete *hsaRuntime
	var names, faults []string
	for _, place := range places {
		names = append(names, place.name)
		for _, path := range place.paths {
			rt, err := openLibrary(path, privileged)
			if err != nil {
				if !strings.HasPrefix(err.Error(), soname+": cannot open shared object") { // merely absent
					faults = append(faults, fmt.Sprintf("passed over %s (%v); ", path, err))
				}
				continue
			}
			rt.library.Place = place.name
			if len(rt.library.Missing) == 0 {
				return rt, nil
			}
			incomplete = cmp.Or(incomplete, rt)
		}
	}
	cure := "install ROCm 5.5 or later, activate the Python environment that has it, or set ROCM_PATH to where it is"
	if privileged {
		cure = "with a file capability or setuid, rocspm ignores the environment " +
			"and loads nothing that you can change, " +
			"so have root install ROCm 5.5 or later in /opt/rocm, or use a copy of rocspm that has neither"
	}
	details := fmt.Sprintf("looked in %s; %s%s", strings.Join(names, ", "), strings.Join(faults, ""), cure)
	if incomplete != nil {
		library := incomplete.library
		return incomplete, fmt.Errorf("%w: %s lacks %s; %s", ErrNoSPM, library.Path, brief(library.Missing), details)
	}
	return nil, fmt.Errorf("%w: %s", errNotFound, details)
}

// openLibrary loads a library. One that lacks a function is unloaded again, and only described.
func openLibrary(path string, privileged bool) (*hsaRuntime, error) {
	if privileged {
		if err := checkTrust(path); err != nil {
			return nil, err
		}
	}
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	rt := bind(handle, path)
	if len(rt.library.Missing) > 0 {
		_ = purego.Dlclose(handle)
		return &hsaRuntime{library: rt.library}, nil
	}
	return rt, nil
}

func brief(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// bind looks up the runtime's functions in a loaded library, and notes those that are missing.
func bind(handle uintptr, path string) *hsaRuntime {
	rt := &hsaRuntime{library: Library{Path: path}}
	for _, f := range rt.functions() {
		address, err := purego.Dlsym(handle, f.name)
		if err != nil {
			rt.library.Missing = append(rt.library.Missing, f.name)
			continue
		}
		f.Func = sys.Func(address)
		if strings.HasPrefix(f.name, "hsa_amd_spm_") {
			rt.library.SPM = append(rt.library.SPM, f.name)
		}
	}
	var linkMap *struct { // struct link_map
		_    uintptr
		name *byte
	}
	const rtldDiLinkmap = 2
	if int32(sys.Lazy("dlinfo")().Call(handle, rtldDiLinkmap, uintptr(unsafe.Pointer(&linkMap)))) == 0 {
		rt.library.Path = unix.BytePtrToString(linkMap.name)
	}
	return rt
}
