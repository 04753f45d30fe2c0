package inapp

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// countingCompiler makes CC a script that counts its runs, and copies a library already built.
func countingCompiler(t *testing.T) (runs func() int) {
	dir := t.TempDir()
	script := fmt.Sprintf("case $2 in */librocspm*) echo >> %s/runs; esac; cp %s $2", dir, plain.library(t))
	must(t, os.WriteFile(dir+"/cc", []byte(script), 0o600))
	t.Setenv("CC", "/bin/sh "+dir+"/cc")
	return func() int {
		data, _ := os.ReadFile(dir + "/runs")
		return len(data)
	}
}

func TestManyRanksCompileOnce(t *testing.T) {
	runs := countingCompiler(t)
	t.Setenv("ROCSPM_CACHE_DIR", filepath.Join(t.TempDir(), "new", "cache"))
	var ranks sync.WaitGroup
	for range 32 {
		ranks.Go(func() {
			if path, err := Library(); err != nil || !isLibrary(path) {
				t.Errorf("got %q, %v", path, err)
			}
		})
	}
	ranks.Wait()
	path, err := Library()
	must(t, err)
	if info, err := os.Stat(filepath.Dir(path)); err != nil || info.Mode().Perm() != 0o700 || runs() != 1 {
		t.Errorf("compiled %d times into %v, %v", runs(), info, err)
	}

	must(t, os.Truncate(path, 5000))
	if _, err := Library(); err != nil || runs() != 2 || !isLibrary(path) {
		t.Errorf("a library that was cut short was not built again: %v", err)
	}
}

func TestCacheFallsBackToTheTemporaryFolder(t *testing.T) {
	countingCompiler(t)
	temporary := t.TempDir()
	t.Setenv("ROCSPM_CACHE_DIR", "")
	t.Setenv("XDG_CACHE_HOME", "/dev/null")
	t.Setenv("TMPDIR", temporary)
	if path, err := Library(); err != nil || !strings.HasPrefix(path, temporary) {
		t.Errorf("got %q, %v", path, err)
	}
}

