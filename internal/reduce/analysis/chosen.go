package analysis

import (
	"cmp"
	"context"
	"math"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// chosenTime totals the samples that were taken while the kernels that the user has chosen ran, so that XCCs and
// channels can be compared in those alone. The zero value takes no samples.
type chosenTime struct {
	// calls has the times of those kernels for each Device.Index, in order.
	calls map[int]*spill.List[capture.Bounds]
	// streams has an item for each of the header's.
	streams []chosenStream
}

type chosenStream struct {
	// readers has one for each XCC, and totals is nil until a sample has been taken.
	readers []*spill.Reader[capture.Bounds]
	totals  *streamTotals
	slice   capture.Batch
}

func (c *chosenTime) find(ctx context.Context, t *events.Table) error {
	c.calls, c.streams = map[int]*spill.List[capture.Bounds]{}, make([]chosenStream, len(t.Header.Streams))
	endNs := make([]int64, len(t.Header.Devices))
	for i, d := range t.Header.Devices {
		c.calls[d.Index], endNs[i] = &spill.List[capture.Bounds]{}, math.MinInt64
	}
	return t.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device != events.NoDevice && !d.Hidden && d.EndNs > endNs[d.Device] {
			time := capture.Bounds{FromNs: max(d.BeginNs, endNs[d.Device]), ToNs: d.EndNs}
			c.calls[t.Header.Devices[d.Device].Index].Append(time)
			endNs[d.Device] = d.EndNs
		}
		return nil
	})
}

// add takes the next batch of an XCC. all is the totals of its stream over the whole time.
func (c *chosenTime) add(h *capture.Header, all *streamTotals, b *capture.Batch) {
	if c.calls == nil {
		return
	}
	s := &c.streams[b.Stream]
	for len(s.readers) <= b.XCC {
		s.readers = append(s.readers, c.calls[all.described.GPU].Read())
	}
	calls, endNs := s.readers[b.XCC], b.Time[b.Rows-1]
	for call := calls.Peek(); call != nil && call.FromNs < endNs; call = calls.Peek() {
		if from, to := call.Rows(b); from < to {
			if s.totals == nil {
				s.totals = newStreamTotals(h, all.StreamLayout)
			}
			s.totals.addBatch(b.Slice(&s.slice, from, to))
		}
		if call.ToNs > endNs {
			return
		}
		calls.Skip()
	}
}

// imbalance returns that of a GPU with some streams, or nil if no sample was taken.
func (c *chosenTime) imbalance(all []*streamTotals) []Imbalance {
	var streams []*streamTotals
	for _, s := range all {
		if c.streams != nil && c.streams[s.Index].totals != nil {
			streams = append(streams, c.streams[s.Index].totals)
		}
	}
	if streams == nil {
		return nil
	}
	return findImbalance(streams)
}

func (c *chosenTime) err() (err error) {
	for _, calls := range c.calls {
		err = cmp.Or(err, calls.Err())
	}
	return err
}
