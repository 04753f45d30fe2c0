// Package write is the one path from records to files, which record, convert and report share.
package write

import (
	"io"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Stdout is the path that stands for an Arrow stream on standard output.
const Stdout = outfile.Stdout

// Options says how outputs are written.
type Options struct {
	Force bool // replace an existing file
	Raw   bool // keep the driver's bytes untouched in a capture
	// Resolution, unless it is 0, makes captures reduced. Unless they are Live, that needs Events.Reopen.
	Resolution time.Duration
	Workers    int       // 0 for the default; the output does not depend on it
	Stdout     io.Writer // where the path "-" leads; nil refuses that path
	Inputs     []string  // files that must not be replaced, even with Force
	MaxSize    int64     // that no output may pass; 0 for no limit
	// Live says that the records cannot be had again. When one output fails the others then go on,
	// and each table holds some of its disk, so that it can be finished. Without it, the files get
	// their names together at the end, or not at all.
	Live bool
	// Whole is the summary of the recording, if a first pass has found it. See table.Output.
	Whole *capture.Summary
	// Shape says what a table of counters holds. Its Window cuts every output but a capture.
	Shape table.Options
	// Events says which kernels and ranges are shown. Its MaxSpans and Window are ignored.
	Events kernels.Options

	batch    *outfile.Batch                          // nil if Live
	borrower func(*capture.Batch, *bins.Piece) error // see Files.Lend
}

// EventOptions returns Events with the window of Shape.
func (o *Options) EventOptions() kernels.Options {
	events := o.Events
	events.Window = o.Shape.Window
	return events
}

func (o *Options) file() outfile.Options {
	return outfile.Options{Force: o.Force, Stdout: o.Stdout, Inputs: o.Inputs, Live: o.Live, Batch: o.batch}
}

// CheckResolution refuses one that suits no recording or, if there are any, none of the outputs.
func (o *Options) CheckResolution(outputs ...string) error {
	switch {
	case o.Resolution == 0:
	case o.Raw:
		return usage.Errorf("--raw keeps the driver's bytes, and --resolution only their sums: give one of them")
	case len(outputs) > 0 && !slices.ContainsFunc(outputs, IsCapture):
		return usage.Errorf("--resolution makes a reduced capture: name an output that ends in .spm, " +
			"or sum a table with --every")
	}
	return nil
}

// CheckShape refuses a shape that suits no recording or, if there are any, none of the outputs.
func CheckShape(shape table.Options, outputs ...string) error {
	unused := shape
	if slices.ContainsFunc(outputs, IsDrawing) {
		unused.Window = capture.Window{}
	}
	if slices.ContainsFunc(outputs, streams) && !slices.ContainsFunc(outputs, IsTable) && shape.Detail != bins.XCC {
		shape.Detail = bins.GPU
		unused.Detail, unused.Every, unused.Metrics = bins.Instance, 0, nil
	}
	if len(outputs) > 0 && !unused.Lossless() && !slices.ContainsFunc(outputs, IsTable) {
		return usage.Errorf("--detail, --every and the like apply to tables, " +
			"and a capture always holds every sample: name an output that ends in .parquet, .arrow or .csv, " +
			"or reduce the capture with --resolution")
	}
	return shape.Check()
}
