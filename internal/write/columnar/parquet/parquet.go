// Package parquet writes tables as Parquet files. Pages are encoded here, integers by simd's
// kernels, and handed to Arrow's page writer and metadata builders, which own the container.
//
// A column chunk is one uncompressed page: DELTA_BINARY_PACKED for integers, PLAIN for floats, and
// a dictionary for strings and for a chunk of one repeated value. Every chunk has statistics.
package parquet

import (
	"encoding/binary"
	"fmt"

	pq "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/rocspm/rocspm/internal/write/columnar"
)

const magic = "PAR1"

var le = binary.LittleEndian

type format struct {
	fields     []columnar.Field
	schema     *schema.Schema
	properties *pq.WriterProperties
	out        columnar.Output
	file       *columnar.GroupFile
	footer     *footer
	arenas     columnar.Arenas
}

// New returns a Parquet file.
func New(out columnar.Output, fields []columnar.Field, _ columnar.Options) (columnar.Format, error) {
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
	return &format{
		fields: fields, schema: schema.NewSchema(root), properties: pq.NewWriterProperties(),
		out: out, file: columnar.NewGroupFile(out, []byte(magic)), footer: newFooter(),
	}, nil
}

func newNode(f columnar.Field) (schema.Node, error) {
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical := pq.Types.Int32
	if f.Type.Size() == 8 {
		physical = pq.Types.Int64
	}
	switch f.Type {
	case columnar.Uint8, columnar.Uint16, columnar.Uint32, columnar.Uint64:
		logical = schema.NewIntLogicalType(int8(8*f.Type.Size()), false)
	case columnar.Timestamp:
		logical = schema.NewTimestampLogicalType(true, schema.TimeUnitNanos)
	case columnar.Float64:
		physical = pq.Types.Double
	case columnar.String:
		physical, logical = pq.Types.ByteArray, schema.StringLogicalType{}
	}
	repetition := pq.Repetitions.Required
	if f.Nullable {
		repetition = pq.Repetitions.Optional
	}
	return schema.NewPrimitiveNodeLogical(f.Name, repetition, logical, physical, -1, -1)
}

func (f *format) NewGroup() columnar.Group { return newGroup(f) }

// GroupSize gives the widest tables some 25,000 rows in a chunk. With fewer, the cost of each
// chunk's metadata shows, in the writer and in readers.
func (f *format) GroupSize() (bytes, rows int) { return 24 << 20, 128 << 10 }

func (f *format) Commit(sealed columnar.Group) error {
	g := sealed.(*group)
	defer g.reset()
	if err := f.footer.add(g.described, f.file.Size()); err != nil {
		return f.file.Fail(err)
	}
	return f.file.Append(g.pages.Pieces...)
}

func (f *format) Close(metadata []byte) error {
	defer f.arenas.Free()
	defer f.footer.spool.close()
	return f.file.Finish(metadata, f.writeFooter)
}
