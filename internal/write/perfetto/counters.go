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
	metrics *bins.Metrics
	series  []series
	sampled series
	endNs   int64 // of its last bin
}

// series is a counter track, which appears with its first value.
type series struct {
	name, unit string
	scale      float64
	metric     int      // position in the GPU's list, for a series without counters
	counters   []source // a counter's rate is over all the streams that have it
	track      uint64
	last       float64
}

// source is where a counter is in a block.
type source struct{ stream, counter int }

func (k *Sink) addGPU(d *capture.Device) error {
	metrics, err := bins.NewMetrics(k.header, d.Index, bins.GPU, k.options.Metrics)
	if err != nil {
		return err
	}
	g := &gpu{xccs: d.XCCs, metrics: metrics, sampled: series{name: "sampled", unit: "%", scale: 100}}
	g.process = k.group(fmt.Sprintf("GPU %d (%s) %s", d.Index, d.Product, k.header.Host))
	for i, m := range metrics.List {
		s := series{name: m.Name, unit: m.Unit, scale: 1, metric: i}
		if m.Approximate != "" {
			s.name += " ~"
		}
		if m.Ratio {
			s.unit, s.scale = "%", 100
		}
		if !m.Total || m.User { // an amount only repeats its rate
			g.series = append(g.series, s)
		}
	}
	slot := 0
	for i := range k.header.Streams {
		if stream := &k.header.Streams[i]; stream.GPU == d.Index {
			g.addCounters(stream, slot)
			slot++
		}
	}
	k.gpus[d.Index] = g
	return nil
}

func (g *gpu) addCounters(stream *capture.Stream, slot int) {
	for i, c := range capture.Counters(stream) {
		name := c.Name
		if stream.Columns[c.From].Partial {
			name += " (some instances)"
		}
		if stream.Columns[c.From].Wraps {
			name += " (low 16 bits)"
		}
		at := slices.IndexFunc(g.series, func(s series) bool { return s.name == name && s.counters != nil })
		if at < 0 {
			at = len(g.series)
			g.series = append(g.series, series{name: name, unit: "/s", scale: 1})
		}
		g.series[at].counters = append(g.series[at].counters, source{slot, i})
	}
}

// addBlock gives each bin a point at its beginning, since a track holds a value until the next.
func (k *Sink) addBlock(b *bins.Block) error {
	g := k.gpus[b.GPU]
	columns := g.metrics.Eval(b)
	for row := range b.Rows {
		g.endNs = b.Time[row] + k.shift
		begin := g.endNs - b.Duration[row]
		g.sampled.add(k.Stream, g, begin, b.Coverage(row))
		for i := range g.series {
			if s := &g.series[i]; s.counters != nil {
				s.add(k.Stream, g, begin, s.rate(b, row))
			} else {
				s.add(k.Stream, g, begin, columns[s.metric][row])
			}
		}
	}
	return k.err
}

func (s *series) rate(b *bins.Block, row int) float64 {
	var sum, seconds float64
	for _, at := range s.counters {
		sum += float64(b.Streams[at.stream].Sums[at.counter][row])
		seconds += b.Streams[at.stream].Seconds[row]
	}
	return sum / seconds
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
