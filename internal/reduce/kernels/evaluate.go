package kernels

import (
	"iter"
	"math"
	"slices"
)

// tally is what one stream has sampled of one part.
type tally struct {
	*class
	slot        int       // in streams
	sums        []float64 // nil if it sampled nothing
	*correction           // nil if it sampled nothing, and for some ranges
}

// tallies yields those of an entry that have samples.
func (e *Entry) tallies() iter.Seq[*tally] {
	return func(yield func(*tally) bool) {
		for _, p := range e.parts {
			for i := range p.tallies {
				if t := &p.tallies[i]; t.sums != nil && !yield(t) {
					return
				}
			}
		}
	}
}

// evaluate sets what follows from the tallies of some entries.
func evaluate(entries []Entry) {
	s := newSheet(len(entries))
	known := make([]bool, len(entries)) // its errors are
	for row := range entries {
		e := &entries[row]
		for _, p := range e.parts {
			for _, t := range p.tallies {
				s.include(t.class)
			}
		}
		e.addUpCounters()
		known[row] = e.judgeFit()
	}
	s.fill(entries, noGroup)
	for row := range entries {
		e := &entries[row]
		e.Metrics, e.Errors = make(Values, len(s.pool.List)), Values{}
		for i := range s.pool.List {
			e.Metrics[s.pool.List[i].Name] = s.pool.Values(i)[row]
		}
	}
	if slices.Contains(known, true) {
		s.findErrors(entries, known)
	}
}

const (
	noGroup = -1
	// nudge is the share of a swing by which sums are moved, to find the slope of a metric.
	nudge = 1e-3
)

// fill evaluates the entries, with their sums nudged by the swings of a group.
func (s *sheet) fill(entries []Entry, group int) {
	s.clear()
	for row := range entries {
		for t := range entries[row].tallies() {
			first := s.include(t.class)
			s.add(row, t.class, first, t.slot, t.sums, 1)
			if group != noGroup && t.correction != nil && t.swings != nil {
				s.add(row, t.class, first, t.slot, t.swings[group*len(t.sums):][:len(t.sums)], nudge*t.sums[sumNs])
			}
		}
	}
	s.eval()
}

func (s *sheet) findErrors(entries []Entry, known []bool) {
	for group := range groups {
		s.fill(entries, group)
		for row := range entries {
			for i := 0; known[row] && i < len(s.pool.List); i++ {
				e, name := &entries[row], s.pool.List[i].Name
				e.Errors[name] = math.Hypot(e.Errors[name], (s.pool.Values(i)[row]-e.Metrics[name])/nudge)
			}
		}
	}
	// A fit knows nothing of limits, and its error can carry a share past the whole.
	for _, m := range s.pool.List {
		for row := range entries {
			e := &entries[row]
			if over := e.Metrics[m.Name] - m.Peak; m.Ratio && m.Peak > 0 && over > 0 && over < 3*e.Errors[m.Name] {
				e.Metrics[m.Name] = m.Peak
			}
		}
	}
}

// addUpCounters sets Counters and Rates, which are NaN for one that was never sampled, and the times of sampling.
func (e *Entry) addUpCounters() {
	e.Counters, e.Rates = Values{}, Values{}
	seconds := Values{}
	var ns, rows float64
	for t := range e.tallies() {
		stream, sampled := &t.streams[t.slot], t.sums[sumNs]/float64(t.xccs)
		ns += sampled
		rows += t.sums[sumRows] / float64(t.xccs)
		for i, c := range stream.counters {
			e.Counters[stream.keys[i]] += t.sums[sumCounters+i]
			e.Rates[c.Name] += t.sums[sumCounters+i]
			seconds[c.Name] += sampled / 1e9
		}
	}
	for name := range e.Rates {
		e.Rates[name] /= seconds[name]
	}
	for _, t := range e.parts[0].tallies {
		stream := &t.streams[t.slot]
		for i, key := range stream.keys {
			if _, sampled := e.Counters[key]; !sampled {
				e.Counters[key], e.Rates[stream.counters[i].Name] = math.NaN(), math.NaN()
			}
		}
	}
	e.SampledNs = int64(math.Round(ns))
	if rows > 0 {
		e.IntervalNs = int64(math.Round(ns / rows))
	}
}

// judgeFit sets Method and Inseparable by what holds for most of an entry's time, and reports
// whether most of it has errors.
func (e *Entry) judgeFit() bool {
	var ns, fitted, withErrors, inseparable float64
	for t := range e.tallies() {
		ns += t.sums[sumNs]
		if t.correction == nil {
			continue
		}
		fitted += t.fitted * t.sums[sumNs]
		if t.swings != nil {
			withErrors += t.sums[sumNs]
		}
		if t.inseparable != nil {
			inseparable += t.sums[sumNs]
			e.Inseparable = append(e.Inseparable, t.inseparable...)
		}
	}
	e.Method = Shared
	if fitted > ns/2 {
		e.Method = Fitted
	}
	slices.Sort(e.Inseparable)
	e.Inseparable = slices.Compact(e.Inseparable)
	if inseparable <= ns/2 {
		e.Inseparable = nil
	}
	return withErrors > ns/2
}
