package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// flushesInRecord is after how many the bins of a live recording are written. Each record has its overhead.
const flushesInRecord = 5

// reducer is the sink of a reduced capture.
type reducer struct {
	file     *File
	header   *capture.Header // its own
	out      *capture.Writer
	decoder  *capture.Decoder
	keeper   *bins.Keeper
	follower *kernels.Follower // nil if the recording can be read again, or is reduced already

	perSample float64 // see mostPerSample
	flushes   int
	end       *capture.End // which must come last
}

func newReducer(f *File) (*reducer, error) {
	o := &f.options
	r := &reducer{file: f, header: bins.ReducedHeader(f.header, o.Resolution), decoder: capture.NewDecoder(f.header)}
	r.perSample = mostPerSample(r.header)
	var err error
	if r.out, err = capture.NewWriter(f.out, r.header, capture.WriterOptions{Workers: 1}); err != nil {
		return nil, err
	}
	r.keeper = bins.NewKeeper(f.header, o.Resolution, func(b *capture.Bins) error { return r.out.Write(b) })
	if o.Live {
		r.follower = kernels.NewFollower(r.header, r.writeResults)
	}
	return r, r.out.Write(&capture.Note{GPU: -1, Code: capture.NoteReduced, Text: fmt.Sprintf(
		"This capture is reduced to sums over %s. Totals and means are exact, and the figures of kernels and "+
			"ranges come from single samples. Peaks, percentiles and phases are of those bins. "+
			"It has no single sample or dispatch, so no timeline of kernels, and no --range or --fold.",
		text.Duration(int64(o.Resolution)))})
}

// checkResolution refuses to make a reduced capture finer, or to cut its bins.
func checkResolution(h *capture.Header, o *Options) error {
	if h.Reduced() && o.Resolution%h.Resolution != 0 {
		return usage.Errorf("the capture has bins of %v, so --resolution must be a multiple of that", h.Resolution)
	}
	return nil
}

func (r *reducer) writeResults(results *capture.Results) error { return r.out.Write(results) }

func (r *reducer) Write(records ...capture.Record) error {
	for _, record := range records {
		if err := r.write(record); err != nil {
			return err
		}
	}
	return nil
}

func (r *reducer) write(record capture.Record) error {
	switch record := record.(type) {
	case *capture.Samples:
		return r.decoder.Decode(record, r.addBatch)
	case *capture.Bins:
		return r.keeper.Record(record)
	case *capture.Trace:
		if r.follower == nil {
			return nil
		}
		return r.follower.Trace(record)
	case *capture.Span: // the bins tell what was sampled, and turns make many spans
		lost := slices.ContainsFunc(record.Missing, func(n int64) bool { return n > 0 })
		if err := r.keeper.Record(record); err != nil || !lost {
			return err
		}
	case *capture.Note:
		if record.Code == capture.NoteReduced {
			return nil
		}
	case *capture.End:
		r.end = new(*record)
		return nil
	}
	return r.out.Write(record)
}

func (r *reducer) addBatch(b *capture.Batch) error {
	if err := r.keeper.Batch(b); err != nil || r.follower == nil {
		return err
	}
	if borrower := r.file.options.borrower; borrower != nil {
		_ = borrower(b, r.keeper.Piece()) // it cannot fail the file
	}
	return r.follower.Batch(b, r.keeper.Piece())
}

// Flush is for a live recording, about ten times a second.
func (r *reducer) Flush() error {
	r.flushes++
	if err := r.follower.Tick(); err != nil || r.flushes%flushesInRecord != 0 {
		return err
	}
	return r.keeper.Flush()
}

// Room returns how many more samples keep the finished file within limit bytes.
func (r *reducer) Room(limit int64) int64 {
	free := limit - r.file.Size() - r.keeper.Waiting() - r.follower.Waiting()
	return int64(min(float64(free)/r.perSample, 1<<62))
}

// mostPerSample returns the most bytes that a sample adds to a reduced capture.
func mostPerSample(h *capture.Header) (size float64) {
	const slowest, valueSize = 20, 10 // an idle GPU's clock against its peak
	for i := range h.Streams {
		s := &h.Streams[i]
		rows := slowest * h.IntervalNs(s) / float64(h.Resolution)
		size = max(size, rows*float64(valueSize*s.BinColumns()))
	}
	return size
}

func (r *reducer) Close() error { return r.CloseContext(context.Background()) }

// CloseContext is Close with a context that can cut short the work on kernels.
func (r *reducer) CloseContext(ctx context.Context) error {
	err := r.keeper.Close()
	if r.follower != nil {
		closeErr := r.follower.Close()
		err = cmp.Or(err, closeErr)
	} else if err == nil && !r.file.header.Reduced() {
		err = kernels.Reduce(ctx, r.header, r.file.options.Events, r.writeResults)
	}
	if err == nil && r.end != nil {
		err = r.out.Write(r.end)
	}
	closeErr := r.out.Close()
	return cmp.Or(err, closeErr)
}
