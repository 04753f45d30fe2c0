package write

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/perfetto"
)

// kind is what an output is made from.
type kind uint8

const (
	unknownKind kind = iota
	captureKind      // the records themselves
	tableKind        // rows of counts; tables of kernels and ranges go beside it
	drawingKind      // a whole analysis
)

// format is one kind of output file.
type format struct {
	extension string
	kind      kind

	encode columnar.NewFormat // of a table
	grows  bool               // it can be read while it is written

	// draw writes a drawing. Its tables, if it has any, have room for at least so many rows.
	// It is made coarser until it fits in limit bytes, unless that is 0.
	draw     func(w io.Writer, r *analysis.Report, rows int, limit int64) error
	maxSpans int  // of a drawing: the kernels and ranges that it has room for
	streams  bool // a drawing is made from the records, and not by draw
	page     bool // it needs analysis.Options.Overview
}

// formats are the outputs, by extension. To add one, add a line.
var formats = []format{
	{extension: ".spm", kind: captureKind, grows: true},
	{extension: ".parquet", kind: tableKind, encode: columnar.NewParquet},
	{extension: ".arrow", kind: tableKind, encode: columnar.NewArrowFile},
	{extension: ".csv", kind: tableKind, encode: columnar.NewCSV, grows: true},
	{extension: ".json", kind: drawingKind, draw: drawTrace, maxSpans: perfetto.MaxSpans},
	{extension: ".pftrace", kind: drawingKind, streams: true, maxSpans: perfetto.MaxSpans},
	{extension: ".html", kind: drawingKind, draw: html.Write, maxSpans: html.MaxSpans, page: true},
}

var stdoutFormat = format{kind: tableKind, encode: columnar.NewArrowStream, grows: true}

func drawTrace(w io.Writer, r *analysis.Report, _ int, limit int64) error {
	return perfetto.WriteJSON(w, r, limit)
}

// formatOf returns the format that a path names, or one of unknownKind.
func formatOf(path string) format {
	if path == Stdout {
		return stdoutFormat
	}
	for _, f := range formats {
		if strings.EqualFold(filepath.Ext(path), f.extension) {
			return f
		}
	}
	return format{}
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
	if formatOf(path).kind != unknownKind {
		return nil
	}
	return fmt.Errorf("cannot tell the format of %q: end its name with one of %s",
		path, strings.Join(Extensions(), ", "))
}

// IsCapture reports whether a path names a capture.
func IsCapture(path string) bool { return formatOf(path).kind == captureKind }

// IsTable reports whether a path names a table of counters.
func IsTable(path string) bool { return formatOf(path).kind == tableKind }

// IsDrawing reports whether a path names an output that is drawn from an analysis: a page or a trace.
func IsDrawing(path string) bool { return formatOf(path).kind == drawingKind }

// IsPage reports whether a path names a web page.
func IsPage(path string) bool { return formatOf(path).page }

func streams(path string) bool { return formatOf(path).streams }

// ShowsEvents reports whether an output has kernels and ranges, in it or beside it.
func ShowsEvents(path string) bool { return IsDrawing(path) || IsTable(path) && path != Stdout }
