package compare

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// GPUTime names the part of a step in which its kernels or copies run. It leaves out the waits.
const GPUTime = "gpu_time"

// StepFigures lists the times of a step that can be compared: its mean, two percentiles, GPUTime and each of
// steps.Parts.
func StepFigures() []string {
	all := []string{"time", "p50", "p99", GPUTime}
	for _, part := range steps.Parts {
		all = append(all, string(part))
	}
	return all
}

// IsWait reports whether a part of a budget is time in which the GPU does none of the step's work.
func IsWait(part steps.Part) bool {
	return part == steps.HostWait || part == steps.DispatchGap || part == steps.OtherProcesses
}

// StepChange compares the steps of one kind.
type StepChange struct {
	Name string `json:"name"`
	// Count and BaselineCount are the steps that were compared, for the average run and GPU.
	Count         int64 `json:"count"`
	BaselineCount int64 `json:"baseline_count"`
	// Change is that of the nanoseconds of the mean step.
	Change
	// Figures has those of StepFigures that are not 0 on both sides, and Energy if both sides have it.
	Figures map[string]Change `json:"figures"`
	// AddedNs is how much longer the mean step has become. Causes add up to it, the largest first.
	AddedNs int64   `json:"added_ns"`
	Causes  []Cause `json:"causes"`
	// Share is the kind's part of the time of all this run's steps.
	Share float64 `json:"-"`
}

// stepSide is one kind of step in each run of a side.
type stepSide struct {
	kinds      []*job.StepKind
	keepWarmUp bool
}

// MeanStep returns the mean of a pattern's steps, and how many it is of.
func MeanStep(p *steps.Pattern, keepWarmUp bool) (steps.Mean, int64) {
	if keepWarmUp {
		return p.Mean, p.Count
	}
	return p.Steady, p.Count - p.Warmup
}

// Parts returns the test for the parts of a budget that one of StepFigures is the sum of.
func Parts(figure string) func(steps.Part) bool {
	_, whole := quantiles[figure]
	return func(part steps.Part) bool {
		return whole || string(part) == figure || figure == GPUTime && !IsWait(part)
	}
}

// Sum returns the nanoseconds of some parts of a budget.
func Sum(b steps.Budget, wanted func(steps.Part) bool) (ns int64) {
	for part, own := range b {
		if wanted(part) {
			ns += own
		}
	}
	return ns
}

// each returns, for each run, the mean of a figure over its steps.
func (s stepSide) each(figure func(*steps.Pattern, steps.Mean) float64) (values []float64) {
	for _, k := range s.kinds {
		var sum, count float64
		for _, p := range k.Patterns {
			m, n := MeanStep(p, s.keepWarmUp)
			sum, count = sum+figure(p, m)*float64(n), count+float64(n)
		}
		values = append(values, sum/count)
	}
	return values
}

// average returns the mean of each over the runs.
func (s stepSide) average(figure func(*steps.Pattern, steps.Mean) int64) float64 {
	return mean(s.each(func(p *steps.Pattern, m steps.Mean) float64 { return float64(figure(p, m)) }))
}

func (s stepSide) budget(wanted func(steps.Part) bool) float64 {
	return s.average(func(_ *steps.Pattern, m steps.Mean) int64 { return Sum(m.Budget, wanted) })
}

// times returns the time that each step spent in some parts.
func (s stepSide) times(wanted func(steps.Part) bool) (all samples) {
	for run, k := range s.kinds {
		var times []float64
		for _, p := range k.Patterns {
			for _, point := range p.Series {
				if point.Number < p.Warmup && !s.keepWarmUp {
					continue
				}
				var ns int64
				for i, part := range steps.Parts {
					if wanted(part) {
						ns += point.Budget[i]
					}
				}
				times = append(times, float64(ns))
			}
		}
		// The series of a long run has only some of its steps, but its mean is known exactly.
		exactNs := stepSide{s.kinds[run : run+1], s.keepWarmUp}.budget(wanted)
		if mean(times) == 0 || times == nil {
			times = slices.Repeat([]float64{exactNs}, max(len(times), 1))
		}
		own := sampleOf(times)
		if own.sum > 0 {
			own = own.scaled(exactNs / own.mean())
		}
		// GPUs that keep in step show the same noise, so together they are worth only one.
		all = append(all, own.diluted(min(float64(len(k.Patterns)), own.count)))
	}
	return all
}

// diluted returns the sample with each time counted as one over so many.
func (s *sample) diluted(by float64) sample {
	diluted := sample{s.count / by, s.sum / by, s.squares / by, slices.Clone(s.histogram)}
	for i := range diluted.histogram {
		diluted.histogram[i].count /= by
	}
	return diluted
}

