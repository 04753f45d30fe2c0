package sim

import (
	"fmt"
	"sort"
	"strings"
	"time"
)

// Workloads names what the simulated GPU can run. Each repeats for as long as it is recorded.
var Workloads = []string{"llm", "copy", "gemm", "idle"}

// kernel is a steady load on the GPU. Its figures are fractions of the hardware's peak.
type kernel struct {
	name                  string
	read, write           float64 // of memory bandwidth
	valu, mfma, occupancy float64
	l2Hit, l1Hit          float64 // hit rates
	lds                   float64 // share of cycles
	clock                 float64 // of the peak shader clock: heavy kernels draw it down
}

var (
	// A GPU between two kernels keeps its clock, and one left alone lowers it.
	between = &kernel{clock: 0.98}
	asleep  = &kernel{clock: 0.25}

	copyKernel = &kernel{
		name: "_Z11copy_floatsPfPKfm",
		read: 0.38, write: 0.38, valu: 0.04, occupancy: 0.85,
		l2Hit: 0.25, l1Hit: 0.5, clock: 0.99,
	}
	gemm = &kernel{
		name: "_Z9gemm_tileILi256ELi128EEvPKDF16_S1_PDF16_iii",
		read: 0.14, write: 0.03, valu: 0.16, mfma: 0.72, occupancy: 0.25,
		l2Hit: 0.82, l1Hit: 0.6, lds: 0.4, clock: 0.86,
	}
	attention = &kernel{
		name: "_Z15flash_attentionPKDF16_S0_S0_PDF16_ii",
		read: 0.1, write: 0.02, valu: 0.42, mfma: 0.55, occupancy: 0.3,
		l2Hit: 0.88, l1Hit: 0.55, lds: 0.5, clock: 0.9,
	}
	gemv = &kernel{
		name: "_Z11gemv_weightPKDF16_S0_PDF16_ii",
		read: 0.74, write: 0.01, valu: 0.12, mfma: 0.04, occupancy: 0.7,
		l2Hit: 0.08, l1Hit: 0.3, lds: 0.05, clock: 0.98,
	}
	paged = &kernel{
		name: "_Z15paged_attentionPKDF16_PKiPDF16_i",
		read: 0.58, write: 0.02, valu: 0.2, mfma: 0.06, occupancy: 0.55,
		l2Hit: 0.2, l1Hit: 0.35, lds: 0.1, clock: 0.98,
	}
	rmsNorm = &kernel{
		name: "_Z8rms_normPDF16_PKDF16_if",
		read: 0.06, write: 0.05, valu: 0.1, occupancy: 0.15,
		l2Hit: 0.6, l1Hit: 0.5, lds: 0.05, clock: 0.98,
	}
)

// step is a kernel and how long it runs.
type step struct {
	*kernel
	length time.Duration
}

// stage repeats some steps, inside a ROCTx range if it has a name.
type stage struct {
	name    string
	repeats int
	steps   []step
}

const us = time.Microsecond

var stages = map[string][]stage{
	"llm": {
		{"prefill", 32, []step{
			{rmsNorm, 40 * us}, {gemm, 700 * us}, {attention, 500 * us}, {gemm, 1250 * us}, {between, 10 * us},
		}},
		{"decode", 256, []step{
			{rmsNorm, 3 * us}, {gemv, 130 * us}, {paged, 90 * us}, {gemv, 265 * us}, {between, 12 * us},
		}},
		{"", 1, []step{{asleep, 42_000 * us}}},
	},
	"copy": {{"copy", 50, []step{{copyKernel, 1990 * us}, {between, 10 * us}}}},
	"gemm": {{"gemm", 20, []step{{gemm, 4990 * us}, {between, 10 * us}}}},
	"idle": {{"", 1, []step{{asleep, 100_000 * us}}}},
}

// slot is a step or a range, placed in a round of the workload.
type slot struct {
	*kernel
	name       string // of a range
	begin, end int64
}

// workload is one round of steps, laid out in time.
type workload struct {
	steps, ranges []slot
	length        int64
}

// CheckWorkload reports whether name is empty or one of Workloads.
func CheckWorkload(name string) error {
	if name != "" && stages[name] == nil {
		return fmt.Errorf("no simulated workload %q: use one of %s", name, strings.Join(Workloads, ", "))
	}
	return nil
}

func newWorkload(name string, stretch float64) *workload {
	w := &workload{}
	for _, stage := range stages[name] {
		begin := w.length
		for range stage.repeats {
			for _, s := range stage.steps {
				length := int64(s.length)
				if s.name != "" {
					length = int64(float64(length) * stretch)
				}
				w.steps = append(w.steps, slot{kernel: s.kernel, begin: w.length, end: w.length + length})
				w.length += length
			}
		}
		if stage.name != "" {
			w.ranges = append(w.ranges, slot{name: stage.name, begin: begin, end: w.length})
		}
	}
	return w
}

// at returns what runs at a time since the workload began, and until when.
func (w *workload) at(ns float64) (*kernel, float64) {
	round := int64(ns) / w.length * w.length
	s := w.steps[sort.Search(len(w.steps), func(i int) bool { return w.steps[i].end > int64(ns)-round })]
	return s.kernel, float64(round + s.end)
}
