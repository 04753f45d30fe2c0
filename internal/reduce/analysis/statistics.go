package analysis

import (
	"cmp"
	"math"
	"slices"
)

func (g *gpu) result(analysedNs int64) *GPU {
	r := &GPU{
		Index: g.device.Index, Product: g.device.Product, XCCs: g.device.XCCs, BinNs: g.binNs,
		Multiplexed: len(g.streams) > 1,
		Metrics:     map[string]Value{}, Counters: map[string]uint64{}, Statistics: []Statistic{},
		Imbalance: g.imbalance(), PIDs: g.dispatches.pids, source: g, total: g.cells.total(),
	}
	r.BeginNs, r.EndNs = g.origin(), g.origin()
	if g.begin < g.end {
		r.BeginNs, r.EndNs = r.BeginNs+g.begin, r.EndNs+g.end
	}
	r.AnalysedNs = max(analysedNs, r.EndNs-r.BeginNs)
	r.NotCounting = g.dead || g.stoppedNs >= windowNs
	r.SampledNs = int64(math.Round(g.seconds(r.total) * 1e9))
	for _, s := range g.streams {
		r.Samples += sum(s.rows)
		for _, c := range s.counters {
			for xcc := range s.rows {
				r.Counters[c.Name] += s.total(xcc, c)
			}
		}
	}
	g.addStatistics(r)
	g.addPhases(r)
	return r
}

func (s *series) describe() Description {
	return Description{
		Name: s.Name, Title: s.Title, Unit: s.Unit, Ratio: s.Ratio, Amount: s.Total, User: s.User,
		Counter: s.Column != nil, Approximate: s.Approximate, HardwarePeak: s.Peak,
	}
}

func (g *gpu) addStatistics(r *GPU) {
	g.evalCells(r.total, len(r.total))
	extremes := r.total[g.sums:]
	for i, s := range g.series {
		most, least := extremes[2*i], -extremes[2*i+1]
		if most < least {
			most, least = math.NaN(), math.NaN()
		}
		quantile := func(q float64) Value { return Value(min(max(s.histogram.quantile(q), least), most)) }
		stat := Statistic{
			Description: s.describe(), Mean: Value(s.values[0]), Min: Value(least), Peak: Value(most),
			P50: quantile(0.5), P95: quantile(0.95), P99: quantile(0.99),
			ShareOfPeak: Value(s.values[0] / s.Peak), Coverage: Value(s.seconds[0] * 1e9 / float64(r.AnalysedNs)),
		}
		r.Statistics = append(r.Statistics, stat)
		if s.Column == nil {
			r.Metrics[s.Name] = stat.Mean
		}
	}
}

func evidence(e *signalPool) Evidence {
	mean := func(s signal) Value { return Value(e.mean(s)) }
	return Evidence{
		mean(signalBusy), mean(signalBandwidth), mean(signalMatrix), mean(signalVector), mean(signalOccupancy),
		mean(signalLDS), mean(signalPath),
	}
}

func (g *gpu) addPhases(r *GPU) {
	t := g.tracker
	r.Time = []KindTime{}
	r.Phases = []Phase{}
	r.Blind = []string{}
	r.ShortestPhaseNs = t.shortestNs
	for kind, ns := range t.timeNs {
		if ns > 0 {
			r.Time = append(r.Time, KindTime{
				Kind(kind), ns, Value(ns) / Value(sum(t.timeNs[:])), evidence(&t.evidence[kind]),
			})
		}
	}
	slices.SortStableFunc(r.Time, func(a, b KindTime) int { return cmp.Compare(b.DurationNs, a.DurationNs) })
	for _, p := range t.settled() {
		r.Phases = append(r.Phases, Phase{p.kind, p.beginNs, p.endNs, Value(p.share()), evidence(&p.evidence)})
	}
	for sig := range signalOccupancy {
		if g.signals[sig].whole == nil {
			r.Blind = append(r.Blind, signalMetrics[sig].whole)
		}
	}
}

// dropPhases withdraws the verdict on a GPU whose windows and rates rest on wrong times, or on nothing.
func (r *GPU) dropPhases() {
	r.Phases = []Phase{}
	r.Time = []KindTime{{Unknown, r.SampledNs, 1, evidence(&signalPool{})}}
}
