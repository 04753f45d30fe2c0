package columnar

import (
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/rocspm/rocspm/internal/capture"
)

const (
	arrowMagic  = "ARROW1"
	endOfStream = "\xff\xff\xff\xff\x00\x00\x00\x00"
	prefixSize  = 8 // of a message: a marker and the length of its description
)

// arrowFile is an Arrow IPC file or stream. Arrow's library makes every message; the values go from
// our buffers to the kernel without another copy.
type arrowFile struct {
	fields       []Field
	out          Output
	file         *groupFile
	arenas       Arenas
	stream       bool
	descriptions []int32 // for each batch, the bytes before its body
}

// NewArrowFile returns an Arrow file. Readers take its schema, with the final metadata, from the footer.
func NewArrowFile(out Output, fields []Field, known capture.Metadata) (Format, error) {
	schema, err := schemaMessage(fields, known.JSON())
	file := newGroupFile(out, append([]byte(arrowMagic+"\x00\x00"), schema...))
	return &arrowFile{fields: fields, out: out, file: file}, err
}

// NewArrowStream returns an Arrow stream. Its schema comes first, so it has only the metadata that is known.
func NewArrowStream(out Output, fields []Field, known capture.Metadata) (Format, error) {
	schema, err := schemaMessage(fields, known.JSON())
	return &arrowFile{fields: fields, out: out, file: newGroupFile(out, schema), stream: true}, err
}

func (f *arrowFile) NewGroup() Group {
	g := &arrowBatch{ArrowColumns: NewArrowColumns(f.fields, ArrowSchema(f.fields, nil)), arena: f.arenas.New()}
	g.writer = ipc.NewWriter(&g.message, ipc.WithSchema(g.schema))
	return g
}

// GroupSize keeps a batch to 8 MiB, counting columns that are widened at their full size.
func (f *arrowFile) GroupSize() (bytes, rows int) {
	return max(1, f.file.fit(8<<20)*RowSize(f.fields)/FileRowSize(f.fields)), 128 << 10
}

func (f *arrowFile) Cost() (row, group int) {
	const batch, column = 256, 88 // descriptions and padding
	return FileRowSize(f.fields) + (len(f.fields)+7)/8, batch + column*len(f.fields)
}

func (f *arrowFile) HasDictionaries() bool { return false }

func (f *arrowFile) Commit(sealed Group) error {
	g := sealed.(*arrowBatch)
	f.descriptions = append(f.descriptions, int32(g.message.Tell()-g.bodySize))
	err := f.file.Append(g.message.Pieces...)
	g.reset()
	return err
}

func (f *arrowFile) Close(final capture.Metadata) error {
	defer f.arenas.Free()
	return f.file.Finish(final, func(batches int, metadata []byte) error {
		if f.stream {
			return f.out.WriteAll([]byte(endOfStream))
		}
		footer, err := f.footer(batches, metadata)
		if err != nil {
			return err
		}
		size := le.AppendUint32(nil, uint32(len(footer)))
		return f.out.WriteAll([]byte(endOfStream), footer, size, []byte(arrowMagic))
	})
}
