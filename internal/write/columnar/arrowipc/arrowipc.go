// Package arrowipc writes tables as Arrow IPC files and streams. Arrow's library makes every
// message; the values go from our buffers to the kernel without another copy.
package arrowipc

import (
	"github.com/rocspm/rocspm/internal/write/columnar"
)

const (
	fileMagic   = "ARROW1"
	endOfStream = "\xff\xff\xff\xff\x00\x00\x00\x00"
	prefixSize  = 8 // of a message: a marker and the length of its description
)

type format struct {
	fields       []columnar.Field
	out          columnar.Output
	file         *columnar.GroupFile
	arenas       columnar.Arenas
	stream       bool
	descriptions []int32 // for each batch, the bytes before its body
}

// NewFile returns an Arrow file. Readers take its schema, with the final metadata, from the footer.
func NewFile(out columnar.Output, fields []columnar.Field, o columnar.Options) (columnar.Format, error) {
	schema, err := SchemaMessage(fields, o.Metadata)
	file := columnar.NewGroupFile(out, append([]byte(fileMagic+"\x00\x00"), schema...))
	return &format{fields: fields, out: out, file: file}, err
}

// NewStream returns an Arrow stream. Its schema comes first, so it has only the metadata in o.
func NewStream(out columnar.Output, fields []columnar.Field, o columnar.Options) (columnar.Format, error) {
	schema, err := SchemaMessage(fields, o.Metadata)
	return &format{fields: fields, out: out, file: columnar.NewGroupFile(out, schema), stream: true}, err
}

func (f *format) NewGroup() columnar.Group {
	g := newGroup(f.fields)
	g.arena = f.arenas.New()
	return g
}

func (f *format) GroupSize() (bytes, rows int) { return 8 << 20, 128 << 10 }

func (f *format) Commit(sealed columnar.Group) error {
	g := sealed.(*group)
	f.descriptions = append(f.descriptions, int32(g.message.Tell()-g.bodySize))
	err := f.file.Append(g.message.Pieces...)
	g.reset()
	return err
}

func (f *format) Close(metadata []byte) error {
	defer f.arenas.Free()
	return f.file.Finish(metadata, func(batches int, metadata []byte) error {
		if f.stream {
			return f.out.WriteAll([]byte(endOfStream))
		}
		footer, err := f.footer(batches, metadata)
		if err != nil {
			return err
		}
		return f.out.WriteAll([]byte(endOfStream), footer, le.AppendUint32(nil, uint32(len(footer))), []byte(fileMagic))
	})
}
