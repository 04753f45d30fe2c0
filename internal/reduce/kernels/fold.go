package kernels

import (
	"cmp"
	"math"
	"slices"
)

const (
	maxFolds  = 256 // variants
	foldSteps = 64
	// A step is leastStepNs times a power of two, so that folds with different steps can be joined.
	leastStepNs = 250
)

// folding is the calls of a variant, laid over each other.
type folding struct {
	stepNs  int64
	calls   [foldSteps]int64
	metrics map[string]*[foldSteps]moments // weighted by sampled time
}

// prepareFolds lists each step of each call of the longest variants.
func (a *Attributor) prepareFolds() {
	longest := slices.DeleteFunc(slices.Clone(a.variants.all), func(v *variant) bool { return v.hidden })
	slices.SortStableFunc(longest, func(a, b *variant) int { return cmp.Compare(b.durationNs, a.durationNs) })
	for _, v := range longest[:min(len(longest), maxFolds)] {
		v.fold = &folding{stepNs: leastStepNs, metrics: map[string]*[foldSteps]moments{}}
		// Finer steps than an eighth of a sample would show nothing more.
		least := max(v.durations.quantile(0.99)/foldSteps, int64(a.gpus[v.gpu].intervalNs/8))
		for v.fold.stepNs < least {
			v.fold.stepNs *= 2
		}
	}
	for i := range a.gpus {
		g := &a.gpus[i]
		g.meter = a.newMeter(g)
		f := &folder{variants: a.variants.all, gauge: newGauge(g)}
		g.meter.emit, g.meter.flush = f.add, f.flush
		all := g.segments.Read()
		for s := all.Peek(); s != nil; s = all.Peek() {
			if fold := a.variants.all[s.variant].fold; fold != nil {
				fold.list(g.meter, s)
			}
			all.Skip()
		}
	}
}

// list gives a meter the steps of a call, less the time in which an earlier kernel was still running.
func (f *folding) list(m *meter, s *segment) {
	start := s.begin - s.hiddenNs
	for step := s.hiddenNs / f.stepNs; step < foldSteps && start+step*f.stepNs < s.end; step++ {
		begin := max(start+step*f.stepNs, s.begin)
		m.list(begin, begin, min(start+(step+1)*f.stepNs, s.end), s.variant*foldSteps+int32(step))
	}
}

// folder adds the steps that a meter has measured to their foldings.
type folder struct {
	variants []*variant
	*gauge
	owners []int32
}

func (f *folder) add(p *piece, sums []float64) {
	f.gauge.add(sums)
	f.owners = append(f.owners, p.also)
	if f.full() {
		f.flush()
	}
}

func (f *folder) flush() {
	f.eval()
	for row, owner := range f.owners {
		if f.sampledNs[row] > 0 {
			f.variants[owner/foldSteps].fold.calls[owner%foldSteps]++
		}
	}
	for i := range f.pool.List {
		if m := &f.pool.List[i]; !m.Total {
			f.addMetric(m.Name, f.pool.Values(i), f.pool.Seconds(i))
		}
	}
	f.reset()
	f.owners = f.owners[:0]
}

func (f *folder) addMetric(name string, values, seconds []float64) {
	var steps *[foldSteps]moments
	last := int32(noVariant)
	for row, owner := range f.owners {
		if owner/foldSteps != last {
			last = owner / foldSteps
			steps = f.variants[last].fold.steps(name)
		}
		if !math.IsNaN(values[row]) {
			steps[owner%foldSteps].add(values[row], seconds[row])
		}
	}
}

func (f *folding) steps(metric string) *[foldSteps]moments {
	steps := f.metrics[metric]
	if steps == nil {
		steps = new([foldSteps]moments)
		f.metrics[metric] = steps
	}
	return steps
}

// joinFolds returns the Fold of some parts, at the longest of their steps, or nil if none was sampled.
func joinFolds(parts []*part) *Fold {
	sum := folding{metrics: map[string]*[foldSteps]moments{}}
	var all []*folding
	for _, p := range parts {
		if p.fold != nil {
			all = append(all, p.fold)
			sum.stepNs = max(sum.stepNs, p.fold.stepNs)
		}
	}
	used := 0
	for _, f := range all {
		ratio := int(sum.stepNs / f.stepNs)
		for step, same := range slices.Collect(slices.Chunk(f.calls[:], ratio)) {
			sum.calls[step] += slices.Max(same)
			if sum.calls[step] > 0 {
				used = max(used, step+1)
			}
		}
		for name, steps := range f.metrics {
			for step := range steps {
				sum.steps(name)[step/ratio].merge(steps[step])
			}
		}
	}
	if used == 0 {
		return nil
	}
	return sum.result(used)
}

func (f *folding) result(used int) *Fold {
	fold := &Fold{Calls: f.calls[:used], Metrics: map[string]Series{}, Spread: map[string]Series{}}
	for step := range int64(used) {
		fold.OffsetNs = append(fold.OffsetNs, step*f.stepNs+f.stepNs/2)
	}
	for name, steps := range f.metrics {
		for _, m := range steps[:used] {
			if m.weight == 0 {
				m.mean = math.NaN()
			}
			fold.Metrics[name] = append(fold.Metrics[name], m.mean)
			fold.Spread[name] = append(fold.Spread[name], math.Sqrt(m.squares/m.weight))
		}
	}
	return fold
}
