package credit

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// Share is what a batch of samples adds to a measurement. It is much smaller than the batch, so that little is left
// to be done in order. The zero value is ready, and its memory is reused.
type Share struct {
	// gpu is nil if there is nothing to credit.
	gpu       *gpu
	slot, xcc int
	// beginNs and endNs are on the kernels' clock.
	beginNs, endNs int64

	// credits has rows like those of streamSums.byLabel, and metered has those for each of the GPU's meters.
	credits additions
	metered []additions
	signals audit.Signals
}

// additions is rows of sums, each of which is to be added to the item that its label names.
type additions struct {
	labels []label
	width  int
	rows   []float64
}

func (a *additions) reset(width int) { *a = additions{a.labels[:0], width, a.rows[:0]} }

func (a *additions) row(at int) []float64 { return a.rows[at*a.width:][:a.width] }

// push adds a row of zeros, and returns its position.
func (a *additions) push(l label) int {
	a.labels, a.rows = append(a.labels, l), append(a.rows, make([]float64, a.width)...)
	return len(a.labels) - 1
}

// workspace is the memory in which a Share is made. It serves one goroutine.
type workspace struct {
	slice       capture.Batch
	sums, moved prefix.Sums
	divider     fit.Divider
	// segments reads those of segmentsOf.
	segments   fit.Seeker
	segmentsOf *gpu
	// rowOf has, for each label that is in the share, the position of its row. The other items mean nothing.
	rowOf []int32
}

// prepare sets a share from samples on their own clock. It changes nothing in the GPU.
func (w *workspace) prepare(share *Share, g *gpu, slot, xcc int, samples *prefix.Sums) {
	samples = g.onKernelClock(&w.moved, samples)
	share.gpu, share.slot, share.xcc, share.beginNs, share.endNs = g, slot, xcc, samples.BeginNs(), samples.EndNs()
	if g.audit != nil {
		share.signals.Load(&g.Streams[slot], samples)
	}
	if s := g.streams[slot]; s.handsOut {
		if w.segmentsOf != g {
			w.segments, w.segmentsOf = g.newSeeker(), g
		}
		samples = w.divider.Divide(s.rates, samples, fit.NewCursor(g.model, w.segments(share.beginNs)))
	}
	g.pieces.visit(samples, w.beginCredits(&share.credits, g, slot))
	share.metered = simd.Resize(share.metered, len(g.meters))
	for i, m := range g.meters {
		m.measure(&share.metered[i], samples)
	}
}

// beginCredits empties some additions, and returns the function that credits a part of a piece in them.
func (w *workspace) beginCredits(to *additions, g *gpu, slot int) func(*piece, *prefix.Span) {
	s := g.streams[slot]
	width := s.layout.Width()
	to.reset(width + 1)
	w.rowOf = simd.Resize(w.rowOf, g.labels)
	return func(p *piece, part *prefix.Span) {
		fittedNs := 0.0
		if s.fitted(p.kernel) {
			fittedNs = float64(part.ToNs - part.FromNs)
		}
		for l, next := p.label, p.also; l != noLabel; l, next = next, noLabel {
			at := int(w.rowOf[l])
			if at >= len(to.labels) || to.labels[at] != l {
				at = to.push(l)
				w.rowOf[l] = int32(at)
			}
			sums := to.row(at)
			part.AddTo(sums[:width])
			sums[width] += fittedNs
		}
	}
}

// add takes the next share of an XCC. It leaves out one whose time has mostly been credited already, which only wrong
// timestamps can cause.
func (g *gpu) add(share *Share) {
	reached := &g.reachedNs[share.xcc]
	if share.beginNs/2+share.endNs/2 < *reached {
		return
	}
	*reached = share.endNs
	if g.audit != nil {
		g.audit.Add(g.position, share.xcc, &share.signals)
	}
	g.stream(share.slot).add(&share.credits)
	for i, m := range g.meters {
		m.add(&share.metered[i], share.slot)
		m.emitUntil(slices.Min(g.reachedNs))
	}
}

func (s *streamSums) add(credits *additions) {
	for at, l := range credits.labels {
		simd.AddScaled(s.of(l), credits.row(at), 1)
	}
}

// addHistory credits coarse samples to the pieces that last at least leastRows of them.
func (w *workspace) addHistory(g *gpu, slot int, samples *prefix.Sums) {
	const leastRows = 8
	var credits additions
	credit := w.beginCredits(&credits, g, slot)
	samples = g.onKernelClock(&w.moved, samples)
	g.pieces.visit(samples, func(p *piece, part *prefix.Span) {
		if p.endNs-p.beginNs >= leastRows*(samples.Edges[part.First+1]-samples.Edges[part.First]) {
			credit(p, part)
		}
	})
	g.stream(slot).add(&credits)
}
