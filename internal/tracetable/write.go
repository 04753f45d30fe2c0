package tracetable

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Kind is one of the two tables.
type Kind string

// The tables, as their files are named.
const (
	Kernels Kind = "kernels"
	Ranges  Kind = "ranges"
)

// Kinds lists the tables.
var Kinds = []Kind{Kernels, Ranges}

var formats = map[string]func(columnar.Output, []columnar.Field, columnar.Options) (columnar.Format, error){
	".parquet": columnar.NewParquet, ".arrow": columnar.NewArrowFile, ".csv": columnar.NewCSV,
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// CanGoBeside reports whether an output is a file in a format that these tables can have.
func CanGoBeside(output string) bool { return formats[extension(output)] != nil }

// Path returns where the table goes for an output: run.kernels.parquet for run.parquet,
// and job.kernels for job.
func (k Kind) Path(output string) string {
	if !CanGoBeside(output) {
		return output + "." + string(k)
	}
	ext := filepath.Ext(output)
	return strings.TrimSuffix(output, ext) + "." + string(k) + ext
}

// Write writes one table, in the format of an extension such as ".parquet", and closes out.
// metadata is the recording's. No event may be added afterwards.
func (e *Events) Write(ctx context.Context, k Kind, out *outfile.File, ext string, metadata []byte) (rows int64, err error) {
	fields, fill := kernelFields, e.kernelRows
	if k == Ranges {
		fields, fill = rangeFields, e.rangeRows
	}
	format, err := formats[ext](out, fields, columnar.Options{Metadata: metadata, Simulated: e.header.Simulated})
	if err = cmp.Or(err, e.prepare()); err != nil {
		out.Abort()
		return 0, err
	}
	b := newBuilder(ctx, columnar.NewWriter(format, fields), fields)
	fill(b)
	b.flush()
	if err = cmp.Or(b.err, e.err()); err != nil {
		metadata = columnar.MarkTruncated(metadata)
	}
	return b.rows, cmp.Or(b.writer.Close(metadata), err, out.Close())
}
