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
	// readers is keyed by stream and XCC, and streams by stream.
	readers map[[2]int]*spill.Reader[capture.Bounds]
	streams map[int]*streamTotals
	slice   capture.Batch
}

func (c *chosenTime) find(ctx context.Context, t *events.Table) error {
	c.calls, c.streams = map[int]*spill.List[capture.Bounds]{}, map[int]*streamTotals{}
	c.readers = map[[2]int]*spill.Reader[capture.Bounds]{}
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
	key := [2]int{b.Stream, b.XCC}
	if c.readers[key] == nil {
		c.readers[key] = c.calls[all.described.GPU].Read()
	}
	calls, endNs := c.readers[key], b.Time[b.Rows-1]
	for call := calls.Peek(); call != nil && call.FromNs < endNs; call = calls.Peek() {
		if from, to := call.Rows(b); from < to {
			if c.streams[b.Stream] == nil {
				c.streams[b.Stream] = newStreamTotals(h, all.StreamLayout)
			}
			c.streams[b.Stream].addBatch(b.Slice(&c.slice, from, to))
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
		if chosen := c.streams[s.Index]; chosen != nil {
			streams = append(streams, chosen)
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
