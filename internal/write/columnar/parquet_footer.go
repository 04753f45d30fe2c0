package columnar

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow/go/v15/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// maxFooterSize keeps well within the 32 bits of a footer's length, and what readers will load.
const maxFooterSize = 1 << 30

var errFooterFull = errors.New(
	"the table has more row groups than one Parquet file can describe: convert it in parts, or with less detail")

// footer keeps the description of each row group in its serialized form, which is a tenth of the
// library's objects, and on disk once there is much of it. So memory does not grow with the file.
type footer struct {
	spool    spill.File
	buffer   *thrift.TMemoryBuffer
	protocol thrift.TProtocol
	// totals[n] describes the first n row groups.
	totals []total
}

type total struct{ rows, spooled int64 }

func newFooter() *footer {
	buffer := thrift.NewTMemoryBuffer()
	return &footer{
		spool:    spill.File{Hold: true}, // a full temporary folder must not cost the whole table
		buffer:   buffer,
		protocol: thrift.NewTCompactProtocolConf(buffer, nil),
		totals:   []total{{}},
	}
}

// add takes the only row group of holder, whose pages will lie at offset.
func (f *footer) add(holder *metadata.FileMetaData, offset int64) error {
	group := holder.RowGroups[0]
	group.FileOffset = &offset
	group.Ordinal = nil // ordinals have 16 bits, and serve only encryption
	for _, chunk := range group.Columns {
		chunk.FileOffset = 0 // as the format asks of a chunk that is described only in the footer
		chunk.MetaData.DataPageOffset += offset
		if at := chunk.MetaData.DictionaryPageOffset; at != nil {
			*at += offset
		}
	}
	f.buffer.Reset()
	if err := group.Write(context.Background(), f.protocol); err != nil {
		return err
	}
	last := f.totals[len(f.totals)-1]
	next := total{last.rows + group.NumRows, last.spooled + int64(f.buffer.Len())}
	if next.spooled > maxFooterSize {
		return errFooterFull
	}
	f.spool.Append(f.buffer.Bytes())
	f.totals = append(f.totals, next)
	return nil
}

// writeFooter ends a file of the first so many row groups.
func (f *parquetFile) writeFooter(groups int, ours []byte) error {
	keys, err := f.keyValues(ours)
	if err != nil {
		return err
	}
	described, err := metadata.NewFileMetadataBuilder(f.schema, f.properties, keys).Finish()
	if err != nil {
		return err
	}
	total := f.footer.totals[groups]
	described.NumRows = total.rows

	counted := &countingWriter{out: f.out}
	buffered := bufio.NewWriterSize(counted, 256<<10)
	protocol := &splicer{
		TProtocol: thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Writer: buffered}, nil),
		out:       buffered, groups: groups, serialized: io.LimitReader(f.footer.spool.Reader(), total.spooled),
	}
	if err := described.Write(context.Background(), protocol); err != nil {
		return cmp.Or(counted.err, err)
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return f.out.WriteAll(le.AppendUint32(nil, uint32(counted.size)), []byte(parquetMagic))
}

// keyValues adds the Arrow schema when there are units, for which Parquet has no place of its own.
func (f *parquetFile) keyValues(ours []byte) (metadata.KeyValueMetadata, error) {
	keys := metadata.NewKeyValueMetadata()
	if err := keys.Append(MetadataKey, string(ours)); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(f.fields, func(f Field) bool { return f.Unit != "" }) {
		return keys, nil
	}
	message, err := schemaMessage(f.fields, ours)
	if err == nil {
		err = keys.Append("ARROW:schema", base64.StdEncoding.EncodeToString(message))
	}
	return keys, err
}

// splicer lets the library write a footer without row groups, and puts ours in their list.
type splicer struct {
	thrift.TProtocol
	out        io.Writer
	groups     int
	serialized io.Reader
	field      string
}

func (s *splicer) WriteFieldBegin(ctx context.Context, name string, t thrift.TType, id int16) error {
	s.field = name
	return s.TProtocol.WriteFieldBegin(ctx, name, t, id)
}

func (s *splicer) WriteListBegin(ctx context.Context, t thrift.TType, size int) error {
	if s.field != "row_groups" {
		return s.TProtocol.WriteListBegin(ctx, t, size)
	}
	err := s.TProtocol.WriteListBegin(ctx, t, s.groups)
	if err == nil {
		_, err = io.Copy(s.out, s.serialized)
	}
	return err
}

type countingWriter struct {
	out  Output
	size int
	err  error // as the output gave it, without the library's wrapping
}

func (w *countingWriter) Write(b []byte) (int, error) {
	if w.err = w.out.WriteAll(b); w.err != nil {
		return 0, w.err
	}
	w.size += len(b)
	return len(b), nil
}