func TestLibraryErrors(t *testing.T) {
	shared := t.TempDir()
	must(t, os.Chmod(shared, 0o777))
	for want, env := range map[string][]string{
		"install gcc or clang":  {"PATH", "", "CC", "", "ROCM_PATH", "/dev/null"},
		"correct or unset CC":   {"CC", "/dev/null/cc"},
		"could not build":       {"CC", "false"},
		"made no library":       {"CC", "true"},
		"other users can write": {"ROCSPM_CACHE_DIR", shared},
		"cannot hold the space": {"ROCSPM_CACHE_DIR", shared + "/my cache"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Setenv("ROCSPM_CACHE_DIR", t.TempDir())
			for pair := range slices.Chunk(env, 2) {
				t.Setenv(pair[0], pair[1])
			}
			if _, err := Library(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestInstalledLibraryIsPreferred(t *testing.T) {
	if want := os.Getenv("WANT_LIBRARY"); want != "" {
		if path, err := Library(); path != want {
			t.Errorf("got %q, %v", path, err)
		}
		return
	}
	prefix := t.TempDir()
	installed := filepath.Join(prefix, "lib/rocspm/librocspm-trace.so")
	for from, to := range map[string]string{os.Args[0]: prefix + "/bin/test", plain.library(t): installed} {
		must(t, failure(exec.Command(testenv.Program(t, "install"), "-D", from, to)))
	}
	cmd := exec.Command(prefix+"/bin/test", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "WANT_LIBRARY="+installed, "CC=false")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// Whatever a preloaded library exports takes the place of the application's own.
func TestExportsAndNeeds(t *testing.T) {
	file, err := elf.Open(plain.library(t))
	must(t, err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	must(t, err)
	for _, s := range symbols {
		meant := slices.Contains([]string{"", "HSA_AMD_TOOL_PRIORITY", "OnLoad", "OnUnload", "dlsym"}, s.Name) ||
			strings.HasPrefix(s.Name, "roctx") || strings.HasPrefix(s.Name, "rocspm_")
		if s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) != elf.STT_NOTYPE && !meant {
			t.Errorf("%s is exported", s.Name)
		}
		if s.Version != "" {
			t.Errorf("%s is tied to %s", s.Name, s.Version)
		}
	}
	needed, err := file.ImportedLibraries()
	must(t, err)
	if !slices.Equal(needed, []string{"libc.so.6"}) {
		t.Errorf("%v are needed", needed)
	}
}

// A container's glibc may be older than the one that the library was built on. One program has only
// libc.so.6, and binds every symbol as it starts. The other runs kernels.
func TestOldGlibc(t *testing.T) {
	t.Parallel()
	root := testenv.OldGlibc(t)
	old := []string{"--sysroot=" + root, "-B" + root + "/usr/lib64", "-L" + root + "/usr/lib64", "-L" + root + "/lib64",
		"-Wl,--dynamic-linker=" + root + "/lib64/ld-linux-x86-64.so.2,-rpath," + root + "/lib64"}

	r := record(t)
	cmd := r.trace(plain, exec.Command(plain.program(t, "bare", old...)))
	cmd.Env = append(cmd.Env, "LD_BIND_NOW=1", "LD_LIBRARY_PATH="+root+"/lib64")
	r.finish(cmd)
	if got := names(r.Markers); got != "2.28" {
		t.Errorf("got %q", got)
	}

	rocm := testenv.ROCm(t)
	hip := plain.program(t, "hip", append(old, rocm+"/lib/libamdhip64.so", "-Wl,--allow-shlib-undefined")...)
	cmd = mockkfd.New(t, mockkfd.Config{CompileFlags: old}).Command(hip, "threads", kernels(t))
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+root+"/lib64:"+rocm+"/lib")
	r = record(t)
	r.finish(r.trace(plain, cmd))
	checkLaunches(t, r.Trace, 6)
}

// A descendant of the application may be linked with musl, as Alpine's programs are.
func TestMusl(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "musl")
	must(t, failure(exec.Command(testenv.Program(t, "musl-gcc"), "-fPIC", "-o", program, "testdata/musl.c")))
	r := record(t)
	stats := r.finish(r.trace(plain, exec.Command(program)))
	slices.SortFunc(r.Markers, func(a, b capture.Marker) int { return int(a.BeginNs - b.BeginNs) })
	if got := names(r.Markers); got != "parent,child" || stats.Processes != 2 {
		t.Errorf("got %q, %+v", got, stats)
	}
}

func TestHostRings(t *testing.T) {
	if got := WithHostRings([]string{"A=b", "HSA_ALLOCATE_QUEUE_DEV_MEM=1"}); !slices.Equal(got, []string{"A=b"}) {
		t.Errorf("got %q", got)
	}
}

func TestEnviron(t *testing.T) {
	base := []string{"LD_PRELOAD=/old.so", "A=b", "LD_PRELOAD=/a.so /b.so", "ROCSPM_CHANNEL=@outer", "ASAN_OPTIONS=x=1"}
	before := slices.Clone(base)
	got := Environ(base, "/t.so", "@here")
	want := []string{"A=b", "LD_PRELOAD=/a.so /b.so:/t.so", "ROCSPM_CHANNEL=@here",
		"HSA_TOOLS_ROCPROFILER_V1_TOOLS=1", "ASAN_OPTIONS=verify_asan_link_order=0:x=1"}
	if !slices.Equal(got, want) || !slices.Equal(base, before) {
		t.Errorf("got %q from %q", got, base)
	}
	again := Environ(got, "/t.so", "")
	if again[1] != want[1] || strings.Contains(fmt.Sprint(again), "ROCSPM_CHANNEL") {
		t.Errorf("got %q", again)
	}
	got = Environ([]string{"LD_PRELOAD=/a.so /libroctx64.so"}, "/t.so", "")
	if got[0] != "LD_PRELOAD=/a.so:/t.so:/libroctx64.so" {
		t.Errorf("got %q", got)
	}
	if got := Environ(nil, "/t.so", ""); got[0] != "LD_PRELOAD=/t.so" {
		t.Errorf("got %q", got)
	}
}
