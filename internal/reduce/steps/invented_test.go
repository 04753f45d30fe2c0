package steps

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// program invents a run, and remembers its true steps.
type program struct {
	*rand.Rand
	timeline
	nowNs int64
	names int
}

func newProgram(seed uint64) *program {
	return &program{Rand: rand.New(rand.NewPCG(seed, 22)), nowNs: 1e9}
}

func (p *program) between(least, most int) int { return least + p.IntN(most-least+1) }

// block returns the names of some new kernels. They have no digits, so no two are variants of each other.
func (p *program) block(least, most int) (names []string) {
	for range p.between(least, most) {
		names = append(names, fmt.Sprintf("k_%c%c", 'a'+p.names/26, 'a'+p.names%26))
		p.names++
	}
	return names
}

// layer returns a block in which one kernel runs twice.
func (p *program) layer() []string {
	names := p.block(4, 14)
	return slices.Insert(names, len(names)/2, names[0])
}

func (p *program) run(blocks ...[]string) {
	for _, name := range slices.Concat(blocks...) {
		k := capture.Kernel{Name: name, PID: 1, TID: 1, LaunchNs: p.nowNs - 5000, BeginNs: p.nowNs + 1000}
		k.EndNs = k.BeginNs + int64(p.between(9000, 11000))
		p.Kernels, p.nowNs = append(p.Kernels, k), k.EndNs
	}
}

// step waits for the host, and runs one step.
func (p *program) step(kind string, blocks ...[]string) {
	p.nowNs += int64(p.between(40_000, 50_000))
	p.kinds, p.begins = append(p.kinds, kind), append(p.begins, p.nowNs+1000)
	p.run(blocks...)
}

// sometimes returns a block with some probability.
func (p *program) sometimes(probability float64, block []string) []string {
	if p.Float64() < probability {
		return block
	}
	return nil
}

// programs has one of each shape. The steps of the kind "step" must be found, with their exact beginnings.
var programs = map[string]func(p *program){
	"layers": func(p *program) {
		head, layers, tail := p.block(1, 3), slices.Repeat(p.layer(), p.between(2, 40)), p.block(1, 4)
		for range p.between(2, 40) {
			p.step("step", head, layers, tail)
		}
	},
	"no kernel runs once": func(p *program) {
		n := p.between(3, 20)
		forward, backward := slices.Repeat(p.layer(), n), slices.Repeat(p.layer(), n)
		for range p.between(4, 20) {
			p.step("step", forward, backward)
		}
	},
	"setup and a cold step": func(p *program) {
		head, layers, tail := p.block(1, 3), slices.Repeat(p.layer(), p.between(8, 20)), p.block(2, 4)
		p.run(p.block(1, 30))
		p.step("step", head, layers, slices.Repeat(p.block(1, 1), p.between(1, 30)), tail)
		for range p.between(3, 20) {
			p.step("step", head, layers, tail)
		}
		p.run(p.block(0, 10))
	},
	"gradient accumulation": func(p *program) {
		n := p.between(2, 12)
		micro := slices.Concat(p.block(1, 2), slices.Repeat(p.layer(), n), p.block(1, 3), slices.Repeat(p.layer(), n))
		batches, update := slices.Repeat(micro, p.between(2, 8)), slices.Repeat(p.block(1, 3), p.between(1, 5))
		for range p.between(4, 12) {
			p.step("step", batches, update)
		}
	},
	"a solver's loop": func(p *program) {
		head, loop, tail := p.block(2, 5), p.block(3, 6), p.block(1, 4)
		for range p.between(12, 40) {
			p.step("step", head, slices.Repeat(loop, p.between(20, 28)), tail)
		}
	},
	"stray kernels": func(p *program) {
		head, layers, tail := p.block(1, 3), slices.Repeat(p.layer(), p.between(6, 20)), p.block(1, 4)
		stray, rare := p.block(1, 2), p.block(1, 1)
		for range p.between(30, 100) {
			p.step("step", head, p.sometimes(0.2, stray), layers, p.sometimes(0.04, rare), tail)
		}
	},
	"kernel choices": func(p *program) {
		head, layer, tail, n := p.block(1, 3), p.layer(), p.block(1, 4), p.between(4, 20)
		cycle := p.between(1, 4)
		for i := range p.between(12, 60) {
			size := p.IntN(3)
			if cycle > 1 {
				size = i % cycle
			}
			chosen := append(slices.Clone(layer), fmt.Sprintf("Cijk_MT%d", 16<<size), fmt.Sprintf("attn_%d", size))
			p.step("step", head, slices.Repeat(chosen, n), tail)
		}
	},
	"prefills": func(p *program) {
		n, shared := p.between(6, 24), p.block(3, 6)
		head, tail := p.block(1, 2), p.block(1, 3)
		prefill := slices.Repeat(slices.Concat(shared, p.block(2, 4)), n)
		decode := slices.Repeat(slices.Concat(shared, p.block(2, 4)), n)
		tokens, spread := p.between(4, 12), p.between(0, 1)*8
		for range p.between(2, 8) {
			p.step("prefill", head, prefill, tail)
			for range p.between(tokens, tokens+spread) {
				p.step("step", head, decode, tail)
			}
		}
	},
	"a second stream": func(p *program) {
		head, layer, tail, n := p.block(1, 3), p.layer(), p.block(2, 4), p.between(4, 20)
		for range p.between(3, 20) {
			p.step("step", head, slices.Repeat(layer, n), tail)
			for range 3 {
				beginNs := p.begins[len(p.begins)-1] + int64(p.between(40_000, n*50_000))
				p.Kernels = append(p.Kernels, capture.Kernel{
					Name: "ncclDevKernel_Generic", PID: 1, Queue: 1, BeginNs: beginNs, EndNs: beginNs + 30_000,
				})
			}
		}
	},
}

