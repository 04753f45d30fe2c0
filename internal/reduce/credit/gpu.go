package credit

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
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
	pieces          pieceList
	segments        spill.List[fit.Segment]

	kernels []fit.Kernel
	model   *fit.Model
	// labels is how many there are.
	labels int
	// streams is indexed by slot.
	streams []*streamSums
	// reachedNs has the end of each XCC's last share. The streams have that in common, because they take turns.
	reachedNs []int64
	meters    []*meter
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
	g.reachedNs = slices.Repeat([]int64{math.MinInt64}, g.Device.XCCs)
	g.segments.Seal()
	g.pieces.seal()
}

// stream returns the sums of a slot, ready to be added to.
func (g *gpu) stream(slot int) *streamSums {
	s := g.streams[slot]
	if s.byLabel == nil {
		s.byLabel = make([][]float64, g.labels)
	}
	return s
}

// newSeeker returns a new reader of the segments.
func (g *gpu) newSeeker() fit.Seeker {
	reader := g.segments.Read()
	return func(ns int64) fit.Segments {
		reader.Seek(func(s *fit.Segment) bool { return s.EndNs <= ns })
		return reader.Take
	}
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

func (g *gpu) err() error {
	err := cmp.Or(g.pieces.stored.Err(), g.segments.Err())
	for _, m := range g.meters {
		err = cmp.Or(err, m.pieces.stored.Err())
	}
	return err
}

func (g *gpu) close() {
	g.pieces.stored.Close()
	g.segments.Close()
	for _, m := range g.meters {
		m.pieces.stored.Close()
	}
}

// of returns the sums of a label, to be added to.
func (s *streamSums) of(l label) []float64 {
	if s.byLabel[l] == nil {
		s.byLabel[l] = make([]float64, s.layout.Width()+1)
	}
	return s.byLabel[l]
}
