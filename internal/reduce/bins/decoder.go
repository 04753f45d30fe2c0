package bins

import (
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

// Decoder decodes samples and sums their instances, once for all who need them. Its pieces suit any Binner of XCC or
// GPU detail that has the same window. It serves one goroutine.
type Decoder struct {
	header  *capture.Header
	window  capture.Bounds
	samples *capture.Decoder
	// binner only prepares piece. It is given nothing to add.
	binner *Binner
	piece  Piece
}

// NewDecoder prepares for the samples of a valid header.
func NewDecoder(h *capture.Header, window capture.Window) *Decoder {
	return &Decoder{
		header: h, window: window.Bounds(h), samples: capture.NewDecoder(h),
		binner: NewPreparer(h, window),
	}
}

// NewPreparer returns a Binner that only prepares pieces, for any other of XCC or GPU detail with the same window.
func NewPreparer(h *capture.Header, window capture.Window) *Binner {
	return New(h, Options{Every: time.Second, Detail: XCC, Window: window}, nil)
}

// Decode lends each batch of a record to yield, with its piece. It passes over a record that lies outside the window.
func (d *Decoder) Decode(s *capture.Samples, yield func(*capture.Batch, *Piece) error) error {
	if line := d.header.Timeline(s); !d.window.Touches(line.Ns(s.StartTicks), line.Ns(s.LastTicks())) {
		return nil
	}
	return d.samples.Decode(s, func(b *capture.Batch) error {
		d.binner.Prepare(&d.piece, b)
		return yield(b, &d.piece)
	})
}
