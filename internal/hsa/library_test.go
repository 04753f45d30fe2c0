package hsa

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// compile builds a library that stands in for the runtime.
func compile(t *testing.T, source string) string {
	path := filepath.Join(t.TempDir(), soname)
	cc := exec.Command(testenv.Program(t, "cc"), "-shared", "-fPIC", "-o", path, "-xc", "-")
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func TestSearch(t *testing.T) {
	absent := filepath.Join(t.TempDir(), soname)
	old := compile(t, "int hsa_init(void) { return 0; }")
	broken := compile(t, "int gone(void); int hsa_init(void) { return gone(); }")
	for _, c := range []struct {
		paths []string
		cause error
		text  string
	}{
		{[]string{absent}, ErrNotFound, "set ROCM_PATH"},
		{[]string{absent, broken}, ErrNotFound, "undefined symbol: gone"},
		{[]string{absent, old}, ErrNoSPM, old + " lacks hsa_amd_spm_acquire"},
	} {
		if _, err := search(c.paths); !errors.Is(err, c.cause) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %q and a mention of %q", err, c.cause, c.text)
		}
	}

	amd := filepath.Join(testenv.ROCm(t), "lib", soname)
	if rt, err := search([]string{absent, old, amd}); err != nil || rt.library.Path != amd || len(rt.library.SPM) != 3 {
		t.Errorf("got %+v, %v; want AMD's runtime", rt, err)
	}
}

func TestPrivilegeIgnoresTheCallersPaths(t *testing.T) {
	mine := "/home/me/rocm/lib/" + soname
	if got := candidates("/home/me/rocm", false); got[0] != soname || got[1] != mine || !slices.Contains(got, "/opt/rocm/lib/"+soname) {
		t.Errorf("searched %v", got)
	}
	if got := candidates("/home/me/rocm", true); slices.Contains(got, mine) {
		t.Errorf("searched %v with privilege", got)
	}
	if !hides("HSA_TOOLS_LIB", false) || hides("HSA_XNACK", false) || !hides("HSA_MODEL_LIB", true) || hides("ROCR_VISIBLE_DEVICES", true) {
		t.Error("the wrong variables reach the runtime")
	}
}

// The loader treats a program whose real and effective users differ as it does one with a file
// capability. It then removes LD_LIBRARY_PATH, which must not hide that from us.
func TestPrivilegeIsNoticed(t *testing.T) {
	const nobody = 65534
	args := []string{os.Args[0], "-test.run=^" + t.Name() + "$"}
	switch {
	case os.Getenv("PLANTED") == "":
		if os.Geteuid() != 0 {
			testenv.Missing(t, "needs root, to start a privileged process")
		}
		planted := compile(t, "int hsa_init(void) { return 0; }")
		prefix := t.TempDir()
		if err := os.Symlink(filepath.Dir(planted), filepath.Join(prefix, "lib")); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = []string{"PLANTED=1", "ROCM_PATH=" + prefix, "LD_LIBRARY_PATH=" + filepath.Dir(planted)}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	case os.Getuid() != nobody:
		if err := syscall.Setreuid(nobody, 0); err != nil {
			t.Fatal(err)
		}
		t.Fatal(syscall.Exec(args[0], args, os.Environ()))
	default:
		if library, _ := Probe(); !privileged() || strings.HasPrefix(library.Path, os.Getenv("ROCM_PATH")) {
			t.Errorf("privileged: %v; loaded %q", privileged(), library.Path)
		}
	}
}
