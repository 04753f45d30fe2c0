package kfd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
)

func machine(t *testing.T, c mockkfd.Config) (root string) {
	root = mockkfd.Sysfs(t, c)
	t.Setenv("ROCSPM_SYSFS", root)
	return root
}

func mustList(t *testing.T) []GPU {
	t.Helper()
	gpus, err := GPUs()
	if err != nil {
		t.Fatal(err)
	}
	return gpus
}

func link(t *testing.T, root, name, target string) {
	t.Helper()
	path := filepath.Join(root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path)); err != nil {
		t.Fatal(err)
	}
}

func TestGPUs(t *testing.T) {
	models := []mockkfd.Model{mockkfd.MI210, mockkfd.MI300XCPX, mockkfd.MI355X, mockkfd.MI300XVF}
	machine(t, mockkfd.Config{GPUs: models})
	gpus := mustList(t)
	for i, want := range map[int]GPU{
		0:  {1, 4000, "gfx90a", 0x740f, 1, 8, 104, 2.1e9, "0000:10:00.0", "GPU-0000000000abc000", 128, false},
		4:  {5, 4004, "gfx942", 0x74a1, 1, 4, 38, 2.1e9, "0000:11:00.3", "GPU-0000000000abc004", 132, false},
		9:  {10, 4009, "gfx950", 0x75a3, 8, 4, 256, 2.1e9, "0000:12:00.0", "GPU-0000000000abc009", 137, false},
		10: {11, 4010, "gfx942", 0x74b5, 8, 4, 304, 2.1e9, "0000:13:00.0", "GPU-0000000000abc00a", 138, true},
	} {
		if gpus[i] != want {
			t.Errorf("GPU %d is %+v, want %+v", i, gpus[i], want)
		}
	}
	if !gpus[1].SameDevice(gpus[8]) || gpus[0].SameDevice(gpus[1]) {
		t.Error("partitions are not grouped by device")
	}
}

func TestBareSysfs(t *testing.T) {
	machine(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI300X}, Minimal: true})
	gpus := mustList(t)
	if want := (GPU{1, 4000, "gfx942", 0x74a1, 8, 4, 304, 0, "", "", 128, false}); gpus[0] != want {
		t.Errorf("got %+v, want %+v", gpus[0], want)
	}
	if gpus[0].SameDevice(gpus[1]) {
		t.Error("two unknown addresses count as one device")
	}
	if _, err := DriverVersion(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing version", err)
	}
}

func TestAGuestKnowsAVirtualFunctionByItsID(t *testing.T) {
	for id, want := range map[int]bool{0x74b4: true, 0x74bc: true, 0x75b8: true, 0x74a8: false, 0x75a8: false} {
		model := mockkfd.MI300X
		model.DeviceID = id
		machine(t, mockkfd.Config{GPUs: []mockkfd.Model{model}})
		if got := mustList(t)[0].Virtual; got != want {
			t.Errorf("with id %#x, virtual is %v", id, got)
		}
	}
}

func TestVirtualFunctions(t *testing.T) {
	for name, want := range map[string]bool{
		"bus/pci/devices/0000:10:00.0/physfn": true,
		"class/drm/renderD128/device/physfn":  true,
		"class/drm/card0/device/physfn":       true,
		"bus/pci/devices/0000:77:00.1/physfn": false,
	} {
		root := machine(t, mockkfd.Config{})
		link(t, root, "class/drm/card1/device", "../../../bus/pci/devices/0000:77:00.1")
		link(t, root, name, "../parent")
		if got := mustList(t)[0].Virtual; got != want {
			t.Errorf("with %s, virtual is %v", name, got)
		}
	}
}

func TestHiddenAndMissingGPUs(t *testing.T) {
	root := machine(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI325X}})
	gpus, err := readTopology(root, func(g GPU) bool { return g.RenderMinor == 128 })
	if err != nil || len(gpus) != 1 || gpus[0].Node != 2 {
		t.Errorf("got %v, %v", gpus, err)
	}
	for cause, root := range map[string]string{
		"container":  root,
		"not loaded": t.TempDir(),
		"lists none": mockkfd.Sysfs(t, mockkfd.Config{GPUs: []mockkfd.Model{}}),
	} {
		_, err = readTopology(root, func(GPU) bool { return true })
		if !errors.Is(err, errNoGPU) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a mention of %q", err, cause)
		}
	}
}

func TestDriverVersion(t *testing.T) {
	machine(t, mockkfd.Config{})
	if version, err := DriverVersion(); version != "6.19.14.31400000" || err != nil {
		t.Errorf("got %q, %v", version, err)
	}
	for version, old := range map[string]bool{
		"6.8.5": true, "6.19.14": true, "6.19.14.31300000": true, "": true,
		"6.19.14.31400000": false, "6.19.14.31400000-1.el9": false, "6.20.1": false, "10.0": false,
	} {
		if DriverTooOld(version) != old {
			t.Errorf("%q: too old is %v", version, !old)
		}
	}
}

func FuzzProperties(f *testing.F) {
	f.Add("simd_count 1216\nsimd_per_cu 0\nnum_xcc 18446744073709551615\narray_count -1\nlocation_id 1280\n")
	f.Fuzz(func(t *testing.T, text string) {
		if g := parseProperties(text); g.XCCs < 1 || g.SEs < 0 || g.CUs < 0 || !g.SameDevice(g) {
			t.Errorf("got %+v", g)
		}
	})
}

func TestUsersAreThoseWithAQueueOnTheGPU(t *testing.T) {
	for want, c := range map[int]mockkfd.Config{0: {}, 3: {OtherUsers: 3}, -1: {Minimal: true}} {
		t.Setenv("ROCSPM_SYSFS", mockkfd.Sysfs(t, c))
		if got := (GPU{ID: mockkfd.FirstGPUID}).Users(); got != want {
			t.Errorf("%d users, want %d", got, want)
		}
	}
}
