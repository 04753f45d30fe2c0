package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/collective"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// Straggler is a GPU that the others wait for.
type Straggler struct {
	Label    string   `json:"label"`
	Capture  string   `json:"capture"`
	Host     string   `json:"host"`
	Rank     int      `json:"rank"`
	GPU      int      `json:"gpu"`
	Evidence []string `json:"evidence"`
	// The rest is known only from matched collectives, and is as in a collective.Straggler.
	DelayNs  *int64                        `json:"delay_ns"`
	Cause    string                        `json:"cause,omitempty"`
	ExcessNs map[collective.Activity]int64 `json:"excess,omitempty"`
}

// candidate is a GPU that took part in the run, and so may be the straggler.
type candidate struct {
	*analysis.GPU
	// apart is set if it was sampled for another part of the run than the others, so that only its kernels
	// can be compared with theirs.
	apart bool
	// comparedNs is the time that its shares of time stand for, beside the others.
	comparedNs int64
	// computing and collectives divide its KernelTimes. Collectives exchange data between ranks. They wait
	// for the slowest rank, and so take longest on the others.
	computing, collectives tasks
}

// tasks is how long each named piece of work took.
type tasks map[string]analysis.Calls

func (all tasks) ns() (sum float64) {
	for _, t := range all {
		sum += float64(t.Ns)
	}
	return sum
}

// newCandidates returns the GPUs that were at work.
func newCandidates(all []*analysis.GPU) (gpus []*candidate) {
	classes := map[string]string{}
	for _, g := range all {
		if !g.Working() && !matched(g) {
			continue
		}
		c := &candidate{GPU: g, computing: tasks{}, collectives: tasks{}}
		for name, calls := range g.KernelTimes {
			if classes[name] == "" {
				classes[name] = symbol.ClassOf(name)
			}
			if classes[name] == symbol.ClassCollective {
				c.collectives[name] = calls
			} else {
				c.computing[name] = calls
			}
		}
		gpus = append(gpus, c)
	}
	return gpus
}

// setApart sets apart and comparedNs. GPUs that were sampled for different lengths of time can be compared
// only if each saw its whole application.
func setApart(gpus []*candidate) {
	var lengths []int64
	whole := true
	for _, g := range gpus {
		c := g.Capture
		lengths = append(lengths, g.WatchedNs())
		whole = whole && c.Complete && c.ExitStatus != nil && analysis.Alike(g.WatchedNs(), c.LengthNs)
	}
	slices.Sort(lengths)
	for _, g := range gpus {
		g.comparedNs = lengths[len(lengths)/2]
		if whole {
			g.comparedNs = g.AnalysedNs
		}
		g.apart = g.WatchedNs() == 0 || g.Lossy || !analysis.Alike(g.WatchedNs(), g.comparedNs)
	}
}

// clue is one measure by which a GPU can show itself to be slow.
type clue struct {
	// measure returns a figure for each GPU, or NaN.
	measure func(gpus []*candidate) []float64
	// from is the ratio to the median of the other GPUs that counts: above it if it is more than
	// 1, and else below it.
	from float64
	// indirect is set if it only suggests slow kernels, and so names no GPU when their times are known.
	indirect bool
	describe func(own, others float64) string
}

// The positions of some clues.
const (
	kernelClue     = 0
	collectiveClue = 1
	clockClue      = 4
)

