package write

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/readings"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// flushesInRecord is after how many calls of Flush a live recording's bins are written. Each record has its overhead.
const flushesInRecord = 5

// reducer is the sink of a reduced capture. In a conversion it decodes the samples, and works out the results of
// the kernels at the end. In a live recording it is given both: decoded samples through Files.AddPiece, and
// results as records.
type reducer struct {
	file *File
	// header is the reduced capture's own.
	header   *capture.Header
	out      *capture.Writer
	decoder  *capture.Decoder
	sums     *bins.Reducer
	readings *readings.Joiner
	// behind lies between out and the file of a live recording, so that a disk that stalls holds up no viewer.
	behind *writeBehind

	// perSample is the most bytes that a sample adds.
	perSample float64
	// resultsSize is the size of the largest results so far.
	resultsSize int64
	flushes     int
	// limit is the last that Room was given, or 0. stepsEnded says that steps did not fit in it.
	limit      int64
	stepsEnded bool
	// end is held back, because it must come last.
	end *capture.End
}

func newReducer(f *File) (_ *reducer, err error) {
	o := &f.options
	r := &reducer{file: f, header: bins.ReducedHeader(f.header, o.Resolution), decoder: capture.NewDecoder(f.header)}
	r.perSample = mostPerSample(r.header)
	var to io.Writer = f.out
	if o.Decoded {
		r.behind = newWriteBehind(f.out)
		to = r.behind
	}
	if r.out, err = capture.NewWriter(to, r.header, capture.WriterOptions{Workers: 1}); err != nil {
		return nil, err
	}
	r.readings = readings.NewJoiner(o.Resolution, r.out.Write)
	r.sums = bins.NewReducer(f.header, o.Resolution, func(b *capture.Bins) error {
		if b.Samples > 0 {
			f.out.Confirm()
		}
		return r.out.Write(b)
	})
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
		if r.file.options.Decoded {
			return nil
		}
		return r.decoder.Decode(record, r.sums.Batch)
	case *capture.Bins:
		return r.sums.Record(record)
	case *capture.Reading:
		return r.readings.Add(record)
	case *capture.Trace:
		return nil
	case *capture.Results:
		if steps.IsStored(record) {
			return r.writeSteps(record)
		}
		r.resultsSize = max(r.resultsSize, int64(len(record.Data)))
	case *capture.Span: // the bins tell what was sampled, and turns make many spans
		lost := slices.ContainsFunc(record.Missing, func(n int64) bool { return n > 0 })
		if err := r.sums.Record(record); err != nil || !lost {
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

// Flush is for a live recording, about ten times a second.
func (r *reducer) Flush() error {
	if r.flushes++; r.flushes%flushesInRecord != 0 {
		return nil
	}
	return r.sums.Flush()
}

// Room returns how many more samples keep the finished file of a live recording within limit bytes.
// It allows generously for the results that are still being worked out.
func (r *reducer) Room(limit int64) int64 {
	r.limit = limit
	free := limit - r.behind.size - r.sums.Waiting() - 64<<10 - 4*r.resultsSize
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

// writeResults works out the kernels, ranges and steps of a whole recording.
func (r *reducer) writeResults(ctx context.Context, request credit.Request) error {
	finder := steps.NewFinder(nil)
	defer finder.Close()
	finder.Serve(&request)
	err := credit.Reduce(ctx, r.header, request, func(results *capture.Results) error { return r.out.Write(results) })
	if err = cmp.Or(err, finder.Log().Store()); err != nil {
		return err
	}
	records, err := finder.Log().Records()
	for i := 0; err == nil && i < len(records); i++ {
		err = r.out.Write(records[i])
	}
	return err
}

// writeSteps leaves out the steps from the first record on that would take a live recording past its limit. They
// come many seconds at a time, so Room cannot allow for them in advance.
func (r *reducer) writeSteps(record *capture.Results) error {
	switch {
	case r.stepsEnded:
		return nil
	case r.limit != 0 && r.behind.size+r.sums.Waiting()+int64(len(record.Data)) > r.limit:
		r.stepsEnded = true
		return r.out.Write(&capture.Note{
			GPU: -1, Code: capture.NoteEventsDropped,
			Text: "the last steps are left out, to stay within the limit on size",
		})
	}
	return r.out.Write(record)
}

func (r *reducer) Close() error { return r.CloseContext(context.Background()) }

// CloseContext is Close with a context that can cut short the work on kernels.
func (r *reducer) CloseContext(ctx context.Context) error {
	err := cmp.Or(r.readings.Close(), r.sums.Close())
	if o := &r.file.options; err == nil && o.Events.Reopen != nil && !o.Decoded && !r.file.header.Reduced() {
		err = r.writeResults(ctx, o.Events)
	}
	if err == nil && r.end != nil {
		err = r.out.Write(r.end)
	}
	closeErr := r.out.Close()
	if r.behind != nil {
		closeErr = cmp.Or(r.behind.Close(), closeErr)
	}
	return cmp.Or(err, closeErr)
}
