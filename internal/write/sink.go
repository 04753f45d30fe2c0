package write

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Sink is an output that is being written. It must be closed or aborted.
//
// Stored samples may be read as late as Close, so their Source must stay open until then.
type Sink interface {
	capture.Sink
	// Abort gives up an output before the first Write: a new file is removed, and one that Force
	// would have replaced stays as it was. After a Write it is Close.
	Abort()
	// Size returns the bytes written so far. Any goroutine may call it.
	// A table is written a group of rows at a time, so its size lags behind the records.
	Size() int64
}

// Create makes an output in the format that the extension of path names. It refuses at once what
// cannot be written, but changes no existing file before the first Write or Close. Until then,
// the header's times and texts may still change; its devices and streams may not.
func Create(path string, h *capture.Header, o Options) (Sink, error) {
	create, err := choose(cmp.Or(o.Extension, path))
	if err != nil {
		return nil, err
	}
	if err := h.Validate(); err != nil {
		return nil, fmt.Errorf("cannot describe the recording: %w", err)
	}
	out, err := outfile.Create(path, o.File())
	if err != nil {
		return nil, err
	}
	b, err := create(out, h, o)
	if err != nil {
		out.Abort()
		return nil, err
	}
	return &sink{File: out, body: b, header: h, summary: capture.NewSummary(h)}, nil
}

type sink struct {
	*outfile.File
	body         body
	header       *capture.Header
	summary      *capture.Summary
	used, closed bool
	err          error
}

func (s *sink) Write(records ...capture.Record) error {
	if s.closed {
		return errors.New("the output is closed")
	}
	s.used = true
	for i := 0; s.err == nil && i < len(records); i++ {
		if err := s.header.Check(records[i]); err != nil {
			s.err = fmt.Errorf("cannot record %w", err)
		}
	}
	if s.err == nil {
		s.summary.Add(records...)
		s.err = s.body.Write(records...)
	}
	return s.err
}

// Close reports the failure of an earlier Write again, with what became of the file.
func (s *sink) Close() error {
	if !s.closed {
		s.closed = true
		metadata := s.summary.Metadata()
		if s.err != nil {
			metadata = columnar.MarkTruncated(metadata)
		}
		s.err = cmp.Or(s.body.Close(metadata), s.err, s.File.Close())
	}
	return s.err
}

func (s *sink) Abort() {
	if !s.used && !s.closed {
		s.File.Abort()
	}
	_ = s.Close() // the caller has given up, for a cause of its own
}

// captureBody writes a capture file, which has no use for metadata.
type captureBody struct{ *capture.Writer }

func newCapture(out *outfile.File, h *capture.Header, o Options) (body, error) {
	w, err := capture.NewWriter(out, h, capture.WriterOptions{Raw: o.Raw, Workers: o.Workers})
	return captureBody{w}, err
}

func (b captureBody) Close([]byte) error { return b.Writer.Close() }
