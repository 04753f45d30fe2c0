package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

func (g *gpuAnalyser) result(analysedNs int64) *GPU {
	r := &GPU{
		Index: g.device.Index, Product: g.device.Product, XCCs: g.device.XCCs, BinNs: g.binNs,
		Multiplexed: len(g.streams) > 1,
		Metrics:     map[string]Value{}, Counters: map[string]uint64{}, Statistics: []Statistic{},
		Imbalance: findImbalance(g.streams), PIDs: slices.Sorted(maps.Keys(g.dispatches.pids)),
		Device: g.device, source: g, total: g.cells.Total(0),
	}
	r.BeginNs, r.EndNs = g.origin(), g.origin()
	if g.begin < g.end {
		r.BeginNs, r.EndNs = r.BeginNs+g.begin, r.EndNs+g.end
	}
	r.AnalysedNs = max(analysedNs, r.EndNs-r.BeginNs)
	r.NotCounting = g.dead || g.stoppedNs >= WindowNs
	r.SampledNs = int64(math.Round(g.layout.Seconds(r.total) * 1e9))
	for _, s := range g.streams {
		r.Samples += sum(s.rows)
		for _, c := range s.Counters {
			for xcc := range s.rows {
				r.Counters[c.Name] += s.total(xcc, c)
			}
		}
	}
	g.addStatistics(r)
	g.addPhases(r)
	return r
}

func (s *trackedFigure) describe() Description {
	return Description{
		Name: s.Name, Title: s.Title, Unit: s.Unit, Ratio: s.Ratio, Amount: s.Total, User: s.User,
		Sensor: s.Sensed != nil, Counter: s.Column != nil, Approximate: s.Approximate, HardwarePeak: s.Peak,
	}
}

// statistic returns that of a figure with a mean and extremes, but for its coverage.
func (s *trackedFigure) statistic(mean, least, most float64) Statistic {
	quantile := func(q float64) Value { return Value(min(max(s.histogram.quantile(q), least), most)) }
	return Statistic{
		Description: s.describe(), Mean: Value(mean), Min: Value(least), Peak: Value(most),
		P50: quantile(0.5), P95: quantile(0.95), P99: quantile(0.99), ShareOfPeak: Value(mean / s.Peak),
	}
}

func (g *gpuAnalyser) addStatistics(r *GPU) {
	g.evalRows(r.total)
	extremes := r.total[g.shape.extremes:]
	for i, s := range g.figures {
		most, least := extremes[2*i], -extremes[2*i+1]
		if most < least {
			most, least = math.NaN(), math.NaN()
		}
		stat := s.statistic(s.values[0], least, most)
		stat.Coverage = Value(s.seconds[0] * 1e9 / float64(r.AnalysedNs))
		r.Statistics = append(r.Statistics, stat)
		if s.Column == nil {
			r.Metrics[s.Name] = stat.Mean
		}
	}
}

func evidence(e *signalPool) Evidence {
	mean := func(s verdict.Signal) Value { return Value(e.mean(s)) }
	return Evidence{
		mean(verdict.SignalBusy), mean(verdict.SignalBandwidth), mean(verdict.SignalMatrix),
		mean(verdict.SignalVector), mean(verdict.SignalOccupancy), mean(verdict.SignalLDS),
		mean(verdict.SignalPath),
	}
}

func (g *gpuAnalyser) addPhases(r *GPU) {
	t := g.tracker
	r.Time = []KindTime{}
	r.Phases = []Phase{}
	r.Blind = []string{}
	r.ShortestPhaseNs = t.shortestNs
	var atWork signalPool
	for kind, ns := range t.timeNs {
		if Kind(kind) != Idle {
			atWork.merge(&t.evidence[kind])
		}
		if ns > 0 {
			r.Time = append(r.Time, KindTime{
				Kind(kind), ns, Value(ns) / Value(sum(t.timeNs[:])), evidence(&t.evidence[kind]),
			})
		}
	}
	r.AtWork, r.ClockAtWorkHz = evidence(&atWork), atWork.clockHz()
	slices.SortStableFunc(r.Time, func(a, b KindTime) int { return cmp.Compare(b.DurationNs, a.DurationNs) })
	for _, p := range t.settled() {
		r.Phases = append(r.Phases, Phase{p.kind, p.beginNs, p.endNs, Value(p.share()), evidence(&p.evidence)})
	}
	for sig := range verdict.SignalOccupancy {
		if g.signals[sig].whole == nil {
			r.Blind = append(r.Blind, verdict.Sources[sig].Whole)
		}
	}
}

// dropPhases withdraws the verdict on a GPU whose windows and rates rest on wrong times, or on nothing.
func (r *GPU) dropPhases() {
	r.Phases = []Phase{}
	r.Time = []KindTime{{Unknown, r.SampledNs, 1, evidence(&signalPool{})}}
}

// PoolMetrics returns the metrics of some GPUs together. It sums first and divides after.
func PoolMetrics(gpus []*GPU) map[string]Value {
	var sets []*metrics.Set
	var layouts []*metrics.Layout
	for _, g := range gpus {
		sets, layouts = append(sets, g.source.set), append(layouts, g.source.layout)
	}
	sheet, stream := metrics.NewSheet(1, layouts...), 0
	for _, g := range gpus {
		for _, s := range g.source.layout.Streams {
			sheet.AddStream(0, stream, s.Of(g.total), 1)
			stream++
		}
	}
	pool := metrics.NewPool[float64](sets...)
	sheet.Eval(pool)
	values := map[string]Value{}
	for i, m := range pool.List {
		values[m.Name] = Value(pool.Values(i)[0])
	}
	poolSensed(values, gpus)
	return values
}
