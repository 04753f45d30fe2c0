package analysis

import (
	"maps"
	"math"
	"slices"
)

// portion is the mean of a rate or a ratio over some sampled time.
type portion struct{ mean, seconds float64 }

// course is a figure in each cell of a GPU's time. A total is given as its rate.
type course []portion

func (c course) pooled() (all portion) {
	for _, s := range c {
		all.mean += s.mean * s.seconds
		all.seconds += s.seconds
	}
	all.mean /= all.seconds
	return all
}

// variance returns that of the mean, from the steps between neighbours, so that phases hardly add to it.
func (c course) variance() (v float64) {
	for i := 1; i < len(c); i++ {
		step := (c[i].mean - c[i-1].mean) * (c[i].seconds + c[i-1].seconds) / 2
		v += step * step / 2
	}
	seconds := c.pooled().seconds
	return v / (seconds * seconds)
}

// drift returns how far the mean may depend on where the run began and ended. For work that repeats, the
// mean is no further than this from that of whole periods.
func (c course) drift() float64 {
	all := c.pooled()
	var ahead, least, most float64
	for _, s := range c {
		ahead += (s.mean - all.mean) * s.seconds
		least, most = min(least, ahead), max(most, ahead)
	}
	return (most - least) / all.seconds
}

// estimate is a figure with how far it may be off. Those of several GPUs add up.
type estimate struct {
	mean   float64
	margin float64 // for noise, and for time that was not sampled
	drift  float64
}

func (c course) estimate(cellSeconds float64) estimate {
	var sampled, pieces course // a piece is cells that follow each other
	from := 0
	for _, s := range append(c, portion{}) {
		if s.seconds > 0 && Value(s.mean).Known() {
			sampled = append(sampled, s)
		} else if len(sampled) > from {
			pieces = append(pieces, sampled[from:].pooled())
			from = len(sampled)
		}
	}
	if sampled == nil {
		return estimate{}
	}
	all := sampled.pooled()
	missed := max(1-all.seconds/(cellSeconds*float64(len(c))), 0)
	return estimate{all.mean, 2 * math.Sqrt(sampled.variance()+missed*pieces.variance()), sampled.drift()}
}

// figureKey names a metric, a counter or a kind of time.
type figureKey struct {
	metric, counter string
	kind            Kind
}

func (g *gpu) courses() map[figureKey]course {
	all := map[figureKey]course{}
	add := func(key figureKey, cell int, amount, seconds float64) {
		if all[key] == nil {
			all[key] = make(course, g.cells.cells())
		}
		if s := &all[key][cell]; seconds > 0 {
			*s = portion{(s.mean*s.seconds + amount) / (s.seconds + seconds), s.seconds + seconds}
		}
	}
	g.evalCells(g.cells.data, g.cells.stride())
	for i := range g.cells.cells() {
		cell := g.cells.row(i)
		for _, s := range g.series {
			if s.Column != nil {
				break
			}
			amount := s.values[i]
			if !s.Total {
				amount *= s.seconds[i]
			}
			add(figureKey{metric: s.Name}, i, amount, s.seconds[i])
		}
		for _, s := range g.streams {
			for at, c := range s.counters {
				add(figureKey{counter: c.Name}, i, cell[s.offset+sumCounters+at], cell[s.offset+sumSeconds])
			}
		}
		times := cell[sumKinds:][:Kinds]
		for kind, ns := range times {
			add(figureKey{kind: Kind(kind)}, i, ns/1e9, sum(times)/1e9)
		}
	}
	return all
}

func (r *Report) estimates() map[figureKey]estimate {
	all := map[figureKey]estimate{}
	for _, g := range r.GPUs {
		if g.source.cells.cells() == 0 {
			continue
		}
		for key, c := range g.source.courses() {
			e := c.estimate(float64(g.source.cells.width) / 1e9)
			others := all[key]
			all[key] = estimate{others.mean + e.mean, others.margin + e.margin, others.drift + e.drift}
		}
	}
	return all
}

// marginOf returns the margin of a figure that is as uncertain, for its size, as the estimate.
func (e estimate) marginOf(v Value) float64 {
	if e.mean == 0 {
		return e.margin
	}
	return math.Abs(float64(v) * e.margin / e.mean)
}

// compareSeries sets the changes of metrics, counters and shares of time.
func (c *Comparison) compareSeries(baseline, r *Report) {
	before, after := baseline.estimates(), r.estimates()
	longer := max(float64(r.DurationNs), 1) / max(float64(baseline.DurationNs), 1)
	compare := func(key figureKey, total bool, old, now Value) Change {
		b, a := before[key], after[key]
		if !c.SameWork { // a short run may have missed a swing that the longer one shows
			b.margin += max(b.drift, a.drift*(longer-1))
			a.margin += max(a.drift, b.drift*(1/longer-1))
		}
		if !total || c.SameWork || !old.Known() || !now.Known() {
			return change(old, now, b.marginOf(old)+a.marginOf(now))
		}
		rates := change(Value(b.mean), Value(a.mean), b.margin+a.margin)
		rates.Baseline, rates.Value, rates.PerSecond = old, now, true
		return rates
	}
	c.TimeShare = pair(baseline.TimeShare, r.TimeShare, func(kind Kind, old, now Value) Change {
		return compare(figureKey{kind: kind}, false, old, now)
	})
	if r.WindowNs() != baseline.WindowNs() { // that alone would move them
		clear(c.TimeShare)
	}
	c.Metrics = pair(baseline.Metrics, r.Metrics, func(name string, old, now Value) Change {
		total := slices.ContainsFunc(c.Series, func(d Description) bool { return d.Name == name && d.Amount })
		return compare(figureKey{metric: name}, total, old, now)
	})
	c.Counters = pair(baseline.Counters, r.Counters, func(name string, old, now Value) Change {
		return compare(figureKey{counter: name}, true, old, now)
	})
}

// pair compares the figures of two runs by name. One that a run lacks is unknown there.
func pair[K comparable, V Value | uint64](old, now map[K]V, compare func(K, Value, Value) Change) map[K]Change {
	in := func(figures map[K]V, name K) Value {
		if v, ok := figures[name]; ok {
			return Value(v)
		}
		return Value(math.NaN())
	}
	all := map[K]Change{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now)) {
		all[name] = compare(name, in(old, name), in(now, name))
	}
	return all
}
