// Package write is the one path from records to files, which record and convert share.
//
// This file holds the options and chooses what writes each kind of output. To add a format, add a
// line to formats.
package write

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Stdout is the path that stands for an Arrow stream on standard output.
const Stdout = outfile.Stdout

// Options says how an output is written.
type Options struct {
	Force   bool      // replace an existing file
	Raw     bool      // keep the driver's bytes untouched in a capture
	Workers int       // 0 for the default; the output does not depend on it
	Stdout  io.Writer // where the path "-" leads; nil refuses that path
	Inputs  []string  // files that must not be replaced, even with Force
	// Metadata is the final "rocspm" JSON, if a first pass has found it. An Arrow stream needs
	// it before the first row; without it, its metadata says nothing of loss.
	Metadata []byte
	// Extension, if set, picks the format in place of the path's.
	Extension string
	// Shape says what a table holds. Other kinds of output ignore it.
	Shape table.Options
	// Events says which kernels and ranges a page or a trace shows. Its MaxSpans is ignored.
	Events kernels.Options
}

// File returns the options that concern the file itself.
func (o Options) File() outfile.Options {
	return outfile.Options{Force: o.Force, Stdout: o.Stdout, Inputs: o.Inputs}
}

// body turns records into the bytes of one kind of file.
type body interface {
	// Write is as capture.Sink's. The records have passed Header.Check.
	Write(records ...capture.Record) error
	// Close finishes the file, as far as it can after a failed Write, and ends any goroutines.
	Close(metadata []byte) error
}

// newBody makes a body. It must write nothing yet.
type newBody func(out *outfile.File, h *capture.Header, o Options) (body, error)

// newFormat makes a kind of table file.
type newFormat func(columnar.Output, []columnar.Field, columnar.Options) (columnar.Format, error)

// formats are the kinds of output, by extension.
var formats = []struct {
	extension string
	create    newBody
}{
	{".spm", newCapture},
	{".parquet", newTable(columnar.NewParquet)},
	{".arrow", newTable(columnar.NewArrowFile)},
	{".csv", newTable(columnar.NewCSV)},
	{".json", traceDrawing.newBody},
	{".html", pageDrawing.newBody},
}

// Extensions lists the extensions that outputs may have, with their dots.
func Extensions() []string {
	var all []string
	for _, f := range formats {
		all = append(all, f.extension)
	}
	return all
}

// CheckPath tells whether a path names a kind of output, without touching any file.
func CheckPath(path string) error {
	_, err := choose(path)
	return err
}

// IsTable reports whether a path names an output that Options.Shape applies to.
func IsTable(path string) bool {
	return path == Stdout || slices.Contains([]string{".parquet", ".arrow", ".csv"}, strings.ToLower(filepath.Ext(path)))
}

func choose(path string) (newBody, error) {
	if path == Stdout {
		return newTable(columnar.NewArrowStream), nil
	}
	for _, f := range formats {
		if strings.EqualFold(filepath.Ext(path), f.extension) {
			return f.create, nil
		}
	}
	return nil, fmt.Errorf("cannot tell the format of %q: end its name with one of %s", path, strings.Join(Extensions(), ", "))
}

func newTable(create newFormat) newBody {
	return func(out *outfile.File, h *capture.Header, o Options) (body, error) {
		if !o.Shape.Lossless() {
			return newShaped(create, out, h, o)
		}
		layout := NewLayout(h)
		format, err := create(out, layout.Fields, tableOptions(h, o))
		if err != nil {
			return nil, err
		}
		return newLossless(h, layout, format, o.Workers), nil
	}
}

func tableOptions(h *capture.Header, o Options) columnar.Options {
	if o.Metadata == nil {
		o.Metadata = capture.NewSummary(h).Metadata()
	}
	return columnar.Options{Metadata: o.Metadata, Simulated: h.Simulated}
}
