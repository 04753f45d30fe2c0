package table

import (
	"context"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Records passes the rows of a table of samples or of bins to visit, on the caller's goroutine.
// Of the options, only Detail and Every may be set. whole is the summary of src.
func (t *Table) Records(src capture.Source, whole *capture.Summary, visit func(arrow.Record) error) error {
	schema, framer := columnar.ArrowSchema(t.wide, t.metadata(whole).JSON()), t.NewFramer()
	var refusal error
	lend := func(frame *columnar.Frame) error {
		if refusal == nil {
			columns := columnar.NewArrowColumns(t.wide, schema)
			columns.Append(frame)
			record := columns.Record()
			defer record.Release()
			refusal = visit(record)
		}
		return refusal
	}
	if !t.options.binned() {
		sink := capture.Batches(t.header, func(b *capture.Batch) error { return lend(framer.Samples(b)) })
		_, err := capture.Copy(context.Background(), sink, src, nil)
		return err
	}
	binner := bins.New(t.header, t.binning(), func(b *bins.Block) error { return lend(framer.sums(b, nil)) })
	decode := capture.Batches(t.header, binner.Batch)
	_, err := capture.Copy(context.Background(), capture.Visitor(func(record capture.Record) error {
		if _, ok := record.(*capture.Samples); ok {
			return decode(record)
		}
		return binner.Record(record)
	}), src, nil)
	if closeErr := binner.Close(); err == nil {
		return closeErr
	}
	return err
}
