package analysis

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/grid"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

// sensors gathers the metrics that come from the readings of one GPU. They do not depend on its counters, and so
// stand even if those were not counting.
type sensors struct {
	log     *readings.Log
	figures []trackedFigure
}

func newSensors(h *capture.Header, d *capture.Device, o *Options) *sensors {
	s := &sensors{log: readings.NewLog(o.Bounds(h), len(h.Devices))}
	for _, f := range bins.SensedFigures(h, d.Index) {
		s.figures = append(s.figures, trackedFigure{Figure: f, histogram: &histogram{}})
	}
	return s
}

func (s *sensors) add(r *capture.Reading) {
	ns := s.log.Add(r)
	if ns == 0 {
		return
	}
	for _, f := range s.figures {
		if v := r.Values[f.Sensed.Sensor]; !f.Total && !math.IsNaN(v) {
			f.histogram.addTimes(v, uint64(ns))
		}
	}
}

// Readings returns those of a GPU so far.
func (a *Analyser) Readings(gpu int) *readings.Log { return a.gpus[gpu].sensors.log }

// Readings returns those of the time that was analysed.
func (g *GPU) Readings() *readings.Log { return g.source.sensors.log }

// describe adds the metrics of the sensors to a GPU's result, and its throttling.
func (s *sensors) describe(g *GPU) {
	total := s.log.Total()
	for _, f := range s.figures {
		sum := total[f.Sensed.Sensor]
		least, most := sum.Extremes()
		if f.Total {
			least, most = math.NaN(), math.NaN()
		}
		stat := f.statistic(total.Value(f.Sensed), least, most)
		stat.Coverage = Value(min(sum.Seconds*1e9/float64(g.AnalysedNs), 1))
		g.Statistics, g.Metrics[f.Name] = append(g.Statistics, stat), stat.Mean
	}
	power, heat := total[capture.PowerThrottled], total[capture.ThermalThrottled]
	if power.Seconds > 0 || heat.Seconds > 0 {
		work := shareAtWork(g)
		g.Throttling = &ledger.Throttling{
			Power: ofWork(power, work), Heat: ofWork(heat, work), WorkNs: work * max(power.Seconds, heat.Seconds) * 1e9,
		}
	}
}

// shareAtWork returns the share of a GPU's time in which its board had work, or 1 if that is unknown. A partition
// does not see the work of the others.
func shareAtWork(g *GPU) float64 {
	work := 1.0
	for _, t := range g.Time {
		if t.Kind == Idle {
			work -= float64(t.Share)
		}
	}
	if busy := float64(g.Metrics["gpu_busy"]); busy > 0 {
		work = min(work, busy)
	}
	if !(work > 0) || g.NotCounting || g.Device.Board.Partitions > 1 {
		return 1
	}
	return work
}

// ofWork returns the share of the time at work that was throttled. Only work is held back, so idle time is left out,
// unless the GPU was clearly throttled in that too.
func ofWork(throttled readings.Sum, work float64) float64 {
	switch share := throttled.Mean(); {
	case throttled.Seconds == 0:
		return 0
	case share > 1.1*work:
		return share
	default:
		return min(share/work, 1)
	}
}

// lines returns the series over an axis that counts from startNs.
func (s *sensors) lines(axis grid.Axis, startNs int64) (lines []Line) {
	steps := s.log.Steps(startNs+axis.BeginNs, axis.StepNs, axis.Points)
	for _, f := range s.figures {
		if !f.Total {
			line := Line{Description: f.describe()}
			line.Mean, line.Min, line.Max = readings.Line(steps, f.Sensed.Sensor)
			lines = append(lines, line)
		}
	}
	return lines
}

// addEstimates judges each metric by its scatter among at most so many blocks of time, none shorter than a reading.
func (s *sensors) addEstimates(all map[FigureKey]Estimate, most int) {
	span, count := s.log.Span()
	if count == 0 {
		return
	}
	count = min(count, most)
	stepNs := bins.CeilDiv(span.ToNs-span.FromNs, int64(count))
	blocks, values := s.log.Steps(span.FromNs, stepNs, count), make(series, count)
	for _, f := range s.figures {
		for i := range blocks {
			sum := blocks[i][f.Sensed.Sensor]
			values[i] = weightedMean{sum.Mean() * f.Sensed.Share, sum.Seconds}
		}
		all[FigureKey{Metric: f.Name}] = values.estimate(float64(stepNs) / 1e9)
	}
}

// shrink frees what a finished analysis has no more use for.
func (s *sensors) shrink() {
	for i := range s.figures {
		s.figures[i].histogram = nil
	}
}

// poolSensed adds the sensors' metrics of some GPUs together.
func poolSensed(values map[string]Value, gpus []*GPU) {
	var pool readings.Pool
	for _, g := range gpus {
		for _, f := range g.source.sensors.figures {
			pool.Add(f.Sensed, g.Readings().Total())
		}
	}
	for name, v := range pool.Values() {
		if _, defined := values[name]; !defined { // by the user, in another capture
			values[name] = Value(v)
		}
	}
}
