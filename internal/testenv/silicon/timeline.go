package silicon

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv"
)

// Timeline returns the kernels of one process on an NVIDIA H200, as torch.profiler timed them. Their times count from
// the first launch. It is found by testenv.Reference, which may skip the test.
func Timeline(t testing.TB, name string) (kernels []capture.Kernel) {
	t.Helper()
	file, err := zip.OpenReader(testenv.Reference(t, "silicon", "timelines", name+".npz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	a := &archive{Reader: &file.Reader}
	var about struct {
		Kinds []struct {
			Name        string
			Grid, Block [3]uint32
		}
	}
	err = json.Unmarshal([]byte(a.text("about")), &about)
	begins, launches := times(a.numbers("kernel_step_ns")), times(a.numbers("launch_step_ns"))
	lengths, kinds := a.numbers("kernel_ns"), a.numbers("kernel_kind")
	if err = errors.Join(a.err, err); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	for i, begin := range begins {
		kind := &about.Kinds[int(kinds[i])]
		k := capture.Kernel{Name: kind.Name, PID: 1, TID: 1, Workgroup: kind.Block}
		k.LaunchNs, k.BeginNs, k.EndNs = launches[i]-launches[0], begin-launches[0], begin-launches[0]+int64(lengths[i])
		for axis, groups := range kind.Grid {
			k.Grid[axis] = groups * kind.Block[axis]
		}
		kernels = append(kernels, k)
	}
	return kernels
}
