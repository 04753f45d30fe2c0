package live

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// gpuMonitor follows one device.
type gpuMonitor struct {
	device  *capture.Device
	metrics *bins.Metrics
	// pool evaluates the same metrics over sums of bins.
	pool        *metrics.Pool[float64]
	layout      *metrics.Layout
	approximate map[string]string

	check checker
	// kindNs is the time of each kind that could be trusted. judgedNs is the analyser's, as of the last tick.
	kindNs, judgedNs [analysis.Kinds]int64

	seconds float64
	// amounts has one for each of metrics.List.
	amounts  []Amount
	counters map[string]Amount
	kernels  kernelTotals
	// peaks has those of each second, the oldest first.
	peaks []peaks

	open frame
	// recent has the frames of the last Present, the oldest first.
	recent []frame
	// before is the progress at the end of the last frame that has left recent.
	before progress
}

// frame is what arrived between two ticks.
type frame struct {
	endNs int64
	// sums is a row of the GPU's layout.
	sums    []float64
	kernels usages
	soFar   progress
}

// progress is running totals that others keep.
type progress struct {
	kindNs        [analysis.Kinds]int64
	samples, lost int64
}

type peaks struct {
	beginNs int64
	values  map[string]float64
}

func newGPUMonitor(h *capture.Header, d *capture.Device) (*gpuMonitor, error) {
	m, err := bins.NewMetrics(h, d.Index, bins.GPU, h.Metrics)
	if err != nil {
		return nil, err
	}
	g := &gpuMonitor{
		device: d, metrics: m, layout: bins.NewLayout(h, d.Index, bins.GPU),
		pool: metrics.NewPool[float64](m.Set), approximate: map[string]string{},
		amounts: make([]Amount, len(m.List)), counters: map[string]Amount{}, kernels: newKernelTotals(),
		check: newChecker(h, d),
	}
	for _, metric := range m.List {
		if metric.Approximate != "" {
			g.approximate[metric.Name] = metric.Approximate
		}
	}
	return g, nil
}

func (g *gpuMonitor) addBlock(b *bins.Block) {
	if !g.check.addBlock(b) {
		return
	}
	for i, values := range g.metrics.Eval(b) {
		g.addMetric(i, values, b.Duration)
	}
	for slot := range b.Streams {
		s := &b.Streams[slot]
		seconds := sum(s.Seconds)
		g.seconds += seconds
		for i, c := range s.Counters {
			old := g.counters[c.Name]
			g.counters[c.Name] = Amount{old.Sum + sum(s.Sums[i]), old.Seconds + seconds}
		}
	}
	b.AddTo(g.open.sums, g.layout, 0, b.Rows)
}

func (g *gpuMonitor) addMetric(i int, values []float64, binNs []int64) {
	metric, amount, peak := &g.metrics.List[i], &g.amounts[i], math.Inf(-1)
	for row, seconds := range g.metrics.Seconds(i) {
		v := values[row]
		if math.IsNaN(v) {
			continue
		}
		amount.Seconds += seconds
		if metric.Total {
			amount.Sum += max(v, 0)
			continue
		}
		amount.Sum += max(v, 0) * seconds
		// A bin that holds only the edge of a sample is no peak.
		if 2e9*seconds >= float64(binNs[row]) {
			peak = max(peak, v)
		}
	}
	if !math.IsInf(peak, -1) {
		raise(g.peaks[len(g.peaks)-1].values, metric.Name, peak)
	}
}

func raise(peaks map[string]float64, name string, v float64) {
	if old, ok := peaks[name]; !ok || v > old {
		peaks[name] = v
	}
}

func sum[T metrics.Count](values []T) (total float64) {
	for _, v := range values {
		total += float64(v)
	}
	return total
}