func TestStepsOfInventedPrograms(t *testing.T) {
	for name, invent := range programs {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(seeds) {
				p := newProgram(seed)
				invent(p)
				first, want := patternsOf(t, &p.Trace)[0], p.beginsOf("step")
				if got := beginnings(first); !slices.Equal(got, want) {
					t.Errorf("seed %d: %d steps of %d kernels, from %d; want %d from %d, in %d kernels",
						seed, len(got), first.Kernels, got[0], len(want), want[0], len(p.Kernels))
				}
			}
		})
	}
}

// seeds is how many programs of each shape are tried.
const seeds = 25

func TestNothingRepeatsInRandomKernels(t *testing.T) {
	for seed := range uint64(seeds) {
		p := newProgram(seed)
		names := p.block(10, 200)
		for range p.between(50, 2000) {
			p.run(names[p.IntN(len(names)):][:1])
		}
		all := patternsOf(t, &p.Trace)
		if want := p.nowNs - p.Kernels[0].BeginNs; len(all) != 1 || all[0].Name != WholeRun || all[0].MeanNs != want {
			t.Errorf("seed %d: %d times %s of %d ns, want the whole run of %d", seed, all[0].Count, all[0].Name,
				all[0].MeanNs, want)
		}
	}
}

func TestEachPhaseHasItsOwnSteps(t *testing.T) {
	p := newProgram(1)
	for _, kind := range []string{"first", "second"} {
		pass := slices.Concat(p.block(2, 2), slices.Repeat(p.layer(), 8), p.block(2, 2))
		for range len(kind) * 4 {
			p.step(kind, pass)
		}
	}
	all := patternsOf(t, &p.Trace)
	slices.SortFunc(all, func(a, b *Pattern) int { return int(a.Count - b.Count) })
	if len(all) != 2 {
		t.Fatalf("%d patterns", len(all))
	}
	wantBeginnings(t, all[0], p.beginsOf("first"))
	wantBeginnings(t, all[1], p.beginsOf("second"))
}

// longRun has more kernels than two windows.
func longRun() *program {
	p := newProgram(2)
	head, shared, tail := p.block(2, 2), p.block(6, 6), p.block(2, 2)
	prefill := slices.Repeat(slices.Concat(shared, p.block(3, 3)), 30)
	decode := slices.Repeat(slices.Concat(shared, p.block(3, 3)), 30)
	for len(p.Kernels) < 2*windowKernels+100 {
		if p.IntN(20) == 0 {
			p.step("prefill", head, prefill, tail)
		}
		p.step("step", head, decode, tail)
	}
	return p
}

func TestStepsContinueFromOneWindowToTheNext(t *testing.T) {
	p := longRun()
	all := patternsOf(t, &p.Trace)
	if len(all) != 2 || all[0].OutsideNs != 0 {
		t.Fatalf("%d patterns, and %d ns in no step", len(all), all[0].OutsideNs)
	}
	wantBeginnings(t, all[0], p.beginsOf("step"))
	wantBeginnings(t, all[1], p.beginsOf("prefill"))
}

func TestEachProcessAndGPUHasItsOwnSteps(t *testing.T) {
	var trace capture.Trace
	want := map[process][]int64{}
	for seed, of := range []process{{0, 1}, {0, 2}, {1, 2}} {
		p := newProgram(uint64(seed))
		programs["layers"](p)
		for _, k := range p.Kernels {
			k.GPU, k.PID = of.gpu, of.pid
			trace.Kernels = append(trace.Kernels, k)
		}
		want[of] = p.begins
	}
	all := patternsOf(t, &trace)
	if len(all) != len(want) {
		t.Fatalf("%d patterns", len(all))
	}
	for _, p := range all {
		wantBeginnings(t, p, want[process{p.GPU, p.PID}])
		if shared := p.Budget[OtherProcesses] > 0; shared != (p.GPU == 0) {
			t.Errorf("GPU %d: the budget is %v", p.GPU, p.Budget)
		}
	}
}

func TestRangesNameAndChooseSteps(t *testing.T) {
	p := newProgram(3)
	layer := p.layer()
	mark := func(name string, run func()) {
		beginNs := p.nowNs - 5000
		run()
		p.Markers = append(p.Markers, capture.Marker{
			Name: name, Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: beginNs, EndNs: p.nowNs - 5000,
		})
	}
	head := p.block(2, 2)
	for i := range 10 {
		mark(fmt.Sprintf("iteration %d", i), func() {
			p.step("step", head)
			for j := range 6 {
				mark(fmt.Sprintf("layer_%d", j), func() { p.run(layer) })
			}
		})
	}
	for chosen, want := range map[string]string{"": "10 iteration", "^layer": "60 layer", "absent": "1 " + WholeRun} {
		all := summarize(t, logOf(t, &p.Trace, chosen), Judging{})
		if got := fmt.Sprint(all[0].Count, " ", all[0].Name); len(all) != 1 || got != want {
			t.Errorf("--step '%s' gives %s, of %d patterns; want %s", chosen, got, len(all), want)
		}
	}
}
