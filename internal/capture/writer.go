package capture

import (
	"fmt"
	"io"

	"github.com/rocspm/rocspm/internal/base/ordered"
)

// WriterOptions says how a capture is written. The bytes do not depend on Workers.
type WriterOptions struct {
	Raw     bool // keep raw samples as they are, instead of packing them
	Workers int  // 0 for the default
}

// Writer is a Sink that writes a capture file. It holds nothing back: when Write returns, the
// io.Writer has been given every record.
type Writer struct {
	out     io.Writer
	header  *Header
	raw     bool
	begun   bool
	pipe    *ordered.Pipe[*writeJob]
	columns []*Columns // by worker
	trace   traceEncoder
	bins    binsCodec
	small   []byte // records other than samples, which go out ahead of the next samples
}

// writeJob is some small records and then at most one piece of samples.
type writeJob struct {
	head    []byte // the small records, and the envelope and fields of the samples
	samples Samples
	data    []byte // lent by the caller, or in buf
	buf     []byte
}

// NewWriter returns a Writer that must be closed, which does not close out. Nothing is written
// before the first Write or Close, so the header's times and texts may change until then.
func NewWriter(out io.Writer, h *Header, o WriterOptions) (*Writer, error) {
	if err := h.Validate(); err != nil {
		return nil, fmt.Errorf("cannot describe the recording: %w", err)
	}
	w := &Writer{out: out, header: h, raw: o.Raw}
	var jobs []*writeJob
	for range ordered.Workers(o.Workers) {
		w.columns = append(w.columns, NewColumns(h))
		jobs = append(jobs, &writeJob{}, &writeJob{}, &writeJob{}, &writeJob{})
	}
	w.pipe = ordered.New(len(w.columns), jobs, w.encode, w.commit)
	return w, nil
}

// Write appends records. Long runs of raw samples become several records, packed in parallel.
func (w *Writer) Write(records ...Record) error {
	err := w.begin()
	for i := 0; err == nil && i < len(records); i++ {
		err = w.add(records[i])
	}
	if len(w.small) > 0 {
		_, _ = w.submit(&Samples{}, 0) // Flush returns the same error
	}
	if failed := w.pipe.Flush(); failed != nil {
		return failed
	}
	return err
}

// Close ends the workers. It adds no End record: that is the caller's to write.
func (w *Writer) Close() error {
	err := w.Write()
	_ = w.pipe.Close() // Write has reported any error
	return err
}

func (w *Writer) begin() (err error) {
	if !w.begun {
		if w.small, err = appendPreamble(w.small, w.header); err != nil {
			w.small = nil
		}
		w.begun = err == nil
	}
	return err
}

func (w *Writer) add(record Record) error {
	err := w.header.Check(record)
	if err != nil {
		return fmt.Errorf("cannot record %w", err)
	}
	switch r := record.(type) {
	case *Samples:
		for first, n := 0, 0; err == nil && first < r.Count; first += n {
			n, err = w.submit(r, first)
		}
	case *Trace:
		w.small = w.trace.appendTrace(w.small, *r)
	case *Bins:
		start := len(w.small)
		w.small = w.bins.append(beginRecord(w.small), r)
		sealRecord(w.small[start:], kindBins, nil)
	case *Results:
		w.small, err = appendJSON(w.small, kindResults, r, r.Data)
	case *Reading:
		w.small = appendReading(w.small, r)
	case *Users:
		w.small, err = appendJSON(w.small, kindUsers, r, nil)
	case *Clock:
		w.small, err = appendJSON(w.small, kindClock, r, nil)
	case *Span:
		w.small, err = appendJSON(w.small, kindSpan, r, nil)
	case *Note:
		w.small, err = appendJSON(w.small, kindNote, r, nil)
	case *End:
		w.small, err = appendJSON(w.small, kindEnd, r, nil)
	}
	return err
}

// submit queues the small records so far and the piece of s that begins at first, and returns the
// length of that piece.
func (w *Writer) submit(s *Samples, first int) (int, error) {
	job, err := w.pipe.Next()
	if err != nil {
		w.small = nil
		return 0, err
	}
	job.head = append(job.head[:0], w.small...)
	w.small = w.small[:0]
	job.samples.Piece(s, first)
	n := job.samples.Count
	w.pipe.Put()
	return n, nil
}

func (w *Writer) encode(worker int, job *writeJob) (err error) {
	s := &job.samples
	job.data = nil
	if s.Count == 0 {
		return nil
	}
	kind := uint32(kindRawSamples)
	if w.raw && !s.Packed {
		job.data, err = s.Load(&job.buf)
	} else {
		job.buf, err = w.columns[worker].Pack(job.buf[:0], s)
		job.data, kind = job.buf, kindPackedSamples
	}
	start := len(job.head)
	job.head = appendSampleFields(beginRecord(job.head), s)
	sealRecord(job.head[start:], kind, job.data)
	return err
}

func (w *Writer) commit(job *writeJob) error {
	if out, ok := w.out.(interface{ WriteAll(...[]byte) error }); ok {
		return out.WriteAll(job.head, job.data)
	}
	_, err := w.out.Write(job.head)
	if err == nil && len(job.data) > 0 {
		_, err = w.out.Write(job.data)
	}
	return err
}
