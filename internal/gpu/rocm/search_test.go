package rocm

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// oldRuntime loads, but has no SPM.
const oldRuntime = "int hsa_init(void) { return 0; }"

// compile builds a library that stands in for the runtime.
func compile(t *testing.T, path, source string, flags ...string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	args := append([]string{"-shared", "-fPIC", "-o", path, "-xc", "-"}, flags...)
	cc := exec.Command(testenv.Program(t, "cc"), args...)
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func TestSearch(t *testing.T) {
	dir := t.TempDir()
	old := place{"old", []string{compile(t, dir+"/old.so", oldRuntime)}}
	broken := place{"broken", []string{compile(t, dir+"/broken.so", "int gone(void); int f(void) { return gone(); }")}}
	empty := place{name: "empty"}
	for _, c := range []struct {
		places []place
		cause  error
		text   string
	}{
		{[]place{empty, empty}, errNotFound, "looked in empty, empty; install"},
		{[]place{empty, broken}, errNotFound, "undefined symbol: gone"},
		{[]place{empty, old}, ErrNoSPM, dir + "/old.so lacks hsa_amd_spm_acquire"},
	} {
		if _, err := search(c.places, false); !errors.Is(err, c.cause) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %q and a mention of %q", err, c.cause, c.text)
		}
	}

	amd := filepath.Join(testenv.ROCm(t), "lib", soname)
	rt, err := search([]place{empty, old, broken, {"AMD's", []string{amd}}}, false)
	if err != nil || rt.library.Path != amd || rt.library.Place != "AMD's" || len(rt.library.SPM) != 3 {
		t.Errorf("got %+v, %v; want AMD's runtime", rt, err)
	}
}

func TestHiddenVariables(t *testing.T) {
	if !hides("HSA_TOOLS_LIB", false) || hides("HSA_XNACK", false) {
		t.Error("the wrong variables reach the runtime")
	}
	if !hides("HSA_MODEL_LIB", true) || hides("ROCR_VISIBLE_DEVICES", true) {
		t.Error("the wrong variables reach the runtime of a privileged process")
	}
}
