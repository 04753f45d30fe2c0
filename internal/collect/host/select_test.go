package host

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	const unset = "unset"
	for _, c := range []struct{ rocr, hip, cuda, devices, want string }{
		{unset, unset, unset, "", "[0 1 2 3]"},
		{"3,1", unset, unset, "", "[1 3]"},
		{"3,1,2", "0,2", unset, "", "[2 3]"},
		{"3,1,2", unset, "1", "", "[1]"},
		{unset, "0", "1", "", "[0]"},
		{"2,-1,3", unset, unset, "", "[2]"},
		{"gpu-5151000000000003, 0", "0", unset, "", "[3]"},
		{"GPU-5151", unset, unset, "", "ROCR_VISIBLE_DEVICES"},
		{"", unset, unset, "", "none of 4 GPUs"},
		{"2", "2", unset, "", "HIP_VISIBLE_DEVICES"},
		{unset, "0", unset, "3 FFFF:02:00.0 GPU-5151000000000002 3", "[1 2 3]"},
		{unset, unset, unset, "4", `no GPU "4"`},
	} {
		for name, value := range map[string]string{"ROCR": c.rocr, "HIP": c.hip, "CUDA": c.cuda} {
			t.Setenv(name+"_VISIBLE_DEVICES", value)
			if value == unset {
				_ = os.Unsetenv(name + "_VISIBLE_DEVICES")
			}
		}
		gpus, _, err := Options{Simulate: "mi300x:3,mi355x", Devices: strings.Fields(c.devices)}.Select()
		var indices []int
		for _, g := range gpus {
			indices = append(indices, g.Index)
		}
		if got := fmt.Sprint(indices, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
