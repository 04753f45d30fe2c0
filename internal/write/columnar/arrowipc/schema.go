package arrowipc

import (
	"bytes"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/rocspm/rocspm/internal/write/columnar"
)

var types = [...]arrow.DataType{
	columnar.Uint8:     arrow.PrimitiveTypes.Uint8,
	columnar.Uint16:    arrow.PrimitiveTypes.Uint16,
	columnar.Uint32:    arrow.PrimitiveTypes.Uint32,
	columnar.Uint64:    arrow.PrimitiveTypes.Uint64,
	columnar.Int32:     arrow.PrimitiveTypes.Int32,
	columnar.Int64:     arrow.PrimitiveTypes.Int64,
	columnar.Float64:   arrow.PrimitiveTypes.Float64,
	columnar.String:    arrow.BinaryTypes.String,
	columnar.Timestamp: arrow.FixedWidthTypes.Timestamp_ns,
}

// Schema returns the Arrow schema of a table, with metadata, if there is any, under our key.
func Schema(fields []columnar.Field, metadata []byte) *arrow.Schema {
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
	return arrow.NewSchema(converted, new(arrow.NewMetadata([]string{columnar.MetadataKey}, []string{string(metadata)})))
}

// SchemaMessage returns the message with which an Arrow stream of the table begins.
func SchemaMessage(fields []columnar.Field, metadata []byte) ([]byte, error) {
	var stream bytes.Buffer
	err := ipc.NewWriter(&stream, ipc.WithSchema(Schema(fields, metadata))).Close()
	return bytes.TrimSuffix(stream.Bytes(), []byte(endOfStream)), err
}
