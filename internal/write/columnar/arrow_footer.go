package columnar

import (
	"github.com/apache/arrow/go/v15/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Slots of the tables Footer (File.fbs) and Message (Message.fbs), and the size of the struct Block.
const (
	footerVersion = 0
	footerSchema  = 1
	footerBatches = 3
	footerSlots   = 5
	messageHeader = 2
	blockSize     = 24
)

// footer lists the first so many batches. The library's own file writer cannot be used, as it can
// neither change the schema's metadata at the end nor forget batches that a full disk has cost.
// The schema is still the library's: its message is embedded whole, and the footer points into it.
func (f *arrowFile) footer(batches int, metadata []byte) ([]byte, error) {
	message, err := schemaMessage(f.fields, metadata)
	if err != nil {
		return nil, err
	}
	message = message[prefixSize:]
	root := flatbuffers.Table{Bytes: message, Pos: flatbuffers.GetUOffsetT(message)}
	schemaAt := root.Indirect(root.Pos + flatbuffers.UOffsetT(root.Offset(4+2*messageHeader)))

	b := flatbuffers.NewBuilder(len(message) + batches*blockSize + 128)
	b.Prep(8, len(message))
	for i := len(message) - 1; i >= 0; i-- { // a builder works backwards
		b.PlaceByte(message[i])
	}
	schema := b.Offset() - schemaAt

	b.StartVector(blockSize, batches, 8)
	for i := batches - 1; i >= 0; i-- {
		b.PrependInt64(f.file.Offset(i+1) - f.file.Offset(i) - int64(f.descriptions[i]))
		b.Pad(4)
		b.PrependInt32(f.descriptions[i])
		b.PrependInt64(f.file.Offset(i))
	}
	blocks := b.EndVector(batches)

	b.StartObject(footerSlots)
	b.PrependUOffsetTSlot(footerBatches, blocks, 0)
	b.PrependUOffsetTSlot(footerSchema, schema, 0)
	b.PrependInt16Slot(footerVersion, int16(ipc.MetadataV5), 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes(), nil
}
