package rocm

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

const wheel = "_rocm_sdk_core/lib/" + soname

// callersVariables are all that the search reads, and the folder that the tests set each to.
var callersVariables = map[string]string{
	"ROCM_PATH": "rocm", "VIRTUAL_ENV": "venv", "CONDA_PREFIX": "conda", "PYTHONPATH": "extra", "PATH": "usr/bin",
	"HOME": "home", "PYTHONUSERBASE": "", "PYTHONNOUSERSITE": "",
}

// installs are in the order in which they should be tried. The last six are the system's.
var installs = []string{
	"rocm/lib/" + soname,
	"rocm/core-7.14/lib/" + soname,
	"venv/lib/python3.12/site-packages/" + wheel,
	"venv/lib/python3.12/site-packages/torch/lib/libhsa-runtime64.so",
	"conda/lib/python3.13t/site-packages/" + wheel,
	"conda/lib/" + soname,
	"extra/" + wheel,
	"usr/local/lib/python3.10/dist-packages/" + wheel,
	"base/lib64/python3.9/site-packages/" + wheel,
	"home/.local/lib/python3.12/site-packages/" + wheel,
	"home/.local/lib/python3.9/site-packages/" + wheel,
	"opt/rocm/lib64/" + soname,
	"opt/rocm/core-10.0/lib/" + soname,
	"opt/rocm/core-7.14/lib/" + soname,
	"opt/rocm/core-7.9/lib/" + soname,
	"opt/rocm/core/lib/" + soname,
	"opt/rocm-6.4.1/lib/" + soname,
}

// plant makes the installs under root, each a copy of library, and points the variables at them.
func plant(t *testing.T, root string, library []byte) {
	for _, name := range append([]string{"base/bin/python3.9", "usr/bin/other"}, installs...) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), library, 0o755))
	}
	must(t, os.Symlink("../../base/bin/python3.9", filepath.Join(root, "usr/bin/python3")))
	for name, dir := range callersVariables {
		if dir != "" {
			dir = filepath.Join(root, dir)
		}
		t.Setenv(name, dir)
	}
}

// under returns the paths of the places that lie under root, without it.
func under(root string, places []place) []string {
	var names []string
	for _, p := range places {
		for _, path := range p.paths {
			if name, ok := strings.CutPrefix(path, root+"/"); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

func TestPlaces(t *testing.T) {
	root := filepath.Join(t.TempDir(), "my [old] envs*")
	plant(t, root, nil)
	if got := under(root, places(root+"/opt", false)); !slices.Equal(got, installs) {
		t.Errorf("would try\n%s", strings.Join(got, "\n"))
	}
	if got := under(root, places(root+"/opt", true)); !slices.Equal(got, installs[len(installs)-6:]) {
		t.Errorf("with privilege, would try\n%s", strings.Join(got, "\n"))
	}
	t.Setenv("PYTHONNOUSERSITE", "1")
	if got := under(root+"/home", places(root+"/opt", false)); got != nil {
		t.Errorf("would try a user site that Python leaves out: %v", got)
	}
}

// Python itself says where a wheel would be installed.
func TestPlacesAgreeWithPython(t *testing.T) {
	root := t.TempDir()
	must(t, exec.Command(testenv.Python(t, "venv"), "-m", "venv", "--without-pip", root+"/venv").Run())
	t.Setenv("VIRTUAL_ENV", "")
	t.Setenv("PYTHONNOUSERSITE", "")
	t.Setenv("PYTHONUSERBASE", root+"/user")
	t.Setenv("PATH", root+"/venv/bin")
	const ask = "import site, sysconfig; print(sysconfig.get_path('platlib'), site.getusersitepackages(), sep='\\n')"
	out, err := exec.Command("python", "-c", ask).Output()
	must(t, err)
	for site := range strings.SplitSeq(strings.TrimSpace(string(out)), "\n") {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(site, wheel)), 0o755))
		must(t, os.WriteFile(filepath.Join(site, wheel), nil, 0o644))
		if !slices.Contains(under(site, places(root, false)), wheel) {
			t.Errorf("%s is not searched", site)
		}
	}
}

func TestCachedAgreesWithLdconfig(t *testing.T) {
	out, err := exec.Command(testenv.Program(t, "/sbin/ldconfig"), "-p").Output()
	must(t, err)
	paths := cached("libc.so.6")
	for _, path := range paths {
		if !strings.Contains(string(out), " => "+path+"\n") {
			t.Errorf("ldconfig does not list %s", path)
		}
	}
	if len(paths) == 0 {
		t.Error("the C library was not found")
	}
}
