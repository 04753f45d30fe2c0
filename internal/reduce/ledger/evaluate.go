package ledger

import (
	"iter"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/fit"
)

// credits yields those of an entry that have samples, each with its account.
func (e *Entry) credits() iter.Seq2[*Account, *Credit] {
	return func(yield func(*Account, *Credit) bool) {
		for _, a := range e.accounts {
			for i := range a.Credits {
				if c := &a.Credits[i]; c.sampledNs() > 0 && !yield(a, c) {
					return
				}
			}
		}
	}
}

// evaluate sets the fields of some entries that follow from their credits.
func evaluate(entries []Entry) {
	ev := newEvaluator(entries)
	ev.eval(noTerm)
	hasErrors := make([]bool, len(entries))
	for line := range entries {
		e := &entries[line]
		e.addUpCounters()
		hasErrors[line] = e.describeFit()
		e.Metrics, e.Errors = make(Values, len(ev.pool.List)), Values{}
		for i := range ev.pool.List {
			e.Metrics[ev.pool.List[i].Name] = ev.pool.Values(i)[line]
		}
		e.addSensed()
	}
	if slices.Contains(hasErrors, true) {
		ev.findErrors(hasErrors)
	}
}

// evaluator works out the metrics of some entries, each on one line of a sheet.
type evaluator struct {
	entries []Entry
	sheet   *metrics.Sheet
	pool    *metrics.Pool[float64]
	// firstStream has the number of each GPU's first stream in the sheet. The GPUs of one family have the same.
	firstStream map[*GPU]int
}

func newEvaluator(entries []Entry) *evaluator {
	ev := &evaluator{entries: entries, firstStream: map[*GPU]int{}}
	var layouts []*metrics.Layout
	var sets []*metrics.Set
	ofFamily, streams := map[string]int{}, 0
	for _, a := range accountsOf(entries) {
		for _, g := range a.gpus() {
			if _, known := ev.firstStream[g]; known || len(g.Streams) == 0 {
				continue
			}
			if _, known := ofFamily[g.family]; !known {
				ofFamily[g.family], streams = streams, streams+len(g.Streams)
				layouts, sets = append(layouts, g.Layout), append(sets, g.Metrics)
			}
			ev.firstStream[g] = ofFamily[g.family]
		}
	}
	ev.sheet, ev.pool = metrics.NewSheet(len(entries), layouts...), metrics.NewPool[float64](sets...)
	return ev
}

const (
	noTerm = -1
	// step is the share of a term's influence by which the sums are moved, to find the slope of a metric.
	step = 1e-3
)

// eval leaves the metrics of every entry in pool. Unless term is noTerm, the sums are first moved one
// step in the direction of that term's influence.
func (ev *evaluator) eval(term int) {
	ev.sheet.Reset(len(ev.entries))
	for line := range ev.entries {
		for a, c := range ev.entries[line].credits() {
			s := &a.layout.Streams[c.Stream]
			stream := ev.firstStream[a.layout.GPUs[s.Device]] + s.Slot
			ev.sheet.AddStream(line, stream, c.Sums, 1)
			if width := len(c.Sums); term != noTerm && c.hasErrors() {
				ev.sheet.AddStream(line, stream, c.Influence[term*width:][:width], step*c.sampledNs())
			}
		}
	}
	ev.sheet.Eval(ev.pool)
}

// findErrors sets the standard errors of the entries that have them. The variance of a metric is the sum
// of the squares of the distances that the terms of the error move it.
func (ev *evaluator) findErrors(hasErrors []bool) {
	var values, variances [][]float64
	for i := range ev.pool.List {
		values = append(values, slices.Clone(ev.pool.Values(i)))
		variances = append(variances, make([]float64, len(ev.entries)))
	}
	for term := range fit.Terms {
		ev.eval(term)
		for i, variance := range variances {
			for line, moved := range ev.pool.Values(i)[:len(variance)] {
				distance := (moved - values[i][line]) / step
				variance[line] += distance * distance
			}
		}
	}
	for line := range ev.entries {
		if e := &ev.entries[line]; hasErrors[line] {
			e.Errors = make(Values, len(variances))
			for i := range variances {
				e.setError(&ev.pool.List[i], math.Sqrt(variances[i][line]))
			}
		}
	}
}

// setError sets the standard error of a metric. The fit knows nothing of limits, so its error can carry a ratio past
// its peak. A ratio that is within three standard errors above the peak is reported as the peak.
func (e *Entry) setError(m *metrics.Metric, standard float64) {
	e.Errors[m.Name] = standard
	if over := e.Metrics[m.Name] - m.Peak; m.Ratio && m.Peak > 0 && over > 0 && over < 3*standard {
		e.Metrics[m.Name] = m.Peak
	}
}

// addUpCounters sets SampledNs, IntervalNs, Counters and Rates. A counter that was never sampled is NaN.
func (e *Entry) addUpCounters() {
	e.Counters, e.Rates = Values{}, Values{}
	seconds := Values{}
	var ns, samples float64
	for a, c := range e.credits() {
		s := &a.layout.Streams[c.Stream]
		ns += c.sampledNs() / float64(s.XCCs)
		samples += c.Sums[metrics.SumSamples] / float64(s.XCCs)
		for i, counter := range s.Counters {
			e.Counters[s.keys[i]] += c.Sums[metrics.SumCounters+i]
			e.Rates[counter.Name] += c.Sums[metrics.SumCounters+i]
			seconds[counter.Name] += s.Seconds(c.Sums)
		}
	}
	for name := range e.Rates {
		e.Rates[name] /= seconds[name]
	}
	first := e.accounts[0]
	for _, g := range first.gpus() {
		for _, s := range g.Streams {
			for i, key := range first.layout.Streams[s.Index].keys {
				if _, sampled := e.Counters[key]; !sampled {
					e.Counters[key], e.Rates[s.Counters[i].Name] = math.NaN(), math.NaN()
				}
			}
		}
	}
	e.SampledNs = int64(math.Round(ns))
	if samples > 0 {
		e.IntervalNs = int64(math.Round(ns / samples))
	}
}

// describeFit sets Method and Inseparable by what holds for most of an entry's time, and reports
// whether most of that time has standard errors.
func (e *Entry) describeFit() (hasErrors bool) {
	var ns, fittedNs, errorsNs, inseparableNs float64
	for _, c := range e.credits() {
		ns += c.sampledNs()
		fittedNs += c.FittedNs
		if c.hasErrors() {
			errorsNs += c.sampledNs()
		}
		if c.InseparableNs > c.sampledNs()/2 {
			inseparableNs += c.sampledNs()
			e.Inseparable = append(e.Inseparable, c.Inseparable...)
		}
	}
	e.Method = Shared
	if fittedNs > ns/2 {
		e.Method = Fitted
	}
	slices.Sort(e.Inseparable)
	e.Inseparable = slices.Compact(e.Inseparable)
	if inseparableNs <= ns/2 {
		e.Inseparable = nil
	}
	return errorsNs > ns/2
}
