package arrowipc

import (
	"bytes"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/rocspm/rocspm/internal/table"
)

var types = [...]arrow.DataType{
	table.Uint8:     arrow.PrimitiveTypes.Uint8,
	table.Uint16:    arrow.PrimitiveTypes.Uint16,
	table.Uint32:    arrow.PrimitiveTypes.Uint32,
	table.Uint64:    arrow.PrimitiveTypes.Uint64,
	table.Int32:     arrow.PrimitiveTypes.Int32,
	table.Int64:     arrow.PrimitiveTypes.Int64,
	table.Float64:   arrow.PrimitiveTypes.Float64,
	table.String:    arrow.BinaryTypes.String,
	table.Timestamp: arrow.FixedWidthTypes.Timestamp_ns,
}

// Schema returns the Arrow schema of a table, with metadata, if there is any, under our key.
func Schema(fields []table.Field, metadata []byte) *arrow.Schema {
	converted := make([]arrow.Field, len(fields))
	for i, f := range fields {
		converted[i] = arrow.Field{Name: f.Name, Type: types[f.Type], Nullable: f.Nullable}
		if f.Unit != "" {
			converted[i].Metadata = arrow.NewMetadata([]string{"unit"}, []string{f.Unit})
		}
	}
	if metadata == nil {
		return arrow.NewSchema(converted, nil)
	}
	return arrow.NewSchema(converted, new(arrow.NewMetadata([]string{table.MetadataKey}, []string{string(metadata)})))
}

// SchemaMessage returns the message with which an Arrow stream of the table begins.
func SchemaMessage(fields []table.Field, metadata []byte) ([]byte, error) {
	var stream bytes.Buffer
	err := ipc.NewWriter(&stream, ipc.WithSchema(Schema(fields, metadata))).Close()
	return bytes.TrimSuffix(stream.Bytes(), []byte(endOfStream)), err
}
