package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// pendingWindows are the windows that wait to be judged. The last may still grow.
type pendingWindows struct {
	spans []windowSpan
	// sums has a row for each of spans, one after another.
	sums []float64
}

type windowSpan struct {
	beginNs, endNs int64
	// doubtful is set if a sample in the window has capture.FlagDoubtful.
	doubtful bool
}

// signalSource is the series that give a signal: the one meant for it, or else the greatest of
// some that each see a part.
type signalSource struct {
	whole *trackedFigure
	parts []*trackedFigure
}

func (g *gpuAnalyser) findSignals() {
	for _, s := range g.figures {
		for sig, names := range verdict.Sources {
			begins := func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }
			switch source := &g.signals[sig]; {
			case s.Peak <= 0:
				// A metric with no peak, such as one that the user has redefined, gives no signal.
			case s.Name == names.Whole:
				source.whole = s
			case slices.ContainsFunc(names.Parts, begins):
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

func (g *gpuAnalyser) addWindows(b *bins.Block, r rowRange) {
	w, origin := &g.windows, g.origin()
	for from := r.from; from < r.to; {
		ns := b.Time[from] - b.Duration[from] - origin
		begin := bins.FloorDiv(ns, WindowNs) * WindowNs
		if n := len(w.spans); n == 0 || w.spans[n-1].beginNs < begin {
			w.spans = append(w.spans, windowSpan{beginNs: ns})
			w.sums = append(w.sums, make([]float64, g.layout.Width)...)
		}
		to := from + min(r.to-from, int(bins.CeilDiv(begin+WindowNs-ns, g.binNs)))
		span := &w.spans[len(w.spans)-1]
		span.endNs = b.Time[to-1] - origin
		b.AddTo(w.sums[len(w.sums)-g.layout.Width:], g.layout, from, to)
		if slices.ContainsFunc(b.Flags[from:to], func(f uint8) bool { return f&capture.FlagDoubtful != 0 }) {
			span.doubtful = true
		}
		from = to
	}
}

// judgeWindows passes on the windows that can grow no more, once enough have gathered.
func (g *gpuAnalyser) judgeWindows(final bool) {
	w := &g.windows
	ready := len(w.spans)
	if !final {
		ready--
	}
	if ready < 64 && !final || ready == 0 {
		return
	}
	rows := make([][]float64, ready)
	for i := range rows {
		rows[i] = w.sums[i*g.layout.Width:]
	}
	g.evalRows(rows...)
	origin := g.origin()
	for row, span := range w.spans[:ready] {
		judged := g.window(row, rows[row], span.doubtful)
		judged.beginNs, judged.endNs = g.clip(origin+span.beginNs), g.clip(origin+span.endNs)
		kind := g.tracker.add(&judged)
		for ns := span.beginNs; ns < span.endNs; {
			cell, end := g.cells.At(0, ns)
			cell[g.shape.kinds+int(kind)] += float64(min(end, span.endNs) - ns)
			ns = end
		}
	}
	w.spans = slices.Delete(w.spans, 0, ready)
	w.sums = slices.Delete(w.sums, 0, ready*g.layout.Width)
}

// window describes one of the rows last evaluated, given its position among them and its sums.
func (g *gpuAnalyser) window(row int, sums []float64, doubtful bool) window {
	w := window{sampledNs: int64(math.Round(g.layout.Seconds(sums) * 1e9)), whole: !g.wraps}
	for sig := range verdict.SignalCount {
		v, whole := g.signals[sig].value(row)
		if doubtful && sig != verdict.SignalBandwidth { // The others rest on 32-bit counters.
			v, whole = math.NaN(), false
		}
		w.signals[sig] = v
		if sig == verdict.SignalBandwidth || sig == verdict.SignalMatrix || sig == verdict.SignalVector {
			w.whole = w.whole && whole
		}
	}
	watched, work := false, 0.0
	for _, s := range g.streams {
		own := s.Of(sums)
		w.cycles += s.Cycles(own)
		for _, c := range s.work {
			watched = watched || own[metrics.SumNs] > 0
			work += own[metrics.SumCounters+c]
		}
	}
	w.silent = watched && work == 0
	return w
}
