package rocm

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/testenv"
)

const nobody = 65534

// withPrivilege runs prepare as root, and then check in a copy of the test that nobody has started
// with root's rights. The loader treats that as it does a program with a file capability.
func withPrivilege(t *testing.T, prepare, check func(root string)) {
	args := []string{os.Args[0], "-test.run=^" + t.Name() + "$"}
	switch root := os.Getenv("PRIVILEGED_ROOT"); {
	case root == "":
		if os.Geteuid() != 0 {
			testenv.Missing(t, "needs root, to start a privileged process")
		}
		root = t.TempDir()
		must(t, errors.Join(os.Chmod(filepath.Dir(root), 0o755), os.Chmod(root, 0o755)))
		t.Setenv("PRIVILEGED_ROOT", root)
		prepare(root)
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	case os.Getuid() != nobody:
		must(t, errors.Join(syscall.Setgroups(nil), syscall.Setregid(nobody, nobody), syscall.Setreuid(nobody, 0)))
		t.Fatal(syscall.Exec(args[0], args, os.Environ()))
	case !sys.Privileged():
		t.Error("the privilege was not noticed")
	default:
		check(root)
	}
}

// fatal ends any process that loads it.
const fatal = `#include <stdlib.h>
__attribute__((constructor)) static void loaded(void) { abort(); }`

func TestPrivilegeIgnoresEveryVariable(t *testing.T) {
	withPrivilege(t, func(root string) {
		library, err := os.ReadFile(compile(t, filepath.Join(root, "loader", soname), fatal))
		must(t, err)
		plant(t, root, library)
		t.Setenv("LD_LIBRARY_PATH", root+"/loader")
		t.Setenv("ROCSPM_SYSFS", root)
		t.Chdir(root + "/loader")
	}, func(root string) {
		_, probed := Probe()
		_, listed := kfd.GPUs()
		if err := errors.Join(probed, listed); err != nil && strings.Contains(err.Error(), root) {
			t.Errorf("looked in the caller's folders: %v", err)
		}
	})
}

func TestPrivilegeLoadsNothingThatTheCallerCanChange(t *testing.T) {
	// Each case has a/lib/runtime.so, which needs a/deps/libdep.so, and a script that exposes a part.
	cases := map[string]struct{ rpath, script, fault string }{
		"sound":             {},
		"own file":          {"", "chown 65534 a/lib/runtime.so; chmod 444 a/lib/runtime.so", "/a/lib/runtime.so"},
		"writable file":     {"", "chmod 666 a/lib/runtime.so", "/a/lib/runtime.so"},
		"group's folder":    {"", "chgrp 65534 a/lib; chmod 775 a/lib", "/a/lib"},
		"writable parent":   {"", "chmod 777 a", "/a"},
		"link to own":       {"", `mkdir home; mv a home; ln -s "$PWD/home/a" a; chown 65534 home`, "/home"},
		"link by own":       {"", "mv a b; mkdir -m 777 c; ln -s ../b c/a; ln -s c/a a", "/c"},
		"sticky own link":   {"", "mv a b; ln -s b a; chown -h 65534 a; chmod 1777 .", "/a"},
		"own dependency":    {"", "chown 65534 a/deps/libdep.so", "/a/deps/libdep.so"},
		"sticky folder":     {"", "chmod 1777 a/deps", "/a/deps"},
		"missing folder":    {":$ORIGIN/../../build/lib", "mkdir -m 1777 build", "/build"},
		"relative folder":   {":lib", "", "current folder"},
		"empty folder name": {":", "", "current folder"},
	}
	withPrivilege(t, func(root string) {
		for name, c := range cases {
			dir, dependency := filepath.Join(root, name), fatal
			if c.fault == "" {
				dependency = oldRuntime
			}
			compile(t, dir+"/a/deps/libdep.so", dependency)
			compile(t, dir+"/a/lib/runtime.so", oldRuntime,
				"-L"+dir+"/a/deps", "-Wl,--no-as-needed", "-ldep", "-Wl,-rpath,$ORIGIN/../deps"+c.rpath)
			script := exec.Command("sh", "-ec", c.script)
			script.Dir = dir
			must(t, script.Run())
		}
	}, func(root string) {
		for name, c := range cases {
			_, err := search([]place{{name, []string{filepath.Join(root, name, "a/lib/runtime.so")}}}, true)
			if c.fault == "" && !errors.Is(err, ErrNoSPM) {
				t.Errorf("%s was not loaded: %v", name, err)
			} else if c.fault != "" && !strings.Contains(err.Error(), c.fault+")") {
				t.Errorf("%s: got %v, want the fault %q", name, err, c.fault)
			}
		}
	})
}