// compareStep compares one of StepFigures.
func compareStep(old, now stepSide, figure string) Change {
	wanted, q := Parts(figure), quantiles[figure]
	c := compareTimes(old.times(wanted), now.times(wanted), q)
	c.Steady = nil
	hostNs := max(old.hostNs(wanted), now.hostNs(wanted))
	if _, whole := quantiles[figure]; whole {
		gpu := compareTimes(old.times(Parts(GPUTime)), now.times(Parts(GPUTime)), q)
		if q > 0 {
			hostNs = max(hostNs, float64(c.Baseline-gpu.Baseline), float64(c.Value-gpu.Value))
		}
		gpu.allowBetween(0)
		allowForHost(&gpu, max(old.hostNs(Parts(GPUTime)), now.hostNs(Parts(GPUTime))))
		c.Steady = new(newChange(c.size, c.size+gpu.difference, gpu.noise))
	} else {
		// A part that is next to nothing may double by chance.
		const leastShare = 0.001
		c.noise.between = square(leastShare * old.budget(Parts("time")))
	}
	c.noise.between += square(leastBetween * c.size)
	allowForVerdicts(&c, old, now, wanted)
	allowForHost(&c, hostNs)
	if figure == string(steps.DispatchGap) {
		allowForLateLaunches(&c, old, now)
	}
	return c
}

// allowForVerdicts allows for the kernels whose verdict puts them among some parts in only some of the runs, as
// happens near a threshold. Their time is taken for noise, and Steady counts them in every run.
func allowForVerdicts(c *Change, old, now stepSide, wanted func(steps.Part) bool) {
	in, out := map[string]int64{}, map[string]bool{}
	for _, k := range slices.Concat(old.kinds, now.kinds) {
		for _, u := range k.Uses {
			if wanted(u.Part) {
				in[u.Name] = max(in[u.Name], u.Ns)
			} else {
				out[u.Name] = true
			}
		}
	}
	var rejudgedNs int64
	for name := range out {
		rejudgedNs += in[name]
	}
	if rejudgedNs == 0 {
		return
	}
	c.noise.assumed += square(float64(rejudgedNs))
	times := func(s stepSide) []float64 {
		all := make([]float64, len(s.kinds))
		for run, k := range s.kinds {
			for _, u := range k.Uses {
				if in[u.Name] > 0 {
					all[run] += float64(u.Ns)
				}
			}
		}
		return all
	}
	// Those kernels scatter by no more than all the kernels do.
	n := meanNoise(old.times(Parts(GPUTime)), now.times(Parts(GPUTime)))
	n.before, n.after, n.between = times(old), times(now), c.noise.between
	c.Steady = new(newChange(mean(n.before), mean(n.after), n))
	c.Steady.allowBetween(0)
}

// compareSteps needs Calls.
func (c *Comparison) compareSteps() {
	before, after, unpaired := c.pairSteps()
	var totalNs float64
	for _, k := range repeating(c.After.Runs[0].Whole) {
		totalNs += float64(k.TotalNs)
	}
	c.Steps = []StepChange{}
	for i, now := range after {
		count := func(s stepSide) int64 {
			return int64(math.Round(s.average(func(p *steps.Pattern, _ steps.Mean) int64 {
				_, n := MeanStep(p, s.keepWarmUp)
				return n
			})))
		}
		s := StepChange{
			Name: now.kinds[0].Name, Count: count(now), BaselineCount: count(before[i]), Figures: map[string]Change{},
			Share: float64(now.kinds[0].TotalNs) / totalNs,
		}
		for _, figure := range StepFigures() {
			if before[i].budget(Parts(figure))+now.budget(Parts(figure)) > 0 {
				s.Figures[figure] = compareStep(before[i], now, figure)
			}
		}
		s.Change = s.Figures["time"]
		if energy := c.compareEnergy(before[i], now, &s.Change); energy.Change.Known() {
			s.Figures[Energy] = energy
		}
		s.AddedNs = int64(math.Round(float64(s.Value))) - int64(math.Round(float64(s.Baseline)))
		s.Causes = c.causes(before[i], now, &s)
		c.Steps = append(c.Steps, s)
	}
	for _, k := range unpaired {
		c.NewSteps = append(c.NewSteps, NewStep{k.Name, float64(k.TotalNs) / totalNs})
	}
}

// NewStep is a kind of step that the baseline lacks.
type NewStep struct {
	Name string `json:"name"`
	// Share is its part of the time of all this run's steps.
	Share float64 `json:"share"`
}
