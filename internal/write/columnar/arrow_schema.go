package columnar

import (
	"bytes"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"
)

var arrowTypes = [...]arrow.DataType{
	Uint8:     arrow.PrimitiveTypes.Uint8,
	Uint16:    arrow.PrimitiveTypes.Uint16,
	Uint32:    arrow.PrimitiveTypes.Uint32,
	Uint64:    arrow.PrimitiveTypes.Uint64,
	Int32:     arrow.PrimitiveTypes.Int32,
	Int64:     arrow.PrimitiveTypes.Int64,
	Float64:   arrow.PrimitiveTypes.Float64,
	String:    arrow.BinaryTypes.String,
	Timestamp: arrow.FixedWidthTypes.Timestamp_ns,
}

// ArrowSchema returns the Arrow schema of a table, with metadata, if there is any, under our key.
func ArrowSchema(fields []Field, metadata []byte) *arrow.Schema {
	converted := make([]arrow.Field, len(fields))
	for i, f := range fields {
		converted[i] = arrow.Field{Name: f.Name, Type: arrowTypes[f.FileType()], Nullable: f.Nullable}
		if f.Unit != "" {
			converted[i].Metadata = arrow.NewMetadata([]string{"unit"}, []string{f.Unit})
		}
	}
	if metadata == nil {
		return arrow.NewSchema(converted, nil)
	}
	keys := arrow.NewMetadata([]string{MetadataKey}, []string{string(metadata)})
	return arrow.NewSchema(converted, &keys)
}

// schemaMessage returns the message with which an Arrow stream of the table begins.
func schemaMessage(fields []Field, metadata []byte) ([]byte, error) {
	var stream bytes.Buffer
	err := ipc.NewWriter(&stream, ipc.WithSchema(ArrowSchema(fields, metadata))).Close()
	return bytes.TrimSuffix(stream.Bytes(), []byte(endOfStream)), err
}
