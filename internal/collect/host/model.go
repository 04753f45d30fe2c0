package host

import (
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

// fallbackModel is described when the user names no model and the machine has no GPU.
const fallbackModel = "mi300x"

// LocalModel returns this machine's first supported GPU, or else fallbackModel.
func LocalModel() (p counters.Product, found bool) {
	gpus, _ := kfd.GPUs() // a machine without any is the case that the fallback is for
	for _, g := range gpus {
		if p, err := counters.Identify(g.Target, g.DeviceID, g.XCCs, g.SEs, g.CUs); err == nil {
			return p, true
		}
	}
	p, _ = counters.Lookup(fallbackModel)
	return p, false
}
