package perfetto

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// gpu is the counter tracks of one.
type gpu struct {
	process uint64
	xccs    int
	figures *bins.Evaluator[uint64]
	series  []series // for each of those
	sampled series
	endNs   int64 // of its last bin
}

// series is a counter track, which appears with its first value.
type series struct {
	name, unit string
	scale      float64
	track      uint64
	last       float64
}

func (k *Sink) addGPU(d *capture.Device) error {
	set, err := bins.NewSet(k.header, d.Index, bins.GPU, k.options.Metrics)
	if err != nil {
		return err
	}
	figures := slices.DeleteFunc(bins.Figures(k.header, d.Index, set), func(f bins.Figure) bool {
		return f.Total && !f.User // an amount only repeats its rate
	})
	g := &gpu{xccs: d.XCCs, figures: bins.NewEvaluator[uint64](figures, set)}
	g.sampled = series{name: "sampled", unit: "%", scale: 100}
	g.process = k.group(fmt.Sprintf("GPU %d (%s) %s", d.Index, d.Product, k.header.Host))
	for i := range figures {
		g.series = append(g.series, newSeries(&figures[i]))
	}
	k.gpus[d.Index] = g
	return nil
}

func newSeries(f *bins.Figure) series {
	s := series{name: f.Name, unit: f.Unit, scale: 1}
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
func (k *Sink) addBlock(b *bins.Block) error {
	g := k.gpus[b.GPU]
	g.figures.Eval(b.Rows, b.Counts)
	for row := range b.Rows {
		g.endNs = b.Time[row] + k.shift
		begin := g.endNs - b.Duration[row]
		g.sampled.add(k.Stream, g, begin, b.Coverage(row))
		for i := range g.series {
			g.series[i].add(k.Stream, g, begin, g.figures.Values[i][row])
		}
	}
	return k.err
}

// add writes a point if the value has changed. The format has no way to say that there is no value, so
// where there is none a track keeps its last; the track "sampled" tells.
func (s *series) add(out *Stream, g *gpu, ns int64, v float64) {
	v = float64(float32(v * s.scale)) // seven digits, after which zeros compress
	unused := s.track == 0 && v == 0 && s.unit == "FLOP/s"
	if math.IsNaN(v) || math.IsInf(v, 0) || unused || s.track != 0 && v == s.last {
		return
	}
	if s.track == 0 {
		s.track = out.counterTrack(g.process, s.name, s.unit)
	}
	s.last = v
	out.point(s.track, ns, v)
}

// end says that the GPU is sampled no more, or its tracks would seem to run on.
func (g *gpu) end(out *Stream) {
	if g.sampled.track != 0 {
		g.sampled.add(out, g, g.endNs, 0)
	}
}
