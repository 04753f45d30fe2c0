package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Straggler is the GPU that the others wait for.
type Straggler struct {
	Label    string   `json:"label"`
	Capture  string   `json:"capture"`
	Host     string   `json:"host"`
	Rank     int      `json:"rank"`
	GPU      int      `json:"gpu"`
	Evidence []string `json:"evidence"`
}

// maxTasks bounds the kernel names of a GPU that are compared with other GPUs.
const maxTasks = 512

// tasks is how long each named piece of work took.
type tasks map[string]*task

type task struct{ calls, ns float64 }

func (t *tasks) add(name string, calls, ns int64) {
	known := (*t)[name]
	if known == nil {
		if len(*t) == maxTasks {
			return
		} else if *t == nil {
			*t = tasks{}
		}
		known = &task{}
		(*t)[name] = known
	}
	known.calls, known.ns = known.calls+float64(calls), known.ns+float64(ns)
}

// collective reports whether a kernel exchanges data between ranks. Those wait for the slowest rank, and so
// take longest on the others.
func collective(name string) bool { return kernels.ClassOf(name) == kernels.ClassCollective }

// clue is one way of telling a slow GPU.
type clue struct {
	// measure returns a figure for each GPU, or NaN.
	measure func(gpus []*GPU) []float64
	// from is the ratio to the median of the other GPUs that counts: above it if it is more than
	// 1, and else below it.
	from float64
	// standIn is set if it only hints at slow kernels, and so names nobody when their times are known.
	standIn  bool
	describe func(own, others float64) string
}

// clues are in falling order of trust.
var clues = []clue{
	{paces(kernelTasks(false)), 1.1, false, func(own, others float64) string {
		return fmt.Sprintf("its kernels take %.2f times as long as the same kernels on the other GPUs", own/others)
	}},
	{paces(kernelTasks(true)), 0.5, false, func(own, others float64) string {
		return fmt.Sprintf("it waits the least in collectives, which take %.2f times as long as on the others",
			own/others)
	}},
	{paces(phaseTasks), 1.2, true, func(own, others float64) string {
		return fmt.Sprintf("its phases of work last %.2f times as long as theirs", own/others)
	}},
	{each(busyNs), 1.15, false, func(own, others float64) string {
		return fmt.Sprintf("it is at work for %s, against %s on the others",
			text.Duration(int64(own)), text.Duration(int64(others)))
	}},
	{each(clockShare), 0.85, true, func(own, others float64) string {
		return fmt.Sprintf("its shader clock at work is %s of its peak, against %s on the others",
			text.Percent(own), text.Percent(others))
	}},
	{each(throughput), 0.75, true, func(own, others float64) string {
		return fmt.Sprintf("at work, it uses its memory and ALUs %.2f times as much as the others", own/others)
	}},
}

// each measures the samples of the GPUs that can be compared.
func each(measure func(*GPU) float64) func([]*GPU) []float64 {
	return func(gpus []*GPU) []float64 {
		figures := make([]float64, len(gpus))
		for i, g := range gpus {
			figures[i] = math.NaN()
			if !g.Apart {
				figures[i] = measure(g)
			}
		}
		return figures
	}
}

// working returns the evidence of all the time that was not idle.
func (r *GPU) working() *signalPool {
	var all signalPool
	for kind := range Kinds {
		if kind != Idle {
			all.merge(&r.source.tracker.evidence[kind])
		}
	}
	return &all
}

func busyNs(g *GPU) float64 {
	share := 1 - g.Share(Idle)
	if busy := g.working().mean(signalBusy); busy > 0 {
		share *= busy
	}
	return share * float64(g.comparedNs)
}

func clockShare(g *GPU) float64 { return g.working().clockHz() / g.source.device.ClockHz }

func throughput(g *GPU) float64 {
	e := g.working()
	return e.mean(signalBandwidth) + e.mean(signalMatrix) + e.mean(signalVector)
}

func kernelTasks(collectives bool) func(*GPU) tasks {
	return func(g *GPU) tasks {
		chosen := tasks{}
		for name, t := range g.source.dispatches.tasks {
			if collective(name) == collectives {
				chosen[name] = t
			}
		}
		return chosen
	}
}

// phaseTasks returns the phases of work whose beginning and end were both seen.
func phaseTasks(g *GPU) (all tasks) {
	for i := 1; i < len(g.Phases)-1 && !g.Multiplexed && !g.Apart; i++ {
		if p := g.Phases[i]; p.Kind != Idle && g.Phases[i-1].EndNs == p.BeginNs && p.EndNs == g.Phases[i+1].BeginNs {
			all.add(p.Kind.String(), 1, p.EndNs-p.BeginNs)
		}
	}
	return all
}

// paces measures how long each GPU's tasks took, against the same tasks on the median GPU.
func paces(of func(*GPU) tasks) func([]*GPU) []float64 {
	return func(gpus []*GPU) []float64 {
		all, means := make([]tasks, len(gpus)), map[string][]float64{}
		for i, g := range gpus {
			all[i] = of(g)
			for name, t := range all[i] {
				means[name] = append(means[name], t.ns/t.calls)
			}
		}
		typical := map[string]float64{}
		for name, list := range means {
			if len(list) > 1 {
				typical[name] = median(list)
			}
		}
		figures := make([]float64, len(gpus))
		for i := range gpus {
			var took, expected float64
			for name, t := range all[i] {
				if mean, shared := typical[name]; shared {
					took, expected = took+t.ns, expected+mean*t.calls
				}
			}
			figures[i] = took / expected
		}
		return figures
	}
}

// suspect returns the GPU that a clue points at, or -1.
func (c *clue) suspect(gpus []*GPU) (worst int, evidence string) {
	figures := c.measure(gpus)
	worst = -1
	for i, v := range figures {
		if Value(v).Known() && (worst < 0 || (v > figures[worst]) == (c.from > 1)) {
			worst = i
		}
	}
	if worst < 0 {
		return -1, ""
	}
	own := figures[worst]
	figures = slices.Delete(figures, worst, worst+1)
	others := median(slices.DeleteFunc(figures, func(v float64) bool { return !Value(v).Known() }))
	if ratio := own / others; c.from > 1 && ratio >= c.from || c.from < 1 && ratio <= c.from {
		return worst, c.describe(own, others)
	}
	return -1, ""
}

// Working reports whether a GPU took part in the run.
func (r *GPU) Working() bool { return r.Samples > 0 && r.Share(Idle) < 0.99 }

// findStraggler follows the most trusted clue that points at anything, and adds the others that agree.
func findStraggler(all []*GPU) *Straggler {
	gpus := slices.DeleteFunc(slices.Clone(all), func(g *GPU) bool { return !g.Working() })
	if len(gpus) < 2 {
		return nil
	}
	setApart(gpus)
	var found *Straggler
	named := -1
	timed := slices.ContainsFunc(clues[0].measure(gpus), func(v float64) bool { return !math.IsNaN(v) })
	for _, c := range clues {
		i, evidence := c.suspect(gpus)
		if i >= 0 && found == nil && (!c.standIn || !timed) {
			g := gpus[i]
			named = i
			found = &Straggler{
				Label: g.Label, Capture: g.Capture.Name, Host: g.Capture.Host, Rank: g.Capture.Rank, GPU: g.Index,
			}
		}
		if i >= 0 && i == named {
			found.Evidence = append(found.Evidence, evidence)
		}
	}
	return found
}
