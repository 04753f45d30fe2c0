package output

import (
	"context"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Read passes the samples of a capture to visit, some rows of one XCC at a time, until they end
// or visit returns an error. A record is released when visit returns, unless it is retained.
// Its schema's metadata key "rocspm" describes the whole recording, and says whether it is complete.
func Read(path string, visit func(arrow.Record) error) error {
	summary, err := ingest.Summarize(path)
	if summary == nil { // damage further on is reported after the rows before it
		return err
	}
	source, err := ingest.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	lossless, err := table.New(source.Header(), table.Options{})
	if err != nil {
		return err
	}
	schema := columnar.ArrowSchema(lossless.Fields, summary.Describe().JSON())
	framer := lossless.NewFramer()
	sink := capture.Batches(source.Header(), func(batch *capture.Batch) error {
		columns := columnar.NewArrowColumns(lossless.Fields, schema)
		columns.Append(framer.Samples(batch))
		record := columns.Record()
		defer record.Release()
		return visit(record)
	})
	_, err = capture.Copy(context.Background(), sink, source, nil)
	return err
}
