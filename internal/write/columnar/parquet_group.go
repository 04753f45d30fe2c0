package columnar

import (
	pq "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/metadata"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// rowGroup is one row group. Its offsets count from its own start until it is committed.
// The library's builders are made once and refilled, since making them costs more than a page.
type rowGroup struct {
	format  *parquetFile
	columns []chunk
	rows    int
	scratch scratch
	arena   *Arena

	pieces    [][]byte
	builder   *metadata.RowGroupMetaDataBuilder
	described *metadata.FileMetaData // holds the builder's row group, and no other
}

// chunk is one column of a row group.
type chunk struct {
	encoder  encoder
	nullable bool
	valid    validity
	scratch  *scratch
	// waiting is the values as their encoder keeps them. It reads them all before it adds the first
	// page, which takes their memory.
	waiting []byte

	pages []byte
	// rest is the remainder of the last page, if that was not copied into pages.
	rest []byte
	// head is the memory for pages when there is a rest.
	head []byte
	// dataStart is the offset of the first data page, which follows any dictionary.
	dataStart int
	encoding  pq.Encoding
	bounds    [16]byte
	stats     metadata.EncodedStatistics
	builder   *metadata.ColumnChunkMetaDataBuilder
}

func newRowGroup(f *parquetFile) *rowGroup {
	g := &rowGroup{format: f, columns: make([]chunk, len(f.fields)), arena: f.arenas.New()}
	g.arena.huge = !f.out.Live()
	for i, field := range f.fields {
		g.columns[i] = chunk{encoder: newEncoder(field), nullable: field.Nullable, scratch: &g.scratch}
	}
	return g
}

// Reserve allows an eighth more than the values' size: deltas can take 17 bits, and blocks have headers.
func (g *rowGroup) Reserve(rows int) {
	const spare = 2048 // for headers, a last block and the kernels' slack
	room := func(size int) int { return rows*size*9/8 + spare }
	g.arena.Reset(len(g.columns), room(RowSize(g.format.fields))+len(g.columns)*spare)
	for i, field := range g.format.fields {
		g.columns[i].waiting = g.arena.Take(room(field.Type.Size()))
	}
}

func (g *rowGroup) Append(f *Frame) {
	g.rows += f.Rows
	for i := range g.columns {
		c, v := &g.columns[i], &f.Columns[i]
		if next := i + 2; next < len(g.columns) { // there are more pages than the hardware can follow
			simd.Prefetch(g.columns[next].waiting, min(f.Rows*g.format.fields[next].Type.Size()*5/8, 4096))
		}
		c.valid.Append(v, f.Rows)
		if !v.Absent {
			c.encoder.append(c, v, f.Rows)
		}
	}
}

func (g *rowGroup) prepare() (err error) {
	holder := metadata.NewFileMetadataBuilder(g.format.schema, g.format.properties, nil)
	g.builder = holder.AppendRowGroup()
	for i := range g.columns {
		g.columns[i].builder = g.builder.NextColumnChunk()
	}
	g.described, err = holder.Finish()
	return err
}

func (g *rowGroup) Seal() error {
	if g.builder == nil {
		if err := g.prepare(); err != nil {
			return err
		}
	}
	size := int64(0)
	for i := range g.columns {
		c := &g.columns[i]
		c.finish()
		if err := c.describe(size); err != nil {
			return err
		}
		g.pieces = append(g.pieces, c.pages, c.rest)
		size += c.size()
	}
	g.builder.SetNumRows(g.rows)
	return g.builder.Finish(size, 0)
}

func (c *chunk) finish() {
	c.pages, c.rest = c.waiting[:0], nil
	c.dataStart = 0
	c.stats = metadata.EncodedStatistics{}
	if c.valid.Nulls < c.valid.Rows {
		c.encoder.finish(c)
	} else {
		c.addPage(pq.Encodings.Plain, 0, c.beginPage(0))
	}
}

func (c *chunk) size() int64 { return int64(len(c.pages) + len(c.rest)) }

// describe fills in the metadata of a chunk that begins at start.
func (c *chunk) describe(start int64) error {
	info := metadata.ChunkMetaInfo{
		NumValues: int64(c.valid.Rows), IndexPageOffset: -1, DataPageOffset: start + int64(c.dataStart),
		CompressedSize: c.size(), UncompressedSize: c.size(),
	}
	hasDictionary := c.dataStart > 0
	c.stats.SetNullCount(int64(c.valid.Nulls))
	c.builder.SetStats(c.stats)
	if err := c.builder.Finish(info, hasDictionary, false, metadata.EncodingStats{}, nil); err != nil {
		return err
	}
	m := c.builder.Contents().MetaData
	m.EncodingStats, m.DictionaryPageOffset = nil, nil
	if hasDictionary { // Finish takes an offset of 0 for none
		m.DictionaryPageOffset = &start
	} else { // Finish takes the encoding from the properties, as if all chunks had the same
		assign(&m.Encodings[0], c.encoding)
	}
	return nil
}

// assign sets a value of the library's private type for encodings.
func assign[T ~int64](dst *T, e pq.Encoding) { *dst = T(e) }

func (g *rowGroup) reset() {
	g.rows = 0
	g.pieces = g.pieces[:0]
	for i := range g.columns {
		c := &g.columns[i]
		c.valid.Reset()
		c.waiting = c.waiting[:0]
	}
}
