package inapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Without the C library's own files, the linker ties no symbol to a version of glibc. See c/libc.c.
// Some compilers fortify by default, with functions that musl lacks.
var compileFlags = []string{
	"-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-nostdlib", "-Wl,-Bsymbolic", "-U_FORTIFY_SOURCE",
}

// findCompiler returns the command that would compile the library: $CC, or the first that is found.
func findCompiler() ([]string, error) {
	if command := strings.Fields(os.Getenv("CC")); len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return nil, fmt.Errorf("the C compiler that CC names is missing (%w); correct or unset CC", err)
		}
		return command, nil
	}
	amdClang := filepath.Join(cmp.Or(os.Getenv("ROCM_PATH"), "/opt/rocm"), "llvm/bin/clang")
	for _, name := range []string{"cc", "gcc", "clang", amdClang} {
		if path, err := exec.LookPath(name); err == nil {
			return []string{path}, nil
		}
	}
	return nil, errors.New("there is no C compiler to build the in-app library with; " +
		"install gcc or clang, or name one in CC")
}

// compile builds the library from its embedded sources. The file appears at path whole, or not at all.
func compile(path string, extraFlags ...string) error {
	work, err := os.MkdirTemp(filepath.Dir(path), "build")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, sources); err != nil {
		return err
	}
	// An empty stand-in makes the library depend on libc.so.6, so that the loader prepares that first.
	libc := filepath.Join(work, "libc.so")
	if err := link(libc, "-shared", "-nostdlib", "-Wl,-soname,libc.so.6", "-x", "c", os.DevNull); err != nil {
		return err
	}
	args := slices.Concat(compileFlags, extraFlags)
	for _, name := range sourceFiles("*.c") {
		args = append(args, filepath.Join(work, name))
	}
	output := filepath.Join(work, libraryName)
	if err := link(output, append(args, "-Wl,--no-as-needed", libc, "-lgcc")...); err != nil {
		return err
	}
	return os.Rename(output, path)
}

// link runs the compiler, which must make a shared library.
func link(output string, args ...string) error {
	compiler, err := findCompiler()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), compileTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, compiler[0], slices.Concat(compiler[1:], []string{"-o", output}, args)...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err == nil && !isLibrary(output) {
		err = errors.New("it made no library")
	}
	if err != nil {
		said := strings.Join(strings.Fields(string(out[:min(len(out), 400)])), " ")
		return fmt.Errorf("%s could not build the in-app library (%w: %q); "+
			"install the C library's headers, or name another compiler in CC", compiler[0], err, said)
	}
	return nil
}
