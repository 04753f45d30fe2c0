package write

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/perfetto"
)

// kind is what an output is made from.
type kind uint8

const (
	unknownKind kind = iota
	// captureKind holds the records themselves.
	captureKind
	// tableKind holds rows of counts. The tables of kernels and ranges go beside it.
	tableKind
	// drawingKind is a page or a trace, which is made from the analysis of a whole recording.
	drawingKind
)

// format is one kind of output file.
type format struct {
	extension string
	kind      kind
	// grows says that the file can be read while it is being written, and so also after a kill.
	grows bool
	// encode is the encoding of a table.
	encode columnar.NewFormat
	// draw writes a drawing from an analysis that has kept what it needs.
	draw  func(context.Context, *File, Subject) error
	needs Needs
}

// formats are the outputs, by extension. To add one, add a line.
var formats = []format{
	{extension: ".spm", kind: captureKind, grows: true},
	{extension: ".parquet", kind: tableKind, encode: columnar.NewParquet},
	{extension: ".arrow", kind: tableKind, encode: columnar.NewArrowFile},
	{extension: ".csv", kind: tableKind, encode: columnar.NewCSV, grows: true},
	{extension: ".json", kind: drawingKind, draw: drawJSONTrace, needs: Needs{MaxSpans: perfetto.MaxSpans}},
	{extension: traceExtension, kind: drawingKind, draw: drawTrace, needs: Needs{Calls: true}},
	{extension: ".html", kind: drawingKind, draw: drawPage, needs: PageNeeds},
}

// traceExtension is that of Perfetto's own format, the one drawing whose bins the user may choose.
const traceExtension = ".pftrace"

var stdoutFormat = format{kind: tableKind, encode: columnar.NewArrowStream, grows: true}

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

// Grows reports whether an output can be read while it is being written, and so also after a kill.
func Grows(path string) bool { return formatOf(path).grows }

// IsStream reports whether an output is a pipe or a device, and so not a file that could be read back.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == Stdout || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// ShowsEvents reports whether an output has kernels and ranges, in it or beside it.
func ShowsEvents(path string) bool { return IsDrawing(path) || IsTable(path) && path != Stdout }
