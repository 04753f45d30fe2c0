package credit

import (
	"cmp"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// gpu is the measurement of one GPU.
type gpu struct {
	*ledger.GPU
	// audit may be nil. It knows the GPU by its position in the header.
	audit    *audit.Audit
	position int

	intervalNs float64
	// clock takes the samples' times to the kernels'. misaligned says that no clock does, so nothing is credited.
	clock      fit.Clock
	misaligned bool

	// The plan sets these. ran says that some dispatch took any time, and all did so between firstNs and lastNs.
	ran             bool
	firstNs, lastNs int64
	pieces          spill.List[piece]
	segments        spill.List[fit.Segment]

	kernels []fit.Kernel
	model   *fit.Model
	// labels is how many there are.
	labels int
	// streams is indexed by slot.
	streams []*streamSums
	// cursors is indexed by XCC. The streams share them, because they take turns.
	cursors []cursor
	meters  []*meter
}

// streamSums is what one stream's samples have been divided into.
type streamSums struct {
	layout   *metrics.StreamLayout
	counters *fit.Counters
	// rates is nil unless they were solved for. handsOut says that they are used in place of dividing by time.
	rates    *fit.Rates
	handsOut bool
	// byLabel is nil until the first sample. A label that has had none has nil in it. The others have the stream's
	// sums, and then the part of the sampled time that was fitted.
	byLabel [][]float64
}

// start prepares for samples, once the plan has been made.
func (g *gpu) start(kernels []fit.Kernel, labels int) {
	if !g.ran {
		return
	}
	g.kernels, g.model, g.labels = kernels, fit.NewModel(kernels, fit.MaxUnits), labels
	for slot := range g.Streams {
		counters := fit.NewCounters(g.Layout, slot, g.Metrics)
		g.streams = append(g.streams, &streamSums{layout: &g.Streams[slot], counters: counters})
	}
	g.cursors = make([]cursor, g.Device.XCCs)
	g.segments.Seal()
}

// stream returns the sums of a slot, ready to be added to.
func (g *gpu) stream(slot int) *streamSums {
	s := g.streams[slot]
	if s.byLabel == nil {
		s.byLabel = make([][]float64, g.labels)
	}
	return s
}

// onKernelClock returns samples with their edges moved by the clock's offset. It may use the memory of moved.
func (g *gpu) onKernelClock(moved, samples *prefix.Sums) *prefix.Sums {
	if g.clock == nil {
		return samples
	}
	*moved = prefix.Sums{Edges: moved.Edges[:0], Values: samples.Values, Width: samples.Width}
	for _, ns := range samples.Edges {
		moved.Edges = append(moved.Edges, ns+g.clock.At(ns))
	}
	return moved
}

// Share is a batch of samples on its way to being credited. The zero value is ready, and its memory is reused.
type Share struct {
	// gpu is nil if there is nothing to credit.
	gpu       *gpu
	slot, xcc int
	// whole is the samples on the kernels' clock, and divided is the same with the edges that the fit adds.
	whole, divided *prefix.Sums

	slice       capture.Batch
	sums, moved prefix.Sums
	divider     fit.Divider
	// segments reads those of segmentsOf.
	segments   *spill.Reader[fit.Segment]
	segmentsOf *gpu
}

// divide sets a share from samples on their own clock. It changes nothing else.
func (g *gpu) divide(share *Share, slot, xcc int, samples *prefix.Sums) {
	samples = g.onKernelClock(&share.moved, samples)
	share.gpu, share.slot, share.xcc, share.whole, share.divided = g, slot, xcc, samples, samples
	if s := g.streams[slot]; s.handsOut {
		if share.segmentsOf != g {
			share.segments, share.segmentsOf = g.segments.Read(), g
		}
		share.segments.Seek(func(s *fit.Segment) bool { return s.EndNs <= samples.BeginNs() })
		share.divided = share.divider.Divide(s.rates, samples, fit.NewCursor(g.model, share.segments.Take))
	}
}

// add takes the next share of an XCC.
func (g *gpu) add(share *Share) {
	slot, xcc, samples := share.slot, share.xcc, share.divided
	s := g.stream(slot)
	if g.audit != nil {
		g.audit.Add(g.position, xcc, &g.Streams[slot], share.whole)
	}
	g.cursors[xcc].pass(&g.pieces, samples, s.credit)
	for _, m := range g.meters {
		m.add(samples, slot, xcc)
	}
}

// addHistory credits coarse samples to the pieces that last at least leastRows of them.
func (g *gpu) addHistory(slot int, samples *prefix.Sums) {
	const leastRows = 8
	s := g.stream(slot)
	samples = g.onKernelClock(&prefix.Sums{}, samples)
	new(cursor).pass(&g.pieces, samples, func(p *piece, part *prefix.Span) {
		if p.endNs-p.beginNs >= leastRows*(samples.Edges[part.First+1]-samples.Edges[part.First]) {
			s.credit(p, part)
		}
	})
}

func (g *gpu) err() error {
	err := cmp.Or(g.pieces.Err(), g.segments.Err())
	for _, m := range g.meters {
		err = cmp.Or(err, m.pieces.Err())
	}
	return err
}

func (g *gpu) close() {
	g.pieces.Close()
	g.segments.Close()
	for _, m := range g.meters {
		m.pieces.Close()
	}
}

// of returns the sums of a label, to be added to.
func (s *streamSums) of(l label) []float64 {
	if s.byLabel[l] == nil {
		s.byLabel[l] = make([]float64, s.layout.Width()+1)
	}
	return s.byLabel[l]
}

func (s *streamSums) credit(p *piece, part *prefix.Span) {
	fittedNs := 0.0
	if s.fitted(p.kernel) {
		fittedNs = float64(part.ToNs - part.FromNs)
	}
	add := func(l label) {
		sums := s.of(l)
		part.AddTo(sums[:len(sums)-1])
		sums[len(sums)-1] += fittedNs
	}
	if add(p.label); p.also != noLabel {
		add(p.also)
	}
}
