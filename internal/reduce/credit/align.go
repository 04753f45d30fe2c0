package credit

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/pass"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// Offset is how far the clock of one GPU's kernels is ahead of the clock of its samples.
type Offset struct {
	// Device is the position of the GPU in the header.
	Device int
	Clock  fit.Clock
	// Misaligned says that the kernels fit the samples at no offset.
	Misaligned bool
}

// alignAndFit finds the offset of each GPU, applies it and notes it in the ledger, and then fits the rates. It does
// that for several GPUs at once, and decodes only a few samples.
func (m *Measurement) alignAndFit(ctx context.Context, r pass.Recording) error {
	samples, found := readSamples(m.layout, r), make([]*Offset, len(m.gpus))
	err := pass.EachGroup(r.Header, func(group pass.Group) error {
		offsets, err := m.findOffsets(ctx, samples, group, nil)
		if err != nil {
			return err
		}
		for _, o := range offsets {
			m.SetOffset(o)
			found[o.Device] = &o
		}
		return m.fit(ctx, samples, group, group.Cores())
	})
	for _, o := range found {
		if o != nil {
			m.NoteOffset(*o)
		}
	}
	return err
}

// errEnough ends a pass over the samples early.
var errEnough = errors.New("enough samples")

// FindOffsets returns the offsets that the samples are enough to find. It asks due about each GPU that has
// kernels to align the clocks by, and leaves out those for which the answer is no.
func (m *Measurement) FindOffsets(ctx context.Context, samples Samples, due func(device int) bool) ([]Offset, error) {
	return m.findOffsets(ctx, samples, pass.Group{}, due)
}

// findOffsets is FindOffsets for a group of GPUs. due may be nil.
func (m *Measurement) findOffsets(
	ctx context.Context, samples Samples, group pass.Group, due func(device int) bool,
) ([]Offset, error) {
	alignments, unfilled := make([]*fit.Alignment, len(m.gpus)), 0
	for at, g := range m.gpus {
		if !g.ran || !group.Has(at) {
			continue
		}
		a := fit.NewAlignment(g.kernels, &g.segments, g.intervalNs, m.table.Options.Imported.Kernels)
		if a != nil && (due == nil || due(at)) {
			alignments[at] = a
			unfilled++
		}
	}
	if unfilled == 0 {
		return nil, nil
	}
	wanted := func(stream, xcc int, endNs int64) bool {
		s := &m.layout.Streams[stream]
		return alignments[s.Device] != nil && alignments[s.Device].Wants(xcc, endNs)
	}
	err := samples(ctx, wanted, func(stream, _ int, sums *prefix.Sums) error {
		s := &m.layout.Streams[stream]
		if a := alignments[s.Device]; !a.Full() {
			if a.Add(m.streamOf(stream).counters, sums); a.Full() {
				unfilled--
			}
		}
		if unfilled == 0 {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	var offsets []Offset
	for at, a := range alignments {
		if a == nil {
			continue
		}
		if clock, finding := a.Find(); finding != fit.Unknown {
			offsets = append(offsets, Offset{at, clock, finding == fit.Misaligned})
		}
	}
	return offsets, nil
}

// SetOffset applies an offset to all the samples that are added afterwards.
func (m *Measurement) SetOffset(o Offset) {
	m.gpus[o.Device].clock, m.gpus[o.Device].misaligned = o.Clock, o.Misaligned
}

// NoteOffset tells the user of an offset, in the ledger's notes. It reports whether the offset was large
// enough for that.
func (m *Measurement) NoteOffset(o Offset) bool {
	const leastNs = 1000
	size, way, drift := -o.Clock.Middle(), "later", ""
	if size < 0 {
		size, way = -size, "earlier"
	}
	if perSecond := o.Clock.Drift() * 1e9; perSecond > 0 {
		drift = fmt.Sprintf(" on average, as their clock gains %s a second", text.Duration(int64(perSecond)))
	} else if perSecond < 0 {
		drift = fmt.Sprintf(" on average, as their clock loses %s a second", text.Duration(int64(-perSecond)))
	} else if size < leastNs {
		return false
	}
	m.notes = append(m.notes, fmt.Sprintf("The kernels' times on GPU %d fit the samples best %s %s%s, "+
		"and were credited so. Tables and timelines show the trace's own times.",
		m.gpus[o.Device].Device.Index, text.Duration(size), way, drift))
	return true
}

// misalignments warns of the GPUs whose kernels fit their samples at no offset.
func (m *Measurement) misalignments() (findings []capture.Note) {
	for _, g := range m.gpus {
		if g.misaligned {
			findings = append(findings, capture.Note{
				GPU: g.Device.Index, Code: capture.NoteMisaligned, Warning: true, Text: fmt.Sprintf(
					"The trace's kernels do not fit the samples at any clock offset up to %s, so they have times and "+
						"counts, but no metrics or verdicts. Check that the trace is of this run, host and GPU, and "+
						"has all the kernels, or record with rocspm's own tracing.", text.Duration(fit.ReachNs)),
			})
		}
	}
	return findings
}
