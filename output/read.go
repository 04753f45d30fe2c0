package output

import (
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/rocspm/rocspm/internal/decode"
	"github.com/rocspm/rocspm/internal/export"
	"github.com/rocspm/rocspm/internal/table/arrowipc"
)

// Read passes the samples of a capture to visit, some rows of one XCC at a time, until they end
// or visit returns an error. A record is released when visit returns, unless it is retained.
// Its schema's metadata key "rocspm" describes the whole recording, and says whether it is complete.
func Read(path string, visit func(arrow.Record) error) error {
	summary, err := export.Summarize(path)
	if summary == nil { // damage further on is reported after the rows before it
		return err
	}
	source, err := export.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	layout := export.NewLayout(source.Header())
	schema, framer := arrowipc.Schema(layout.Fields, summary.Metadata()), layout.NewFramer()
	return decode.Each(source, nil, func(batch *decode.Batch) error {
		columns := arrowipc.NewColumns(layout.Fields, schema)
		columns.Append(framer.Frame(batch))
		record := columns.Record()
		defer record.Release()
		return visit(record)
	})
}