// tick closes the open frame, and describes the GPU.
func (g *gpuMonitor) tick(nowNs int64, soFar progress, status DeviceStatus) (GPU, []Finding) {
	spoiled := g.check.tick(nowNs, status)
	for kind, ns := range soFar.kindNs {
		if !spoiled {
			g.kindNs[kind] += ns - g.judgedNs[kind]
		}
	}
	g.judgedNs, soFar.kindNs = soFar.kindNs, g.kindNs
	g.open.endNs, g.open.soFar = nowNs, soFar
	g.kernels.add(g.open.kernels, nowNs)
	g.recent = append(g.recent, g.open)
	g.open = frame{sums: make([]float64, g.layout.Width), kernels: usages{}}
	for g.recent[0].endNs <= nowNs-int64(Present) {
		g.before = g.recent[0].soFar
		g.recent = slices.Delete(g.recent, 0, 1)
	}
	gpu := GPU{
		Index: g.device.Index, Model: g.device.Product, PeakBandwidth: g.device.Bandwidth,
		PowerCap: g.device.Board.PowerCap, Users: append([]capture.Process{}, status.Users...),
		Device: g.device, Approximate: g.approximate,
		Now: g.now(soFar), Totals: g.totals(soFar), Peaks: g.tickPeaks(nowNs),
	}
	g.check.checkFigures(&gpu.Now)
	health, findings := g.check.judge(gpu.Index)
	gpu.Health = health
	switch health {
	case Lent:
		gpu.Absence, gpu.Now = status.Why, NewNow()
	case Untrusted, Failed:
		gpu.withhold(status.CountingOff != "" || g.check.has(flawNotCounting))
	}
	return gpu, findings
}

// withhold takes away the figures that come from the counters. stopped says that those are not counting.
func (now *Now) withhold(stopped bool) {
	now.State, now.LostShare = NotSampled, 0
	if stopped {
		now.State = NotCounting
	}
	clear(now.Shares)
	clear(now.Metrics)
}

func (g *gpuMonitor) tickPeaks(nowNs int64) map[string]float64 {
	if n := len(g.peaks); n == 0 || nowNs-g.peaks[n-1].beginNs >= int64(time.Second) {
		g.peaks = append(g.peaks, peaks{nowNs, map[string]float64{}})
	}
	for len(g.peaks) > 1 && g.peaks[1].beginNs < nowNs-int64(PeakAge) {
		g.peaks = slices.Delete(g.peaks, 0, 1)
	}
	all := map[string]float64{}
	for _, second := range g.peaks {
		for name, v := range second.values {
			raise(all, name, v)
		}
	}
	return all
}

func (g *gpuMonitor) totals(soFar progress) Totals {
	t := Totals{
		Samples: soFar.samples, LostSamples: soFar.lost, Seconds: g.seconds, Kernels: g.kernels.totals(),
		KindSeconds: map[string]float64{}, Metrics: map[string]Amount{}, Counters: maps.Clone(g.counters),
	}
	for kind, ns := range soFar.kindNs {
		t.KindSeconds[analysis.Kind(kind).String()] = float64(ns) / 1e9
	}
	for i, amount := range g.amounts {
		t.Metrics[g.metrics.List[i].Name] = amount
	}
	return t
}

func (g *gpuMonitor) now(soFar progress) Now {
	now := NewNow()
	sums := make([]float64, g.layout.Width)
	kernels := usages{}
	for _, f := range g.recent {
		simd.AddScaled(sums, f.sums, 1)
		for name, usage := range f.kernels {
			kernels.add(name, usage)
		}
	}
	now.Kernels, now.KernelNs = kernels.busiest(shownKernels)
	if lost := soFar.lost - g.before.lost; lost > 0 {
		now.LostShare = float64(lost) / float64(lost+soFar.samples-g.before.samples)
	}
	sheet := metrics.NewSheet(1, g.layout)
	sheet.Add(0, sums)
	sheet.Eval(g.pool)
	for i, metric := range g.pool.List {
		if v := g.pool.Values(i)[0]; !metric.Total && !math.IsNaN(v) {
			now.Metrics[metric.Name] = v
		}
	}
	now.judge(&g.before, &soFar)
	return now
}

// judge sets the shares and the state from the time that each kind has gained.
func (now *Now) judge(before, after *progress) {
	var gained [analysis.Kinds]float64
	for kind := range gained {
		gained[kind] = float64(after.kindNs[kind] - before.kindNs[kind])
	}
	for kind, ns := range gained {
		if ns == 0 {
			continue
		}
		name := analysis.Kind(kind).String()
		now.Shares[name] = ns / sum(gained[:])
		if now.Shares[name] > now.Shares[now.State] {
			now.State = name
		}
	}
}
