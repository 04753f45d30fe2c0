package columnar

import (
	"github.com/apache/arrow/go/v15/arrow/memory"
	pq "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/metadata"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// rowGroup is one row group. Its offsets count from its own start until it is committed.
// The library's builders are made once and refilled, since making them costs more than a page.
type rowGroup struct {
	format  *parquetFile
	columns []chunk
	rows    int
	scratch []byte
	arena   *Arena

	pages     gather
	writer    file.PageWriter
	builder   *metadata.RowGroupMetaDataBuilder
	described *metadata.FileMetaData // holds the builder's row group, and no other
}

type chunk struct {
	encoder
	buf     pageBuffer
	valid   validity
	builder *metadata.ColumnChunkMetaDataBuilder
}

func newRowGroup(f *parquetFile) *rowGroup {
	g := &rowGroup{format: f, columns: make([]chunk, len(f.fields)), arena: f.arenas.New()}
	for i, field := range f.fields {
		g.columns[i].encoder = newEncoder(field.Type, &g.columns[i].buf)
	}
	return g
}

// Reserve allows an eighth more than the values' size: deltas can take 17 bits, and blocks have headers.
func (g *rowGroup) Reserve(rows int) {
	const spare = 2048 // for the headroom, a last block and the kernels' slack
	room := func(size int) int { return rows*size*9/8 + spare }
	g.arena.Reset(len(g.columns), room(RowSize(g.format.fields))+len(g.columns)*spare)
	for i, field := range g.format.fields {
		g.columns[i].buf = g.arena.Take(room(field.Type.Size()))
	}
}

func (g *rowGroup) Append(f *Frame) {
	g.rows += f.Rows
	for i := range g.columns {
		c, v := &g.columns[i], &f.Columns[i]
		if next := i + 2; next < len(g.columns) { // there are more pages than the hardware can follow
			simd.Prefetch(g.columns[next].buf, min(f.Rows, 1024))
		}
		c.valid.Append(v, f.Rows)
		if !v.Absent {
			c.append(v, f.Rows, &g.scratch)
		}
	}
}

func (g *rowGroup) prepare() (err error) {
	holder := metadata.NewFileMetadataBuilder(g.format.schema, g.format.properties, nil)
	g.builder = holder.AppendRowGroup()
	for i := range g.columns {
		g.columns[i].builder = g.builder.NextColumnChunk()
	}
	if g.described, err = holder.Finish(); err != nil {
		return err
	}
	g.writer, err = file.NewPageWriter(&g.pages, compress.Codecs.Uncompressed, 0, nil, -1, -1,
		memory.DefaultAllocator, false, nil, nil)
	return err
}

func (g *rowGroup) Seal() error {
	if g.writer == nil {
		if err := g.prepare(); err != nil {
			return err
		}
	}
	for i := range g.columns {
		if err := g.writeChunk(&g.columns[i], g.format.fields[i].Nullable); err != nil {
			return err
		}
	}
	g.builder.SetNumRows(g.rows)
	return g.builder.Finish(g.pages.Tell(), 0)
}

func (g *rowGroup) writeChunk(c *chunk, nullable bool) error {
	g.scratch = g.scratch[:0]
	if nullable {
		g.scratch = appendLevels(g.scratch, &c.valid)
	}
	p := c.finish(g.scratch)
	p.stats.SetNullCount(int64(c.valid.Nulls))
	p.stats.Signed = p.signed

	start := g.pages.Tell()
	if p.encoding == pq.Encodings.RLEDict {
		page := file.NewDictionaryPage(memory.NewBufferBytes(p.dictionary), int32(p.entries), pq.Encodings.Plain)
		if _, err := g.writer.WriteDictionaryPage(page); err != nil {
			return err
		}
	}
	dataStart := g.pages.Tell()
	g.pages.Lend(p.data)
	page := file.NewDataPageV1WithStats(memory.NewBufferBytes(p.data), int32(g.rows),
		p.encoding, pq.Encodings.RLE, pq.Encodings.RLE, int32(len(p.data)), p.stats)
	if _, err := g.writer.WriteDataPage(page); err != nil {
		return err
	}
	return c.describe(&p, g.rows, start, dataStart, g.pages.Tell())
}

// describe fills in a chunk's metadata. The page writer's Close would do it too, but would also
// write a second copy into the file, which no reader uses and whose offsets are not yet known.
func (c *chunk) describe(p *page, rows int, start, dataStart, end int64) error {
	info := metadata.ChunkMetaInfo{
		NumValues: int64(rows), IndexPageOffset: -1, DataPageOffset: dataStart,
		CompressedSize: end - start, UncompressedSize: end - start,
	}
	hasDictionary := dataStart > start
	c.builder.SetStats(p.stats)
	if err := c.builder.Finish(info, hasDictionary, false, metadata.EncodingStats{}, nil); err != nil {
		return err
	}
	m := c.builder.Contents().MetaData
	m.EncodingStats, m.DictionaryPageOffset = nil, nil
	if hasDictionary { // Finish takes an offset of 0 for none
		m.DictionaryPageOffset = &start
	} else { // Finish takes the encoding from the properties, as if all chunks had the same
		assign(&m.Encodings[0], p.encoding)
	}
	return nil
}

// assign sets a value of the library's private type for encodings.
func assign[T ~int64](dst *T, e pq.Encoding) { *dst = T(e) }

func (g *rowGroup) reset() {
	g.rows = 0
	g.pages.Reset()
	for i := range g.columns {
		g.columns[i].valid.Reset()
	}
}
