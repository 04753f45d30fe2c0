package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// The kernels of the train workload, apart from those that it shares with llm.
var (
	gemmBackward      = gemm.named("_Z18gemm_tile_backwardILi128ELi128EEvPKDF16_S1_PDF16_iii")
	attentionBackward = attention.named("_Z24flash_attention_backwardPKDF16_S0_S0_PDF16_ii")
	normBackward      = rmsNorm.named("_Z17rms_norm_backwardPDF16_PKDF16_if")
	adam              = copyKernel.named("_Z23adam_elementwise_kernelPfS_S_PKfm")

	allReduce = &kernel{
		name: "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)",
		read: 0.02, write: 0.02, valu: 0.01, active: 0.2, occupancy: 0.03, blocked: 0.9,
		l2Hit: 0.3, l1Hit: 0.1, clock: 0.98,
	}
)

const (
	trainSteps = 16 // in a round
	// lateBy is what the fault late adds to the host's pause before each step, and hostJitter the most by which
	// that pause varies.
	lateBy     = int64(900 * us)
	hostJitter = int64(20 * us)
	// transfer is how long the allreduce lasts once the last GPU has joined it. That is longer than the layers
	// beside it, even on a slow GPU.
	transfer = int64(900 * us)
)

var backwardLayer = []step{
	{dispatching, 1500, 0}, {gemmBackward, 90 * us, 0},
	{dispatching, 1500, 0}, {attentionBackward, 70 * us, 0},
	{dispatching, 1500, 0}, {gemmBackward, 60 * us, 0},
	{dispatching, 1500, 0}, {normBackward, 20 * us, 0},
}

// trainStep runs from the end of one allreduce to the end of the next, when all GPUs are at the same point.
// The allreduce runs on a second stream, beside the last two layers of the backward pass and then alone.
var trainStep = []stage{
	{name: "optimizer", repeats: 2, launch: ahead, steps: []step{{dispatching, 1500, 0}, {adam, 130 * us, 0}}},
	{repeats: 1, loads: true, steps: []step{{between, 100 * us, 0}}},
	{name: "forward", repeats: 8, launch: ahead, steps: []step{
		{dispatching, 1500, 0}, {rmsNorm, 15 * us, 0},
		{dispatching, 1500, 0}, {gemm, 45 * us, 0},
		{dispatching, 1500, 0}, {attention, 35 * us, 0},
		{dispatching, 1500, 0}, {gemm, 50 * us, 0},
	}},
	{
		name: "backward", repeats: 1, launch: ahead, collective: allReduce, overlapped: 2*len(backwardLayer) + 1,
		steps: append(slices.Repeat(backwardLayer, 8), step{dispatching, time.Nanosecond, 0}),
	},
}

// beside returns the load of a kernel that runs together with a collective.
func (k kernel) beside(collective *kernel) kernel {
	if k.name == "" {
		return *collective
	}
	k.read, k.write, k.valu = k.read+collective.read, k.write+collective.write, k.valu+collective.valu
	k.occupancy += collective.occupancy
	return k
}

// keepStep lays out the rounds of a workload with collectives, which all GPUs of a machine leave together. Since
// each GPU is started at a time of its own, the rounds are counted from the zero of the host's clock.
//
// A fault that makes any GPU late or slow delays all of them. Such faults begin together, in the round after the
// earliest's time.
func (t *timeline) keepStep(c Config) {
	onset := int64(never)
	var delays []Fault
	for _, f := range c.Faults {
		if f.Name == "late" || slices.Contains(slowing, f.Name) {
			onset, delays = min(onset, max(int64(f.After), 0)), append(delays, f)
		}
	}
	t.usual, t.slow = t.inStep(c.Index, nil), t.inStep(c.Index, delays)
	if onset == 0 {
		t.usual = t.slow
	}
	slots := len(t.slots)
	t.phase = c.OriginNs % t.usual[slots]
	if onset != 0 && onset != never {
		// The last collective of the usual rounds lasts until a delayed round begins.
		next := (t.usual.at(onset+t.phase)/slots + 1) * slots
		length := t.slow[slots]
		wait := (length - (c.OriginNs-t.phase+t.usual.begin(next))%length) % length
		t.slowFrom, t.shift = next-1, t.slow.begin(next)-t.usual.begin(next)-wait
	}
}

// inStep returns one GPU's round, in which each collective lasts until the latest GPU has joined and finished it.
func (t *timeline) inStep(gpu int, delays []Fault) round {
	own := t.lengths(gpu, delays)
	all := [][]int64{own}
	for _, f := range delays {
		all = append(all, t.lengths(f.GPU, delays))
	}
	random := rand.New(rand.NewPCG(uint64(gpu), 2))
	r, first := round{0}, 0
	for n, s := range t.slots {
		end := r[n] + own[n]
		if s.stage.loads {
			end += random.Int64N(hostJitter)
		}
		if s.closes && s.stage.collective != nil {
			for _, lengths := range all {
				arrival := r[first] + hostJitter
				for _, length := range lengths[first : n+1-s.stage.overlapped] {
					arrival += length
				}
				end = max(end, arrival+transfer)
			}
			first = n + 1
		}
		r = append(r, end)
	}
	return r
}

// lengths returns how long each slot takes on a GPU that waits for no other.
func (t *timeline) lengths(gpu int, delays []Fault) []int64 {
	c := Config{Index: gpu, Faults: delays}
	late, slow := c.onset("late") != never, c.earliest(slowing...) != never
	lengths := make([]int64, len(t.slots))
	for n, s := range t.slots {
		lengths[n] = int64(s.length)
		if slow && s.name != "" {
			lengths[n] += lengths[n] / 2
		}
		if late && s.stage.loads {
			lengths[n] += lateBy
		}
	}
	return lengths
}
