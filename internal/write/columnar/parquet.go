package columnar

import (
	"encoding/binary"
	"fmt"

	pq "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/rocspm/rocspm/internal/capture"
)

const parquetMagic = "PAR1"

var le = binary.LittleEndian

type parquetFile struct {
	fields     []Field
	schema     *schema.Schema
	properties *pq.WriterProperties
	out        Output
	file       *groupFile
	footer     *footer
	arenas     Arenas
}

// NewParquet returns a Parquet file. Pages are encoded here, integers by simd's kernels, and Arrow's
// metadata builders describe them.
//
// No page is compressed. Strings have a dictionary, and floats are PLAIN. A chunk of integers has a
// rangeDictionary where that is small enough, or else is DELTA_BINARY_PACKED or, if it jumps too far
// for that, PLAIN. Every chunk has statistics.
func NewParquet(out Output, fields []Field, _ capture.Metadata) (Format, error) {
	nodes := make(schema.FieldList, len(fields))
	for i, field := range fields {
		var err error
		if nodes[i], err = newNode(field); err != nil {
			return nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
	}
	root, err := schema.NewGroupNode("schema", pq.Repetitions.Required, nodes, -1)
	if err != nil {
		return nil, err
	}
	return &parquetFile{
		fields: fields, schema: schema.NewSchema(root), properties: pq.NewWriterProperties(),
		out: out, file: newGroupFile(out, []byte(parquetMagic)), footer: newFooter(),
	}, nil
}

func newNode(f Field) (schema.Node, error) {
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical := pq.Types.Int32
	if f.FileType().Size() == 8 {
		physical = pq.Types.Int64
	}
	switch f.FileType() {
	case Uint8, Uint16, Uint32, Uint64:
		logical = schema.NewIntLogicalType(int8(8*f.Type.Size()), false)
	case Timestamp:
		logical = schema.NewTimestampLogicalType(true, schema.TimeUnitNanos)
	case Float64:
		physical = pq.Types.Double
	case String:
		physical = pq.Types.ByteArray
		logical = schema.StringLogicalType{}
	}
	repetition := pq.Repetitions.Required
	if f.Nullable {
		repetition = pq.Repetitions.Optional
	}
	return schema.NewPrimitiveNodeLogical(f.Name, repetition, logical, physical, -1, -1)
}

func (f *parquetFile) NewGroup() Group { return newRowGroup(f) }

// GroupSize gives the widest tables some 25,000 rows in a chunk. With fewer, the cost of each
// chunk's metadata shows, in the writer and in readers.
func (f *parquetFile) GroupSize() (bytes, rows int) { return f.file.fit(24 << 20), 128 << 10 }

// Cost takes values to be no larger than in memory but for a bit or two, as all but random ones are.
func (f *parquetFile) Cost() (row, group int) {
	const chunk = 128 // its description, and the headers of its pages
	for _, field := range f.fields {
		group += chunk + len(field.Name)
		if field.Type == Uint16 { // its deltas always fit, so it is never PLAIN, however it is declared
			row += field.Type.Size()
		} else {
			row += field.FileType().Size()
		}
	}
	return row + (len(f.fields)+3)/4, group
}

func (f *parquetFile) HasDictionaries() bool { return true }

func (f *parquetFile) Commit(sealed Group) error {
	g := sealed.(*rowGroup)
	defer g.reset()
	if err := f.footer.add(g.described, f.file.Size()); err != nil {
		return f.file.Fail(err)
	}
	return f.file.Append(g.pieces...)
}

func (f *parquetFile) Close(final capture.Metadata) error {
	defer f.arenas.Free()
	defer f.footer.spool.Close()
	return f.file.Finish(final, f.writeFooter)
}
