package credit

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// Offset is how far the clock of one GPU's kernels is ahead of the clock of its samples.
type Offset struct {
	// Device is the position of the GPU in the header.
	Device int
	Ns     int64
}

// Align finds the offset of each GPU that has frequent short kernels, applies it, and notes it in the ledger.
// It reads only the first few samples of each.
func (m *Measurement) Align(ctx context.Context, samples Samples) error {
	offsets, err := m.FindOffsets(ctx, samples, func(int) bool { return true })
	for _, o := range offsets {
		m.SetOffset(o)
		m.NoteOffset(o)
	}
	return err
}

// errEnough ends a pass over the samples early.
var errEnough = errors.New("enough samples")

// FindOffsets returns the offsets that the samples are enough to find. It asks due about each GPU that has
// frequent short kernels, and leaves out those for which the answer is no.
func (m *Measurement) FindOffsets(ctx context.Context, samples Samples, due func(device int) bool) ([]Offset, error) {
	alignments, unfilled := make([]*fit.Alignment, len(m.gpus)), 0
	for at, g := range m.gpus {
		if a := fit.NewAlignment(g.kernels, g.intervalNs); a != nil && due(at) {
			alignments[at] = a
			unfilled++
		}
	}
	if unfilled == 0 {
		return nil, nil
	}
	wanted := func(stream, xcc int, endNs int64) bool {
		s := &m.layout.Streams[stream]
		return alignments[s.Device] != nil && alignments[s.Device].Wants(s.StreamLayout, xcc, endNs)
	}
	err := samples(ctx, wanted, func(stream, _ int, sums *prefix.Sums) error {
		s := &m.layout.Streams[stream]
		if a := alignments[s.Device]; !a.Full() {
			if a.Add(s.StreamLayout, sums); a.Full() {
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
		if ns, known := a.Offset(&m.gpus[at].segments, m.table.Options.Imported.Kernels); known {
			offsets = append(offsets, Offset{at, ns})
		}
	}
	return offsets, nil
}

// SetOffset applies an offset to all the samples that are added afterwards.
func (m *Measurement) SetOffset(o Offset) { m.gpus[o.Device].offsetNs = o.Ns }

// NoteOffset tells the user of an offset, in the ledger's notes. It reports whether the offset was large
// enough for that.
func (m *Measurement) NoteOffset(o Offset) bool {
	const leastNs = 1000
	size, way := -o.Ns, "later"
	if o.Ns > 0 {
		size, way = o.Ns, "earlier"
	}
	if size >= leastNs {
		m.notes = append(m.notes, fmt.Sprintf(
			"The kernels' times on GPU %d fit the samples best %s %s, and were credited so.",
			m.gpus[o.Device].Device.Index, text.Duration(size), way))
	}
	return size >= leastNs
}
