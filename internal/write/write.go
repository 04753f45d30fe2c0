// Package write turns recordings into files. record, convert and report all write through it.
//
// The extension of a path picks its format (formats.go). There are three kinds of output:
//
//   - A capture holds the records themselves or, if it is reduced, their sums.
//   - A table holds counts in rows. Tables of kernels and of ranges are written beside it at the end.
//   - A drawing is a page, a trace, or a table of the report's own rows.
//
// Captures and tables are sinks: they take records as they come, in one pass. A drawing takes no records. It is
// made from the finished analysis of a recording, so that it is the same whichever command asks for it.
// Files holds all the outputs of one command, and decides what becomes of them when one fails.
package write

import (
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Stdout is the path that stands for an Arrow stream on standard output.
const Stdout = outfile.Stdout

// Options says how outputs are written.
type Options struct {
	// Force allows an existing file to be replaced.
	Force bool
	// Raw keeps the driver's bytes untouched in a capture.
	Raw bool
	// Resolution, unless it is 0, makes captures reduced. The results of their kernels come from Events.Reopen.
	Resolution time.Duration
	// Decoded says that reduced captures get their samples through Files.AddPiece, and the results of their
	// kernels as records. A recorder works both out once, for all who need them.
	Decoded bool
	// Workers is how many cores may encode, or 0 for the default. The output does not depend on it.
	Workers int
	// Stdout is where the path "-" leads. If it is nil, that path is refused.
	Stdout io.Writer
	// Inputs are files that must not be replaced, even with Force.
	Inputs []string
	// MaxSize is the size that no output may pass, or 0 for no limit.
	MaxSize int64

	// Live says that the records cannot be had again. When one output fails the others then go on,
	// and each table holds some of its disk, so that it can be finished. Without it, the files get
	// their names together at the end, or not at all.
	Live bool
	// KeepOldIfEmpty keeps Force from replacing a file with a Live one that has no samples.
	KeepOldIfEmpty bool
	// Watched has a Live file fail soon after another program has removed or emptied it, and not only at its end.
	Watched bool
	// Late says that Live records will come only much later, so no empty file is left waiting for them.
	Late bool

	// Whole is the summary of the recording, if a first pass has found it. See table.Output.
	Whole *capture.Summary
	// Shape says what a table of counters holds. Its Window cuts every output but a capture.
	Shape table.Options
	// Events says which kernels and ranges are listed beside a table. Its Window is ignored.
	Events credit.Request
	// Step, if it is not nil, matches the ranges that are the steps in the table of those.
	Step *regexp.Regexp
	// Only, unless it is empty, makes the outputs that table of events. They must all be tables.
	Only table.EventKind
	// TimesOnly leaves out of the tables of events whatever takes a pass over the samples.
	TimesOnly bool
	// Answers makes each table a drawing that holds the report's rows.
	Answers bool

	// batch names the files together. It is nil if they are Live.
	batch *outfile.Batch
}

// EventOptions returns Events with the window of Shape.
func (o *Options) EventOptions() credit.Request {
	events := o.Events
	events.Window = o.Shape.Window
	return events
}

func (o *Options) file() outfile.Options {
	return outfile.Options{
		Force: o.Force, Stdout: o.Stdout, Inputs: o.Inputs, Live: o.Live, Provisional: o.KeepOldIfEmpty, Batch: o.batch,
		Watched: o.Watched,
	}
}

// SpillBeside lets temporary data go beside the outputs when $TMPDIR cannot take it, until undo is called.
func SpillBeside(outputs []string) (undo func()) {
	var undos []func()
	for _, path := range outputs {
		undos = append(undos, spill.OverflowTo(filepath.Dir(filepath.Clean(path))))
	}
	return func() {
		for _, undo := range undos {
			undo()
		}
	}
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

// CheckShape refuses a shape that suits no recording, or that has a part which none of the outputs would use.
func CheckShape(shape table.Options, outputs ...string) error {
	unused := shape
	if slices.ContainsFunc(outputs, IsDrawing) { // which shows whole GPUs, and any metric
		unused.Window, unused.Metrics = capture.Window{}, nil
		if shape.Detail == bins.GPU {
			unused.Detail = bins.Instance
		}
		shape = tableShape(shape)
	}
	if slices.ContainsFunc(outputs, func(path string) bool { return formatOf(path).extension == traceExtension }) {
		unused.Every = 0
	}
	const cure = "name an output that ends in .parquet, .arrow or .csv"
	switch {
	case unused.Lossless() || slices.ContainsFunc(outputs, IsTable):
		return shape.Check()
	case slices.ContainsFunc(outputs, IsDrawing):
		return usage.Errorf("--detail, --every, --columns and --layout shape tables, and a page or a trace "+
			"chooses its own series and steps of time: %s, or leave the flag out", cure)
	}
	return usage.Errorf("--from, --to, --detail, --every and the like apply to tables, and a capture always holds "+
		"every sample: %s, or reduce the capture with --resolution", cure)
}

// tableShape leaves the user's metrics out of a table of instances, which has no sums to compute them from.
// They are then for the drawings alone.
func tableShape(shape table.Options) table.Options {
	if shape.Detail == bins.Instance {
		shape.Metrics = nil
	}
	return shape
}
