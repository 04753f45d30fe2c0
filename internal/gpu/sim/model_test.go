package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func allKernels() (all []*kernel) {
	for _, name := range Workloads {
		for _, s := range newTimeline(Config{Workload: name}).slots {
			if !slices.Contains(all, s.load) {
				all = append(all, s.load)
			}
		}
	}
	return append(all, hollow)
}

// oneSampleOfEach returns what one XCC counts in a sample of each kernel, with each flaw.
func oneSampleOfEach(t *testing.T, p counters.Product, names []string, interval float64) *metrics.Counts[float64] {
	t.Helper()
	s := &sampler{product: p, random: rand.NewPCG(1, 2)}
	var columns []int
	var most []float64
	for column, name := range names {
		c, _ := p.Counter(name)
		b, _ := p.Block(c.Block)
		engines := []int{-1}
		if b.PerSE {
			engines = []int{0, 1, 2, 3, 4, 5, 6, 7}[:p.SEs]
		}
		for _, se := range engines {
			for instance := range b.Instances {
				s.lanes = append(s.lanes, lane{counter: name, block: b.Name, se: se, instance: instance})
				columns, most = append(columns, column), append(most, p.MaxPerCycle(c)*interval)
			}
		}
	}
	counts := &metrics.Counts[float64]{Sums: make([][]float64, len(names))}
	for _, k := range allKernels() {
		for _, f := range []flaws{{}, {imbalance: true}, {imbalance: true, weak: true}} {
			s.counts = make([]float64, len(s.lanes))
			s.add(poolKey{k, f}, interval)
			sums := make([]float64, len(names))
			for i, count := range s.counts {
				if count < 0 || count > most[i] {
					t.Fatalf("%s: %.30s counts %v on %+v, of %v at most", p.Name, k.name, count, s.lanes[i], most[i])
				}
				sums[columns[i]] += math.Round(count)
			}
			for i, sum := range sums {
				counts.Sums[i] = append(counts.Sums[i], sum)
			}
			counts.Cycles = append(counts.Cycles, interval)
			counts.Seconds = append(counts.Seconds, interval/(p.ClockHz*k.clock*1.01)) // as fast as it wanders
		}
	}
	return counts
}

func TestEveryMetricStaysWithinItsBounds(t *testing.T) {
	for _, model := range counters.Models() {
		p, _ := counters.Lookup(model)
		if p.Name == p.Target {
			continue
		}
		xcc := capture.Device{
			Target: p.Target, XCCs: 1, SEs: p.SEs, CUs: p.CUs / p.XCCs, ClockHz: p.ClockHz,
			Bandwidth: p.Bandwidth / float64(p.XCCs),
		}
		var all []string
		for _, c := range p.Counters() {
			all = append(all, c.Name)
		}
		for _, preset := range append(metrics.Presets(p.Target), metrics.Preset{Name: "all", Counters: all}) {
			checkBounds(t, p, xcc, preset)
		}
	}
}

func checkBounds(t *testing.T, p counters.Product, xcc capture.Device, preset metrics.Preset) {
	t.Helper()
	h := &capture.Header{Streams: []capture.Stream{{}}}
	for _, name := range preset.Counters {
		h.Streams[0].Columns = append(h.Streams[0].Columns, capture.Column{Counter: name})
	}
	set, err := metrics.NewSet(h, xcc, nil)
	if err != nil {
		t.Fatal(err)
	}
	counts := oneSampleOfEach(t, p, preset.Counters, 8192)
	pool := metrics.NewPool[float64](set)
	pool.Eval(len(counts.Cycles), func(int) *metrics.Counts[float64] { return counts })
	for i, m := range pool.List {
		most := math.Inf(1)
		if m.Peak > 0 {
			most = m.Peak
		} else if m.Ratio {
			most = 1
		}
		outside := func(v float64) bool { return v < 0 || v > most*(1+1e-9) }
		if row := slices.IndexFunc(pool.Values(i), outside); row >= 0 {
			t.Errorf("%s, %s: %s of %.30s is %v, of %v at most",
				p.Name, preset.Name, m.Name, allKernels()[row/3].name, pool.Values(i)[row], most)
		}
	}
}
