// Package testenv provides what tests need beyond their own package: the rocspm binary, reference data, AMD's
// runtimes, and other parties' programs that check our outputs. Its own test enforces which packages may import
// which.
//
// A test that needs something missing skips with the reason. Under ROCSPM_TEST_STRICT=1, which CI sets, it
// fails instead. The one exception is the folder ../shared, which a plain clone lacks: see Reference.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test, or fails it where skips are forbidden.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("ROCSPM_TEST_STRICT") == "1" {
		t.Fatalf("%s (ROCSPM_TEST_STRICT forbids skipping)", reason)
	}
	t.Skip(reason)
}

// Root returns the top of the repository.
func Root() string { return root }

// root is found before any test can change the folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs %s on PATH", name)
	}
	return path
}

// Python returns an interpreter that can import the given modules: $ROCSPM_TEST_PYTHON, or python3.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := os.Getenv("ROCSPM_TEST_PYTHON")
	if python == "" {
		python = Program(t, "python3")
	}
	const probe = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
	if err := exec.Command(python, append([]string{"-c", probe}, modules...)...).Run(); err != nil {
		Missing(t, "needs a Python with %v: set ROCSPM_TEST_PYTHON to one", modules)
	}
	return python
}

// prefix returns the folder that a variable names, which must hold a certain file.
func prefix(t testing.TB, variable, file, what string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if _, err := os.Stat(filepath.Join(dir, file)); dir == "" || err != nil {
		Missing(t, "needs %s: set %s to a prefix with it, as .ci/run does", what, variable)
	}
	return dir
}

// ROCm7 returns the prefix with ROCm 7's libraries in lib, and the loader that they need as ld.so.
func ROCm7(t testing.TB) string {
	t.Helper()
	return prefix(t, "ROCSPM_TEST_ROCM7", "ld.so", "ROCm 7.2 or later")
}

// OldGlibc returns a system root with glibc 2.28.
func OldGlibc(t testing.TB) string {
	t.Helper()
	const root = "x86_64-conda-linux-gnu/sysroot"
	return filepath.Join(prefix(t, "ROCSPM_TEST_SYSROOT", root, "conda-forge's sysroot_linux-64 2.28"), root)
}

// ROCm returns the prefix that holds AMD's runtime in its lib folder: $ROCSPM_TEST_ROCM.
func ROCm(t testing.TB) string {
	t.Helper()
	return prefix(t, "ROCSPM_TEST_ROCM", "lib/libhsa-runtime64.so.1", "rocr-runtime and hip-runtime-amd 6.3.3")
}

// LLVM returns the prefix with the compiler for GPU kernels, and its tools, in its bin folder.
func LLVM(t testing.TB) string {
	t.Helper()
	return prefix(t, "ROCSPM_TEST_LLVM", "bin/clang-20", "conda-forge's clang-20, lld and llvm-tools-20 20.1.8")
}

// AsPID1 returns the start of a command line that runs the rest as the first process of a new PID
// namespace, as a container does. That process is the only child of the one that is started.
func AsPID1(t testing.TB) []string {
	t.Helper()
	args := []string{Program(t, "unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"}
	if os.Getuid() != 0 {
		args = append(args, "--map-root-user")
	}
	if out, err := exec.Command(args[0], append(args[1:], "true")...).CombinedOutput(); err != nil {
		Missing(t, "needs the right to make a PID namespace: %s", out)
	}
	return args
}

// Arm64Emulator returns the start of a command line that runs a dynamically linked arm64 program.
func Arm64Emulator(t testing.TB) []string {
	t.Helper()
	const libc = "/usr/aarch64-linux-gnu"
	if _, err := os.Stat(libc + "/lib/ld-linux-aarch64.so.1"); err != nil {
		Missing(t, "needs Debian's qemu-user and libc6-arm64-cross: %v", err)
	}
	return []string{Program(t, "qemu-aarch64"), "-L", libc}
}
