package credit

import (
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/pass"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// Samples makes one pass over the samples of a recording, in time order for each XCC. It asks wanted about
// each batch, given the time at which the batch ends, before it does the work of decoding it. It passes those
// that are wanted to yield, which must not keep them. It stops at an error from yield, and returns it.
type Samples func(
	ctx context.Context,
	wanted func(stream, xcc int, endNs int64) bool,
	yield func(stream, xcc int, samples *prefix.Sums) error,
) error

// recording returns what a request reads of the recording with a header.
func (r *Request) recording(h *capture.Header) pass.Recording {
	return pass.Recording{Header: h, Bounds: r.Window.Bounds(h), Open: func() (capture.Source, error) {
		src, err := r.Reopen()
		if err == nil {
			r.route.Follow(src)
		}
		return src, err
	}}
}

// readSamples returns the samples of a recording, for the passes that want few of them. Like pass.Run, it passes
// over damaged samples and stops at other damage, but it leaves that for the caller's own pass to report.
func readSamples(layout *ledger.Layout, r pass.Recording) Samples {
	h, bounds := r.Header, r.Bounds
	return func(
		ctx context.Context, wanted func(int, int, int64) bool, yield func(int, int, *prefix.Sums) error,
	) error {
		src, err := r.Open()
		if err != nil {
			return err
		}
		defer src.Close()
		capture.SkipEvents(src)
		var slice capture.Batch
		var sums prefix.Sums
		decode := capture.Batches(h, func(b *capture.Batch) error {
			if !load(&sums, layout, bounds, b, nil, &slice) {
				return nil
			}
			return yield(b.Stream, b.XCC, &sums)
		})
		_, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
			s, ok := record.(*capture.Samples)
			if !ok {
				return nil
			}
			line := h.Timeline(s)
			begin, end := line.Ns(s.StartTicks), line.Ns(s.LastTicks())
			if !bounds.Touches(begin, end) || !wanted(s.Stream, s.XCC, end) {
				return nil
			}
			return capture.UnlessDamage(decode(s))
		}), src, nil)
		return capture.UnlessDamage(err)
	}
}

// load sets sums from the rows of a batch that lie in a window, and reports whether there is anything to
// credit. piece may be nil, and slice is scratch space.
func load(
	sums *prefix.Sums, layout *ledger.Layout, window capture.Bounds,
	b *capture.Batch, piece *bins.Piece, slice *capture.Batch,
) bool {
	from, to := window.Rows(b)
	if from == to {
		return false
	}
	if to-from < b.Rows {
		b, piece = b.Slice(slice, from, to), nil
	}
	if !prefix.Usable(b) {
		return false
	}
	stream := layout.Streams[b.Stream].StreamLayout
	sums.Load(b, piece, stream)
	return sums.Counting(stream)
}
