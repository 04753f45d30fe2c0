package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/simd"
)

// poolRows is how many noisy samples are prepared for each kernel. Copying one at random is what
// lets the simulator keep up with the hardware's data rate.
// Mixtures draw on the first mixRows, which stay in the cache.
const (
	poolRows = 512
	mixRows  = 32
)

// lane is where one counter instance appears in a segment.
type lane struct {
	counter      string
	block        string
	source       uint16 // the block's muxsel id
	se, instance int
	low, high    int // byte offsets; high is 0 when that half is not streamed
	wide         bool
}

// program is what the registers say to sample.
type program struct {
	interval int
	segment  int
	lanes    []lane
}

// sampler makes the segments of a program.
type sampler struct {
	program
	product  counters.Product
	timeline *timeline
	random   *rand.PCG
	pools    map[poolKey]*pool
	prepared []prepared // for each slot of a round
	// shared holds the pools that GPUs of the same model have made, keyed by all that a pool depends on.
	shared *sync.Map
	counts []float64       // scratch, one for each lane
	parts  []part          // scratch
	rows   []simd.Weighted // scratch
	// shifts is the program's halfShifts.
	shifts []uint32
	// entered has the latest slots, each at its number modulo the length. What one XCC has worked out serves the rest.
	entered [4096]stretch

	// These are the times at which each of the flaws begins.
	imbalance, ghosts, corrupt float64
}

// pool is the prepared samples of one kernel.
type pool struct {
	segments []byte
	// counts has the first mixRows of them again. Both halves of a lane hold its whole count there.
	counts []float32
}

// prepared is the pools that a slot used last, which saves looking them up for each call.
type prepared struct {
	flaws       flaws
	load, floor *pool
}

type poolKey struct {
	*kernel
	flaws
}

// flaws are the faults that change what is counted.
type flaws struct {
	imbalance, ghosts, corrupt bool
	weak                       bool // an XCC with half the work
}

func (s *sampler) flawsAt(ns float64, lastXCC bool) flaws {
	return flaws{ns >= s.imbalance, ns >= s.ghosts, ns >= s.corrupt, lastXCC && ns >= s.imbalance}
}

// load returns the work of an instance, where 1 is its fair share.
func (f flaws) load(block string, instance int) float64 {
	load := 1.0
	if f.weak {
		load /= 2
	}
	if f.imbalance && block == "TCC" && instance == 5 {
		load *= 2
	}
	return load
}

// pool returns the prepared samples of a kernel.
func (s *sampler) pool(key poolKey) *pool {
	if s.pools[key] == nil {
		name := fmt.Sprint(s.product, s.program, *key.kernel, key.flaws)
		build, _ := s.shared.LoadOrStore(name, sync.OnceValue(func() *pool {
			segments := make([]byte, poolRows*s.segment)
			for row := range poolRows {
				clear(s.counts)
				s.add(key, float64(s.interval))
				for i := range s.lanes {
					s.lanes[i].store(segments[row*s.segment:], s.counts[i], key.corrupt)
				}
			}
			return s.newPool(segments)
		}))
		s.pools[key] = build.(func() *pool)()
	}
	return s.pools[key]
}

// row picks one of the samples of a pool.
func (s *sampler) row(p *pool) []byte {
	return p.segments[int(s.random.Uint64()%poolRows)*s.segment:][:s.segment]
}

// add counts some cycles of a kernel.
func (s *sampler) add(key poolKey, cycles float64) {
	p := s.product
	tcc, _ := p.Block("TCC")
	channels := float64(tcc.Instances * p.XCCs)
	w := window{
		kernel: key.kernel, target: p.Target, cycles: cycles,
		channelBytes: p.Bandwidth / p.ClockHz / channels, cuShare: channels / float64(p.CUs),
	}
	seed := s.random.Uint64()
	for i, l := range s.lanes {
		// CUs are spread evenly, and the first shader engines get the odd ones.
		cus := (p.CUs/p.XCCs + p.SEs - 1 - max(l.se, 0)) / p.SEs
		if l.se >= 0 && l.instance >= cus && !key.ghosts {
			continue
		}
		w.cus, w.load = float64(cus), noise(seed, l)*key.load(l.block, l.instance)
		s.counts[i] += w.count(l.counter)
	}
}

