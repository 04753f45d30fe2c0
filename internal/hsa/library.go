// Package hsa binds the part of AMD's HSA runtime that sampling needs. The runtime is loaded when
// it is first asked for, and stays until the process ends.
package hsa

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/libc"
)

const soname = "libhsa-runtime64.so.1"

// The ways in which Probe and Init find the runtime wanting.
var (
	ErrNotFound = errors.New("the ROCm runtime (" + soname + ") was not found")
	ErrNoSPM    = errors.New("the ROCm runtime has no SPM support")
)

// Library describes the runtime that was found.
type Library struct {
	Path    string
	SPM     []string // the hsa_amd_spm_ functions that it has
	Missing []string // the functions that rocspm needs and it lacks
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

var load = sync.OnceValues(func() (*Runtime, error) {
	hideEnvironment(privileged())
	return search(candidates(os.Getenv("ROCM_PATH"), privileged()))
})

// privileged reports whether the program was given rights that its caller lacks, by a file
// capability for one. The caller must then have no say in what code is loaded.
func privileged() bool {
	const atSecure = 23
	// Go finds no auxiliary vector once the loader has removed variables from the environment.
	return libc.Lazy("getauxval")().Call(atSecure) != 0
}

func candidates(rocmPath string, privileged bool) []string {
	prefixes := []string{"/opt/rocm"}
	if rocmPath != "" && !privileged {
		prefixes = []string{rocmPath, "/opt/rocm"}
	}
	paths := []string{soname}
	for _, prefix := range prefixes {
		paths = append(paths, filepath.Join(prefix, "lib", soname), filepath.Join(prefix, "lib64", soname))
	}
	return paths
}

// hideEnvironment keeps the runtime from loading tools that were meant for the application. It
// changes the C library's copy of the environment only: child processes get Go's.
func hideEnvironment(privileged bool) {
	unsetenv := libc.Lazy("unsetenv")()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); hides(name, privileged) {
			unsetenv.Call(uintptr(libc.String(name)))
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
func search(paths []string) (*Runtime, error) {
	var lacking *Runtime
	var broken error
	for _, path := range paths {
		handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
		if err != nil {
			if absent := strings.HasPrefix(err.Error(), path+": cannot open shared object"); !absent && broken == nil {
				broken = err
			}
			continue
		}
		rt := bind(handle, path)
		if len(rt.library.Missing) == 0 {
			return rt, nil
		}
		_ = purego.Dlclose(handle)
		if lacking == nil {
			lacking = &Runtime{library: rt.library}
		}
	}
	cure := "install ROCm 5.5 or later, or set ROCM_PATH to where it is"
	if privileged() {
		cure = "with a file capability rocspm ignores ROCM_PATH and LD_LIBRARY_PATH, so make /opt/rocm point to ROCm 5.5 or later"
	}
	switch {
	case lacking != nil:
		return lacking, fmt.Errorf("%w: %s lacks %s; %s", ErrNoSPM, lacking.library.Path, brief(lacking.library.Missing), cure)
	case broken != nil:
		return nil, fmt.Errorf("%w in working order: %w; %s", ErrNotFound, broken, cure)
	}
	return nil, fmt.Errorf("%w by the loader, under $ROCM_PATH or under /opt/rocm; %s", ErrNotFound, cure)
}

func brief(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func bind(handle uintptr, path string) *Runtime {
	rt := &Runtime{library: Library{Path: path}}
	for _, f := range rt.functions() {
		address, err := purego.Dlsym(handle, f.name)
		if err != nil {
			rt.library.Missing = append(rt.library.Missing, f.name)
			continue
		}
		f.Func = libc.Func(address)
		if strings.HasPrefix(f.name, "hsa_amd_spm_") {
			rt.library.SPM = append(rt.library.SPM, f.name)
		}
	}
	var linkMap *struct { // struct link_map
		_    uintptr
		name *byte
	}
	const rtldDiLinkmap = 2
	if int32(libc.Lazy("dlinfo")().Call(handle, rtldDiLinkmap, uintptr(unsafe.Pointer(&linkMap)))) == 0 {
		rt.library.Path = unix.BytePtrToString(linkMap.name)
	}
	return rt
}