// clues are in falling order of trust.
var clues = []clue{
	kernelClue: {relativeTimes(computingTasks), 1.1, false, func(own, others float64) string {
		return fmt.Sprintf("its kernels take %.2f times as long as the same kernels on the other GPUs", own/others)
	}},
	collectiveClue: {relativeTimes(collectiveTasks), 0.7, false, func(own, others float64) string {
		return fmt.Sprintf("it waits the least in collectives, which take %.2f times as long as on the others",
			own/others)
	}},
	{relativeTimes(phaseTasks), 1.2, true, func(own, others float64) string {
		return fmt.Sprintf("its phases of work last %.2f times as long as theirs", own/others)
	}},
	{ofSamples(busyNs), 1.15, false, func(own, others float64) string {
		return fmt.Sprintf("it is at work for %s, against %s on the others",
			text.Duration(int64(own)), text.Duration(int64(others)))
	}},
	clockClue: {ofSamples(clockShare), 0.85, true, func(own, others float64) string {
		return fmt.Sprintf("its shader clock at work is %s of its peak, against %s on the others",
			text.Percent(own), text.Percent(others))
	}},
	{ofSamples(throughput), 0.75, true, func(own, others float64) string {
		return fmt.Sprintf("at work, it uses its memory and ALUs %.2f times as much as the others", own/others)
	}},
}

// ofSamples measures the samples of the GPUs that can be compared.
func ofSamples(measure func(*candidate) float64) func([]*candidate) []float64 {
	return func(gpus []*candidate) []float64 {
		figures := make([]float64, len(gpus))
		for i, g := range gpus {
			figures[i] = math.NaN()
			if !g.apart {
				figures[i] = measure(g)
			}
		}
		return figures
	}
}

func busyNs(g *candidate) float64 {
	share := 1 - g.Share(analysis.Idle)
	if busy := float64(g.AtWork.Busy); busy > 0 {
		share *= busy
	}
	return share * float64(g.comparedNs)
}

func clockShare(g *candidate) float64 { return g.ClockAtWorkHz / g.Device.ClockHz }

func throughput(g *candidate) float64 {
	return float64(g.AtWork.Memory + g.AtWork.Matrix + g.AtWork.Vector)
}

func computingTasks(g *candidate) tasks  { return g.computing }
func collectiveTasks(g *candidate) tasks { return g.collectives }

// phaseTasks returns the phases of work whose beginning and end were both seen, by their kind.
func phaseTasks(g *candidate) tasks {
	all := tasks{}
	for i := 1; i < len(g.Phases)-1 && !g.Multiplexed && !g.apart; i++ {
		p := g.Phases[i]
		if p.Kind != analysis.Idle && g.Phases[i-1].EndNs == p.BeginNs && p.EndNs == g.Phases[i+1].BeginNs {
			all[p.Kind.String()] = all[p.Kind.String()].Plus(analysis.Calls{Count: 1, Ns: p.EndNs - p.BeginNs})
		}
	}
	return all
}

// relativeTimes measures how long each GPU's tasks took, against the same tasks on the median GPU.
func relativeTimes(of func(*candidate) tasks) func([]*candidate) []float64 {
	return func(gpus []*candidate) []float64 {
		all, means := make([]tasks, len(gpus)), map[string][]float64{}
		for i, g := range gpus {
			all[i] = of(g)
			for name, t := range all[i] {
				means[name] = append(means[name], float64(t.Ns)/float64(t.Count))
			}
		}
		typical := map[string]float64{}
		for name, list := range means {
			if len(list) > 1 {
				typical[name] = analysis.Median(list)
			}
		}
		figures := make([]float64, len(gpus))
		for i := range gpus {
			var took, expected float64
			for name, t := range all[i] {
				if mean, shared := typical[name]; shared {
					took, expected = took+float64(t.Ns), expected+mean*float64(t.Count)
				}
			}
			figures[i] = took / expected
		}
		return figures
	}
}

// suspects returns the GPUs that a clue points at, and its words for each.
func (c *clue) suspects(gpus []*candidate) map[*candidate]suspicion {
	figures := c.measure(gpus)
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(figures)), func(v float64) bool {
		return !analysis.Value(v).Known()
	})
	found := map[*candidate]suspicion{}
	for i, own := range figures {
		at := slices.Index(sorted, own)
		if at < 0 || len(sorted) < 2 {
			continue
		}
		others := analysis.Median(slices.Concat(sorted[:at], sorted[at+1:]))
		if ratio := own / others; others > 0 && (c.from > 1 && ratio >= c.from || c.from < 1 && ratio <= c.from) {
			found[gpus[i]] = suspicion{math.Abs(ratio - 1), c.describe(own, others)}
		}
	}
	return found
}

