package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/gpu/known"
)

// This file plays the programs of package known, for 'rocspm doctor --verify'. No kernel's code is executed. Each
// launch is given an invented load, and lasts until that load has done its known work.

const knownPrefix = "known:"

// The time from one empty kernel to the next, without tracing and with it.
const (
	untracedPeriod = 2300 * time.Nanosecond
	tracedPeriod   = 4300 * time.Nanosecond
)

// KnownWorkload returns the name of the workload that runs a program of package known once. Unless other is
// empty, it is one of Workloads, which an untraced process runs whenever the program leaves the GPU alone.
func KnownWorkload(program, other string) string { return knownPrefix + program + ":" + other }

// PlayKnown returns a program with the results that its kernels would leave, and the time that its workload takes.
func PlayKnown(program string, gpu counters.Product) (*known.Program, time.Duration, error) {
	p, err := known.NewProgram(program, gpu, tickHz)
	if err != nil {
		return nil, 0, err
	}
	player, ticks, sampled := newPlayer(gpu), uint64(1<<40), known.Rest
	for i, batch := range p.Batches() {
		for l := range known.Launches(batch) {
			length := player.step(l).length
			if i >= len(p.Unsampled) {
				sampled += length
			} else if l.Kernel == known.Empty {
				length = untracedPeriod
			}
			l.Result = known.Result{Value: l.Value(), Done: true}
			if l.Work() == (known.Work{}) {
				l.Result.BeginTicks, l.Result.EndTicks = ticks, ticks+known.TicksPerRound*uint64(l.Rounds)
			}
			ticks += uint64(length.Seconds() * tickHz)
		}
	}
	return p, sampled + known.Rest*time.Duration(len(p.Sampled)), nil
}

// isKnownWorkload reports whether KnownWorkload can have made a name.
func isKnownWorkload(name string) bool {
	gpu, _ := counters.Lookup("mi300x")
	return strings.HasPrefix(name, knownPrefix) && stagesOf(name, gpu) != nil
}

// stagesOf returns those of a workload on a GPU, or nil if there is no such workload.
func stagesOf(workload string, gpu counters.Product) []stage {
	names, isKnown := strings.CutPrefix(workload, knownPrefix)
	if !isKnown {
		return stages[workload]
	}
	name, other, _ := strings.Cut(names, ":")
	p, err := known.NewProgram(name, gpu, tickHz)
	if err != nil {
		return nil
	}
	rest := asleep
	for _, s := range stages[other] {
		if i := slices.IndexFunc(s.steps, func(s step) bool { return s.name != "" }); i >= 0 {
			rest = s.steps[i].named("")
		}
	}
	player, steps := newPlayer(gpu), []step{{rest, known.Rest, 0}}
	for _, batch := range p.Sampled {
		for l := range known.Launches(batch) {
			steps = append(steps, player.step(l))
		}
		steps = append(steps, step{rest, known.Rest, 0})
	}
	return []stage{{repeats: 1, steps: append(steps, step{rest, time.Hour, 0})}}
}

// player turns launches into steps. All launches of a kernel share one load, since its samples take time to prepare.
type player struct {
	gpu   counters.Product
	loads map[string]*kernel
}

func newPlayer(gpu counters.Product) *player { return &player{gpu, map[string]*kernel{}} }

func (p *player) load(l *known.Launch) kernel {
	cus := float64(p.gpu.CUs)
	k := kernel{
		name: l.Kernel, clock: 0.98, blocked: 0.3, active: min(float64(l.Groups)/cus, 1),
		occupancy: min(float64(l.Groups)*known.WavesPerGroup/(32*cus), 0.9),
	}
	switch l.Kernel {
	case known.Read, known.ShortRead, known.Evict:
		k.read, k.blocked = 0.8, 0.9
	case known.Write, known.ShortWrite:
		k.write = 0.7
	case known.Strided:
		k.path, k.blocked = 0.95, 0.5
	case known.Matrix:
		k.mfma, k.path = 0.85, 1e-9
	case known.Vector, known.FewGroups:
		k.valu = 0.85 * k.active
	case known.LDS:
		k.lds, k.conflicts = 0.85, 62.0/64
	default:
		k.blocked = 0.98
	}
	return k
}

func (p *player) step(l *known.Launch) step {
	k := cmp.Or(p.loads[l.Kernel], new(p.load(l)))
	p.loads[l.Kernel] = k
	cuCycles, bandwidth := float64(p.gpu.CUs)*p.gpu.ClockHz*k.clock, p.gpu.Bandwidth*k.clock
	// The model's mix of vector instructions has 1.3 FLOPs in each lane.
	const vectorFLOPs = 1.3 * 64
	var seconds float64
	switch work := l.Work(); {
	case work.ReadBytes+work.WriteBytes > 0:
		seconds = (work.ReadBytes + work.WriteBytes) / ((k.read + k.write) * bandwidth)
	case work.MatrixFLOPs > 0:
		seconds = work.MatrixFLOPs / (k.mfma * 512 * matrixOps[p.gpu.Target] * cuCycles)
	case work.VectorFLOPs > 0:
		seconds = work.VectorFLOPs / (k.valu * vectorFLOPs * cuCycles)
	case work.ConflictCycles > 0:
		seconds = work.ConflictCycles / (k.lds * k.conflicts * cuCycles)
	case l.Kernel == known.Strided, l.Kernel == known.Chase:
		seconds = 400e-6
	default:
		seconds = known.TicksPerRound * float64(l.Rounds) / tickHz
	}
	// The call is longer by what its ramp loses, which itself depends on the length.
	ns := seconds * 1e9
	for range 12 {
		ramp := slopesOf(k.name).over(0, int64(ns))
		ns = seconds*1e9 + ramp.lost(0, ramp.end)
	}
	if l.Kernel == known.Empty {
		ns = float64(tracedPeriod)
	}
	workgroups := (int(l.Groups)*referenceCUs + p.gpu.CUs - 1) / max(p.gpu.CUs, 1)
	return step{k, time.Duration(ns), workgroups}
}
