package perfetto

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// gpuTracks is the counter tracks of one GPU.
type gpuTracks struct {
	process uint64
	xccs    int
	figures *bins.Evaluator[uint64]
	// series has a track for each of the figures.
	series  []counterTrack
	sampled counterTrack
	// turns has a track for each stream, if there are several.
	turns []counterTrack
	// sensed has a track for each metric of a sensor, and readNs is where the last reading ended.
	sensed []sensedTrack
	readNs int64
	// neverCounted is set if the report found that the GPU's zeros are no data.
	neverCounted bool
	// endNs is the end of the last bin.
	endNs int64
}

// counterTrack is one track, which appears with its first value.
type counterTrack struct {
	name, unit string
	scale      float64
	// track is 0 until it has appeared.
	track  uint64
	last   float64
	points pointEncoder
}

// sensedTrack is the track of a sensor.
type sensedTrack struct {
	counterTrack
	sensor capture.Sensor
}

func (k *sink) addGPU(d *capture.Device) error {
	set, err := bins.NewSet(k.header, d.Index, bins.GPU, k.options.Metrics)
	if err != nil {
		return err
	}
	figures := slices.DeleteFunc(bins.Figures(k.header, d.Index, set), func(f bins.Figure) bool {
		return f.Total && !f.User // An amount only repeats its rate.
	})
	g := &gpuTracks{xccs: d.XCCs, figures: bins.NewEvaluator[uint64](figures, set)}
	g.sampled = counterTrack{name: "sampled", unit: "%", scale: 100}
	g.process = k.group(fmt.Sprintf("GPU %d (%s) %s", d.Index, d.Product, k.header.Host))
	for i := range figures {
		g.series = append(g.series, newCounterTrack(&figures[i]))
	}
	for _, f := range bins.SensedFigures(k.header, d.Index) {
		if !f.Total {
			g.sensed = append(g.sensed, sensedTrack{newCounterTrack(&f), f.Sensed.Sensor})
		}
	}
	for _, name := range turnTracks(k.header, d.Index) {
		g.turns = append(g.turns, counterTrack{name: name, unit: "%", scale: 100})
	}
	g.neverCounted = slices.ContainsFunc(k.options.Capture.GPUs, func(a *analysis.GPU) bool {
		return a.Index == d.Index && a.NeverCounted()
	})
	k.gpus[d.Index] = g
	return nil
}

func newCounterTrack(f *bins.Figure) counterTrack {
	s := counterTrack{name: f.Name, unit: f.Unit, scale: 1}
	if f.Ratio {
		s.unit, s.scale = "%", 100
	}
	if f.Column == nil && f.Approximate != "" {
		s.name += " ~"
	}
	if f.Column != nil && f.Column.Partial {
		s.name += " (some instances)"
	}
	if f.Column != nil && f.Column.Wraps {
		s.name += " (low 16 bits)"
	}
	return s
}

// addBlock gives each bin a point at its beginning, since a track holds a value until the next.
func (k *sink) addBlock(b *bins.Block) error {
	g := k.gpus[b.GPU]
	if g.neverCounted {
		return nil
	}
	g.figures.Eval(b.Rows, b.Counts)
	for row := range b.Rows {
		g.endNs = b.Time[row] + k.shift
		begin := g.endNs - b.Duration[row]
		g.sampled.add(k.Stream, g, begin, b.Coverage(row))
		for slot := range g.turns {
			g.turns[slot].add(k.Stream, g, begin, b.Streams[slot].Seconds[row]*1e9/float64(b.Duration[row]))
		}
		for i := range g.series {
			g.series[i].add(k.Stream, g, begin, g.figures.Values[i][row])
		}
	}
	return k.err
}

// addReading gives a reading's points the time at which it began, within the window.
func (k *sink) addReading(r *capture.Reading) {
	g, window := k.gpus[r.GPU], k.options.Events.Window.Bounds(k.header)
	begin, end := max(r.BeginNs, window.FromNs)+k.shift, min(r.EndNs, window.ToNs)+k.shift
	if begin >= end {
		return
	}
	if begin > g.readNs {
		g.endSensed(k.Stream)
	}
	for i := range g.sensed {
		g.sensed[i].add(k.Stream, g, begin, r.Values[g.sensed[i].sensor])
	}
	g.readNs = end
}

// endSensed drops the tracks of the sensors to zero where their readings ended.
func (g *gpuTracks) endSensed(out *Stream) {
	for i := range g.sensed {
		g.sensed[i].add(out, g, g.readNs, math.NaN())
	}
}

// add writes a point if the value has changed. NaN stands for no value, which is drawn as zero.
func (s *counterTrack) add(out *Stream, g *gpuTracks, ns int64, v float64) {
	v = float64(float32(v * s.scale)) // This leaves seven digits, and then zeros that compress.
	absent := math.IsNaN(v) || math.IsInf(v, 0)
	if absent {
		v = 0
	}
	// A track does not appear without a value, or for a kind of arithmetic that is not used.
	if s.track == 0 && (absent || v == 0 && s.unit == "FLOP/s") || s.track != 0 && v == s.last {
		return
	}
	if s.track == 0 {
		s.track = out.counterTrack(g.process, s.name, s.unit)
	}
	s.last = v
	out.point(&s.points, s.track, ns, v)
}

// end drops every track to zero after the last sample, or they would seem to run on.
func (g *gpuTracks) end(out *Stream) {
	g.endSensed(out)
	for _, track := range slices.Concat([]counterTrack{g.sampled}, g.turns, g.series) {
		track.add(out, g, g.endNs, math.NaN())
	}
}
