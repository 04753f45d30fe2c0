package replay

import (
	"cmp"
	"context"
	"io"

	"github.com/rocspm/rocspm/internal/capture"
)

// excerpt is a Source of the records that a window's table of samples needs. A stream must begin with the totals of the
// whole capture. Collecting an excerpt while finding those saves a second pass over the file.
type excerpt struct {
	capture.Source
	records []capture.Record
	// damage is what ended the records early, or nil.
	damage error
}

// newExcerpt reads a full capture that defers its samples, and also returns its summary. src must stay open, since the
// samples' data is left in it.
func newExcerpt(ctx context.Context, src capture.Source, window capture.Window) (*excerpt, *capture.Summary, error) {
	e, h := &excerpt{Source: src}, src.Header()
	bounds := window.Bounds(h)
	// The first and the last samples outside the window tell the user of an empty table where to look instead.
	var first, last capture.Samples
	whole, err := capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		switch r := record.(type) {
		case *capture.Samples:
			kept := &last
			if line := h.Timeline(r); bounds.Touches(line.Ns(r.StartTicks), line.Ns(r.LastTicks())) {
				kept = new(capture.Samples)
				e.records = append(e.records, kept)
			} else if first.Count == 0 {
				kept = &first
			}
			kept.Set(r)
		case *capture.Clock, *capture.Span, *capture.Note, *capture.Reading, *capture.End:
			e.records = append(e.records, record) // A Reader reuses none of these.
		}
		return nil
	}), src, nil)
	for _, outside := range []*capture.Samples{&first, &last} {
		if outside.Count > 0 {
			e.records = append(e.records, outside)
		}
	}
	e.damage = err
	return e, whole, capture.UnlessDamage(err)
}

func (e *excerpt) Next() (capture.Record, error) {
	if len(e.records) == 0 {
		return nil, cmp.Or(e.damage, io.EOF)
	}
	record := e.records[0]
	e.records = e.records[1:]
	return record, nil
}
