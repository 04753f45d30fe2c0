package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Workloads names what the simulated GPU can run. Each repeats for as long as it is recorded.
var Workloads = []string{"llm", "decode", "train", "sweep", "copy", "gemm", "idle"}

// kernel is a load on the GPU, once it has ramped up. Its figures are fractions of the hardware's peak
// in a cycle.
type kernel struct {
	name                  string
	read, write           float64 // of memory bandwidth
	valu, mfma, occupancy float64
	l2Hit, l1Hit          float64 // hit rates
	lds                   float64 // share of cycles
	clock                 float64 // of the peak shader clock: heavy kernels draw it down

	// The rest may be zero, for what is usual with the load above.
	active, path float64 // shares of cycles in which a CU holds waves, and its address unit is busy
	blocked      float64 // share of the waves' time
	conflicts    float64 // share of lds
	workgroup    uint32
	resources    Resources
}

// named returns the same load under another name.
func (k kernel) named(name string) *kernel {
	k.name = name
	return &k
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
	length     time.Duration
	workgroups int // on a GPU of referenceCUs; 0 for four on each CU
}

const referenceCUs = 304

// stage repeats some steps, inside a ROCTx range if it has a name.
type stage struct {
	name    string
	repeats int
	launch  launch
	steps   []step
	// loads says that the host prepares the next step meanwhile.
	loads bool
	// collective, if there is one, runs on a second stream during the last overlapped steps.
	collective *kernel
	overlapped int
}

// launch is when the host launches the kernels of a stage.
type launch int

const (
	instantly launch = iota // as each begins, and then every call takes the same time
	inGraph                 // all at the start of the stage
	eagerly                 // each shortly before it begins
	ahead                   // one after another from the start of the stage, faster than they run
)

const us = time.Microsecond

var stages = map[string][]stage{
	"llm": {
		{name: "prefill", repeats: 32, steps: []step{
			{rmsNorm, 40 * us, 0}, {gemm, 700 * us, 0}, {attention, 500 * us, 0}, {gemm, 1250 * us, 0},
			{between, 10 * us, 0},
		}},
		{name: "decode", repeats: 256, steps: []step{
			{rmsNorm, 3 * us, 0}, {gemv, 130 * us, 0}, {paged, 90 * us, 0}, {gemv, 265 * us, 0}, {between, 12 * us, 0},
		}},
		{repeats: 1, steps: []step{{asleep, 42_000 * us, 0}}},
	},
	"decode": slices.Repeat(decodeToken, 16),
	"train":  slices.Repeat(trainStep, trainSteps),
	"sweep":  sweep(),
	"copy":   {{name: "copy", repeats: 50, steps: []step{{copyKernel, 1990 * us, 0}, {between, 10 * us, 0}}}},
	"gemm":   {{name: "gemm", repeats: 20, steps: []step{{gemm, 4990 * us, 0}, {between, 10 * us, 0}}}},
	"idle":   {{repeats: 1, steps: []step{{asleep, 100_000 * us, 0}}}},
}

// sweep runs one GEMM with five sizes of tile, each in a range. Small tiles read their inputs many times over, and
// the largest leaves too few waves to hide the latency of memory.
func sweep() (stages []stage) {
	for _, t := range []struct {
		size                           int
		length                         time.Duration
		read, mfma, occupancy, blocked float64
	}{
		{16, 1440 * us, 0.78, 0.19, 0.8, 0}, {32, 760 * us, 0.74, 0.36, 0.7, 0}, {64, 420 * us, 0.42, 0.65, 0.5, 0},
		{128, 360 * us, 0.25, 0.76, 0.25, 0}, {256, 980 * us, 0.06, 0.28, 0.12, 0.75},
	} {
		k := gemm.named(fmt.Sprintf("_Z9gemm_tileILi%[1]dELi%[1]dEEvPKDF16_S1_PDF16_iii", t.size))
		k.read, k.write, k.mfma, k.lds = t.read, 0.01, t.mfma, t.mfma/2
		k.occupancy, k.blocked = t.occupancy, t.blocked
		stages = append(stages, stage{
			name: fmt.Sprint("tile=", t.size), repeats: 10, steps: []step{{k, t.length, 0}, {between, 10 * us, 0}},
		})
	}
	return stages
}

// CheckWorkload reports whether name is empty or one of Workloads.
func CheckWorkload(name string) error {
	if name != "" && stages[name] == nil && !isKnownWorkload(name) {
		return fmt.Errorf("no simulated workload %q: use one of %s", name, strings.Join(Workloads, ", "))
	}
	return nil
}
