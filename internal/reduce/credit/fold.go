package credit

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

const (
	// maxFolds is how many accounts get a fold. Those with most time are chosen.
	maxFolds = 256
	// A step is leastStepNs times a power of two, so that folds with different steps can be joined.
	leastStepNs = 250
	foldSteps   = ledger.FoldSteps
	// The folds share foldedCalls calls, and each has at least leastFoldedCalls. More would not change their shapes.
	foldedCalls, leastFoldedCalls = 4096, 256
)

// startFolds gives the longest kernels a fold, and each GPU a meter that measures every step of their calls.
// accounts is indexed by ID.
func startFolds(accounts []*ledger.Account, gpus []*gpu) {
	longest := slices.DeleteFunc(slices.Clone(accounts), func(a *ledger.Account) bool {
		return a.Kind != events.Kernel || a.Hidden != 0
	})
	slices.SortStableFunc(longest, func(a, b *ledger.Account) int {
		return cmp.Compare(b.Durations.SumNs, a.Durations.SumNs)
	})
	longest = longest[:min(len(longest), maxFolds)]
	samples := make([]callSample, len(accounts))
	for id, a := range accounts {
		calls := max(foldedCalls/max(len(longest), 1), leastFoldedCalls)
		samples[id].share = min(float64(calls)/float64(a.Durations.Count), 1)
	}
	for _, g := range gpus {
		for _, a := range longest {
			if a.GPU == g.Device.Index {
				a.Folds = []*ledger.Folding{{StepNs: stepFor(a, g.intervalNs)}}
			}
		}
		f := &folder{accounts: accounts, samples: samples, batch: newRowBatch(g.GPU)}
		m := g.addMeter(len(gpus), f.add)
		m.flush = f.flush
		segments := g.segments.Read()
		for s := segments.Peek(); s != nil; s = segments.Peek() {
			id := s.Kernel / 2
			if s.Kernel == fitID(id, false) && accounts[id].Folds != nil && samples[id].takesNext() {
				listSteps(m, s, id, accounts[id].Folds[0].StepNs)
			}
			segments.Skip()
		}
	}
}

// callSample chooses a share of a kernel's calls, evenly over the run.
type callSample struct{ share, phase float64 }

// takesNext reports whether the next call is in the sample. Every nth call would always be the same layer of a model.
// The multiples of the golden ratio have no such period.
func (s *callSample) takesNext() bool {
	_, s.phase = math.Modf(s.phase + math.Phi)
	return s.phase < s.share
}

// stepFor returns a step with which a fold covers 99% of a kernel's calls. It is at least an eighth of a
// sample, because finer steps would show nothing more.
func stepFor(a *ledger.Account, intervalNs float64) int64 {
	stepNs := int64(leastStepNs)
	for least := max(a.Durations.Quantile(0.99)/foldSteps, int64(intervalNs/8)); stepNs < least; {
		stepNs *= 2
	}
	return stepNs
}

// listSteps gives a meter the steps of a call that ran alone.
// The tag of a step is its kernel's ID times foldSteps, plus its number.
func listSteps(m *meter, s *fit.Segment, id events.ID, stepNs int64) {
	for step, begin := int32(0), s.BeginNs; step < foldSteps && begin < s.EndNs; step, begin = step+1, begin+stepNs {
		m.list(begin, begin, min(begin+stepNs, s.EndNs), id*foldSteps+step)
	}
}

// folder adds the steps that a meter has measured to their folds.
type folder struct {
	accounts []*ledger.Account
	samples  []callSample
	batch    *rowBatch
	// tags has that of each row in the batch.
	tags []int32
}

func (f *folder) add(tag int32, row []float64) {
	f.batch.add(row)
	f.tags = append(f.tags, tag)
	if f.batch.full() {
		f.flush()
	}
}

func (f *folder) flush() {
	f.batch.eval()
	for row, tag := range f.tags {
		if f.batch.sampledNs[row] > 0 {
			f.accounts[tag/foldSteps].Folds[0].Calls[tag%foldSteps]++
		}
	}
	pool := f.batch.pool
	for i := range pool.List {
		if m := &pool.List[i]; !m.Total { // An amount would depend on the length of a step.
			f.addMetric(m.Name, pool.Values(i), pool.Seconds(i))
		}
	}
	f.batch.reset()
	f.tags = f.tags[:0]
}

func (f *folder) addMetric(name string, values, seconds []float64) {
	var metric *ledger.FoldedMetric
	last := events.NoID
	for row, tag := range f.tags {
		if tag/foldSteps != last {
			last = tag / foldSteps
			metric = f.accounts[last].Folds[0].Metric(name)
		}
		if !math.IsNaN(values[row]) {
			// A call stands for those that were left out, so that folds with different shares can be joined.
			metric.Observe(int(tag%foldSteps), values[row], seconds[row]/f.samples[last].share)
		}
	}
}