// noise is near 1, and the same for all counters of one instance in one sample.
func noise(seed uint64, l lane) float64 {
	var r rand.PCG
	r.Seed(seed, uint64(l.source)<<32|uint64(l.se+1)<<8|uint64(l.instance))
	bits := r.Uint64()
	sum := float64(bits&0xFFFF+bits>>16&0xFFFF+bits>>32&0xFFFF+bits>>48) / 0xFFFF
	return 1 + 0.1*(sum-2)
}

// xccPosition is one XCC's place in the workload.
type xccPosition struct {
	// last says that this is the GPU's last XCC.
	last bool
	ns   float64 // since the workload began, at the end of the last sample
	stretch
}

// stretch is what runs in a slot, until when, and the length of an interval there.
type stretch struct {
	slot          int
	pool, floor   *pool
	ramp          ramp
	until, period float64
}

// enter moves an XCC into what runs at x.ns.
func (s *sampler) enter(x *xccPosition) {
	if x.pool == nil || x.ns != x.ramp.end {
		x.slot = s.timeline.at(int64(x.ns))
		s.lookUp(x, s.timeline.begin(x.slot))
		return
	}
	x.slot++
	known := &s.entered[uint(x.slot)%uint(len(s.entered))]
	switch {
	case x.last && x.ns >= s.imbalance:
		s.lookUp(x, int64(x.ns))
	case known.slot == x.slot:
		x.stretch = *known
	default:
		s.lookUp(x, int64(x.ns))
		*known = x.stretch
	}
}

// lookUp sets the stretch of an XCC from the number of its slot, and that slot's beginning.
func (s *sampler) lookUp(x *xccPosition, begin int64) {
	place := x.slot % len(s.prepared)
	slot, ready := &s.timeline.slots[place], &s.prepared[place]
	x.ramp = slot.slopes.over(begin, s.timeline.begin(x.slot+1))
	x.until = x.ramp.end
	for _, onset := range [...]float64{s.imbalance, s.ghosts, s.corrupt} {
		if x.ns < onset {
			x.until = min(x.until, onset)
		}
	}
	if flaws := s.flawsAt(x.ns, x.last); flaws != ready.flaws || ready.load == nil {
		*ready = prepared{flaws, s.pool(poolKey{slot.load, flaws}), s.pool(poolKey{slot.floor, flaws})}
	}
	x.pool, x.floor = ready.load, ready.floor
	x.period = float64(s.interval) / (cmp.Or(s.product.ClockHz, 2e9) * s.timeline.clock(x.slot, x.ns)) * 1e9
}

// cross moves an XCC over some windows, and visits each kernel's share of them.
func (s *sampler) cross(x *xccPosition, windows float64, visit func(share float64)) {
	for windows > 1e-9 {
		if x.ns >= x.until {
			s.enter(x)
		}
		share := min(windows, (x.until-x.ns)/x.period)
		visit(share)
		windows -= share
		if windows > 0 {
			x.ns = x.until
		} else {
			x.ns += share * x.period
		}
	}
}

// end returns when the next sample would end.
func (s *sampler) end(x xccPosition, windows float64) float64 {
	s.cross(&x, windows, func(float64) {})
	return x.ns
}

// sample writes the next segment, but for its timestamp. It covers the given number of windows.
func (s *sampler) sample(x *xccPosition, windows float64, segment []byte) {
	if windows == 1 && x.ns+x.period <= x.until && x.ramp.steady(x.ns, x.ns+x.period) {
		x.ns += x.period
		copy(segment, s.row(x.pool))
		return
	}
	parts := s.findParts(x, windows)
	if corrupt := x.ns >= s.corrupt; corrupt || windows != 1 {
		s.mix(segment, parts, corrupt)
	} else {
		s.blend(segment, parts)
	}
}
