package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// windows are those that wait to be judged. The last may still grow.
type windows struct {
	spans []interval
	sums  []float64 // a cell for each
}

type interval struct{ beginNs, endNs int64 }

// signalSource is the series that give a signal: the one meant for it, or else the greatest of
// some that each see a part.
type signalSource struct {
	whole *series
	parts []*series
}

var signalMetrics = [signalCount]struct {
	whole string
	parts []string // prefixes
}{
	signalBusy:      {"gpu_busy", nil},
	signalBandwidth: {"memory_bandwidth", []string{"read_bandwidth", "write_bandwidth"}},
	signalMatrix:    {"mfma_util", []string{"matrix_flops_"}},
	signalVector:    {"valu_util", []string{"vector_flops_"}},
	signalOccupancy: {"occupancy", nil},
	signalLDS:       {"lds_util", nil},
	signalPath:      {"vmem_util", nil},
}

func (g *gpu) findSignals() {
	for _, s := range g.series {
		for sig, names := range signalMetrics {
			begins := func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }
			switch source := &g.signals[sig]; {
			case s.Peak <= 0: // as with a metric that the user has redefined
			case s.Name == names.whole:
				source.whole = s
			case slices.ContainsFunc(names.parts, begins):
				source.parts = append(source.parts, s)
			}
		}
	}
}

// value returns the signal in a row of the block last evaluated, and whether that is all of it.
func (s *signalSource) value(row int) (v float64, whole bool) {
	if s.whole != nil && !math.IsNaN(s.whole.values[row]) {
		if s.whole.Ratio {
			return s.whole.values[row], true
		}
		return s.whole.values[row] / s.whole.Peak, true
	}
	v = math.NaN()
	for _, part := range s.parts {
		if share := part.values[row] / part.Peak; share > v || math.IsNaN(v) {
			v = share
		}
	}
	return v, false
}

func (g *gpu) addWindows(b *bins.Block, r run) {
	w, origin := &g.windows, g.origin()
	for from := r.from; from < r.to; {
		ns := b.Time[from] - b.Duration[from] - origin
		begin := bins.FloorDiv(ns, windowNs) * windowNs
		if n := len(w.spans); n == 0 || w.spans[n-1].beginNs < begin {
			w.spans = append(w.spans, interval{beginNs: ns})
			w.sums = append(w.sums, make([]float64, g.sums)...)
		}
		to := from + min(r.to-from, int(bins.CeilDiv(begin+windowNs-ns, g.binNs)))
		cell := w.sums[len(w.sums)-g.sums:]
		w.spans[len(w.spans)-1].endNs = b.Time[to-1] - origin
		g.addSums(cell, b, from, to)
		if slices.ContainsFunc(b.Flags[from:to], func(f uint8) bool { return f&capture.FlagDoubtful != 0 }) {
			cell[sumDoubtful] = 1
		}
		from = to
	}
}

// judgeWindows passes on the windows that can grow no more, once enough have gathered.
func (g *gpu) judgeWindows(final bool) {
	w := &g.windows
	ready := len(w.spans)
	if !final {
		ready--
	}
	if ready < 64 && !final || ready == 0 {
		return
	}
	g.evalCells(w.sums[:ready*g.sums], g.sums)
	origin := g.origin()
	for row, span := range w.spans[:ready] {
		judged := g.window(row, w.sums[row*g.sums:][:g.sums])
		judged.beginNs, judged.endNs = g.clip(origin+span.beginNs), g.clip(origin+span.endNs)
		kind := g.tracker.add(&judged)
		for ns := span.beginNs; ns < span.endNs; {
			cell, end := g.cells.at(ns)
			cell[sumKinds+int(kind)] += float64(min(end, span.endNs) - ns)
			ns = end
		}
	}
	w.spans = slices.Delete(w.spans, 0, ready)
	w.sums = slices.Delete(w.sums, 0, ready*g.sums)
}

func (g *gpu) window(row int, cell []float64) window {
	w := window{sampledNs: int64(math.Round(g.seconds(cell) * 1e9)), whole: !g.wraps}
	for sig := range signalCount {
		v, whole := g.signals[sig].value(row)
		if cell[sumDoubtful] > 0 && sig != signalBandwidth { // the others rest on 32-bit counters
			v, whole = math.NaN(), false
		}
		w.signals[sig] = v
		if sig == signalBandwidth || sig == signalMatrix || sig == signalVector {
			w.whole = w.whole && whole
		}
	}
	watched, work := false, 0.0
	for _, s := range g.streams {
		sums := cell[s.offset:]
		w.cycles += sums[sumCycles]
		for _, c := range s.work {
			watched = watched || sums[sumSeconds] > 0
			work += sums[sumCounters+c]
		}
	}
	w.silent = watched && work == 0
	return w
}