// suspicion is how far a clue sets a GPU apart from the others.
type suspicion struct {
	degree   float64
	evidence string
}

// findStraggler names the GPUs that the others wait for. Where collectives were matched across GPUs, those decide.
// Otherwise the most trusted clue that points at anything does. The other clues add evidence.
func (r *Run) findStraggler() {
	late := r.compareRanks()
	r.Stragglers = []*Straggler{}
	gpus := newCandidates(r.GPUs)
	if len(gpus) < 2 {
		return
	}
	setApart(gpus)
	decided := slices.ContainsFunc(r.GPUs, matched)
	for _, g := range gpus {
		if g.apart && !matched(g.GPU) {
			r.leaveOut(g.GPU)
		}
	}
	suspects := make([]map[*candidate]suspicion, len(clues))
	for i := range clues {
		suspects[i] = clues[i].suspects(gpus)
	}
	degrees := map[*analysis.GPU]float64{}
	for g, s := range late {
		degrees[g] = float64(s.DelayNs)
	}
	if !decided {
		degrees = followClues(gpus, suspects)
	}
	slices.SortStableFunc(gpus, func(a, b *candidate) int { return cmp.Compare(degrees[b.GPU], degrees[a.GPU]) })
	for _, g := range gpus[:len(degrees)] {
		s := &Straggler{
			Label: g.Label, Capture: g.Capture.Name, Host: g.Capture.Host, Rank: g.Capture.Rank, GPU: g.Index,
		}
		if decided {
			s.explain(g.GPU, late[g.GPU])
		}
		for i, found := range suspects {
			// Matched collectives tell directly what the clues from waits and samples only suggest.
			if clue, points := found[g]; points && (!decided || i == kernelClue || i == clockClue) {
				s.Evidence = append(s.Evidence, clue.evidence)
			}
		}
		// A brief report shows only the first few items, and this one names the cause.
		s.Evidence = slices.Insert(s.Evidence, min(1, len(s.Evidence)), throttlingEvidence(g, gpus)...)
		r.Stragglers, r.Straggler = append(r.Stragglers, s), cmp.Or(r.Straggler, s)
	}
}

// followClues returns the degree of each GPU that the most trusted clue points at. Where GPUs run collectives,
// it passes over one that waits in them about as long as the others do, since that delays nobody.
func followClues(gpus []*candidate, suspects []map[*candidate]suspicion) map[*analysis.GPU]float64 {
	timed := slices.ContainsFunc(clues[kernelClue].measure(gpus), func(v float64) bool { return !math.IsNaN(v) })
	waits, harmless := clues[collectiveClue].measure(gpus), map[*candidate]bool{}
	usual := analysis.Median(slices.DeleteFunc(slices.Clone(waits), math.IsNaN))
	for i, g := range gpus {
		if waitNs := g.collectives.ns(); !math.IsNaN(waits[i]) {
			savedNs := waitNs * (usual/waits[i] - 1)
			harmless[g] = savedNs < collective.DelayFrom*(waitNs+g.computing.ns())
		}
	}
	degrees := map[*analysis.GPU]float64{}
	for i := 0; i < len(clues) && len(degrees) == 0; i++ {
		for g, s := range suspects[i] {
			if (!clues[i].indirect || !timed) && !harmless[g] {
				degrees[g.GPU] = s.degree
			}
		}
	}
	return degrees
}

// leaveOut says that a GPU's samples are not compared with the others'.
func (r *Run) leaveOut(g *analysis.GPU) {
	r.Uncompared = append(r.Uncompared, g)
	if g.SampledNs > 0 {
		r.Notes = append(r.Notes, analysis.Finding{
			Code: "not_compared", Capture: g.CaptureName, GPUs: []int{g.Index},
			Text: fmt.Sprintf("Its %s of samples may be of another part of the run than the other GPUs', "+
				"so the search for a straggler leaves them out.", text.Duration(g.WatchedNs())),
		})
	}
}
