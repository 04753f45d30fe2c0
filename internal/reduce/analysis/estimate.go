package analysis

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Estimate is the mean of a figure over a run, with how far that may be off. A total is given as its rate.
// The estimates of several GPUs add up.
type Estimate struct {
	Mean float64
	// Margin allows, at about 95%, for noise and for time that was not sampled.
	Margin float64
	// Drift is how far Mean may depend on where the run began and ended. For work that repeats, Mean is no
	// further than this from the mean of whole periods.
	Drift float64
}

// FigureKey names a metric, a counter or, if it has neither name, the share of a kind of time.
type FigureKey struct {
	Metric, Counter string
	Kind            Kind
}

// estimates divides the run into equal blocks of time, and judges each figure by its scatter among them.
// The blocks depend only on the recording, so the estimates are the same in every report.
func (g *gpuAnalyser) estimates() map[FigureKey]Estimate {
	axis := g.cells.Cover(g.blocks, g.blocks)
	blocks := g.cells.Steps(0, axis)
	g.evalRows(blocks...)
	all, values := map[FigureKey]Estimate{}, make(series, len(blocks))
	add := func(key FigureKey, in func(block int) (amount, seconds float64)) {
		clear(values)
		for i, block := range blocks {
			if block != nil {
				amount, seconds := in(i)
				values[i] = weightedMean{amount / seconds, seconds}
			}
		}
		all[key] = values.estimate(float64(axis.StepNs) / 1e9)
	}
	for _, f := range g.figures {
		if f.Column != nil {
			break
		}
		add(FigureKey{Metric: f.Name}, func(i int) (float64, float64) {
			if f.Total {
				return f.values[i], f.seconds[i]
			}
			return f.values[i] * f.seconds[i], f.seconds[i]
		})
	}
	for name, places := range g.counterPlaces() {
		add(FigureKey{Counter: name}, func(i int) (count, seconds float64) {
			for _, p := range places {
				sums := p.stream.Of(blocks[i])
				count, seconds = count+sums[metrics.SumCounters+p.counter], seconds+p.stream.Seconds(sums)
			}
			return count, seconds
		})
	}
	for kind := range Kinds {
		add(FigureKey{Kind: kind}, func(i int) (float64, float64) {
			times := blocks[i][g.shape.kinds:][:Kinds]
			return times[kind] / 1e9, sum(times) / 1e9
		})
	}
	g.sensors.addEstimates(all, g.blocks)
	return all
}

// counterPlace is a stream, and the position of a counter among its Counters.
type counterPlace struct {
	stream  *streamTotals
	counter int
}

// counterPlaces lists, for each counter, the streams that hold it.
func (g *gpuAnalyser) counterPlaces() map[string][]counterPlace {
	places := map[string][]counterPlace{}
	for _, s := range g.streams {
		for i, c := range s.Counters {
			places[c.Name] = append(places[c.Name], counterPlace{s, i})
		}
	}
	return places
}

// weightedMean is the mean of a rate or a ratio over some sampled time.
type weightedMean struct{ mean, seconds float64 }

// series is a figure in consecutive blocks of time.
type series []weightedMean

func (s series) pooled() (all weightedMean) {
	for _, block := range s {
		all.mean += block.mean * block.seconds
		all.seconds += block.seconds
	}
	all.mean /= all.seconds
	return all
}

// variance returns that of the mean. It goes by the steps between neighbours, so that phases hardly add to it.
func (s series) variance() (v float64) {
	for i := 1; i < len(s); i++ {
		step := (s[i].mean - s[i-1].mean) * (s[i].seconds + s[i-1].seconds) / 2
		v += step * step / 2
	}
	seconds := s.pooled().seconds
	return v / (seconds * seconds)
}

func (s series) drift() float64 {
	all := s.pooled()
	var ahead, least, most float64
	for _, block := range s {
		ahead += (block.mean - all.mean) * block.seconds
		least, most = min(least, ahead), max(most, ahead)
	}
	return (most - least) / all.seconds
}

// estimate overwrites the series. The time that was not sampled is taken to scatter as the unbroken
// stretches of sampled blocks do.
func (s series) estimate(blockSeconds float64) Estimate {
	var stretches series
	sampled, from := s[:0], 0
	for i := 0; i <= len(s); i++ {
		if i < len(s) && s[i].seconds > 0 && Value(s[i].mean).Known() {
			sampled = append(sampled, s[i])
		} else if len(sampled) > from {
			stretches = append(stretches, sampled[from:].pooled())
			from = len(sampled)
		}
	}
	if len(sampled) == 0 {
		return Estimate{}
	}
	all := sampled.pooled()
	missed := max(1-all.seconds/(blockSeconds*float64(len(s))), 0)
	return Estimate{all.mean, 2 * math.Sqrt(sampled.variance()+missed*stretches.variance()), sampled.drift()}
}
