package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/tracetable"
	"github.com/rocspm/rocspm/internal/write"
)

// eventOptions says which kernels and ranges go beside the outputs.
func (f *convertFlags) eventOptions(captures int) (tracetable.Options, error) {
	o, err := f.traces.options(captures)
	f.export.Events, f.export.Inputs = o, slices.Concat(f.export.Inputs, o.Traces.Kernels, o.Traces.Markers)
	return tracetable.Options{Traces: o.Traces, Filter: o.Filter, From: f.export.Shape.From, To: f.export.Shape.To}, err
}

// eventTables prepares the tables that go beside the output files. It reads the trace files at once,
// so that a bad one is refused before anything is written.
func (f *convertFlags) eventTables(ctx context.Context, input string, src capture.Source, stderr io.Writer) (*tracetable.Sink, error) {
	showsEvents := func(path string) bool { return tracetable.CanGoBeside(path) || write.DrawingFor(path) != nil }
	switch o := &f.events; {
	case (!o.Traces.Empty() || o.Filter != nil) && !slices.ContainsFunc(f.outputs, showsEvents):
		return nil, usagef("kernels and ranges go beside a .parquet, .arrow or .csv output or into a .html or .json one, and there is none")
	case !o.Traces.Empty() && !capture.Defer(src):
		return nil, fmt.Errorf("a trace can be joined only to a .spm file, and %s is not one", input)
	}
	tables, err := tracetable.Beside(ctx, f.outputs, src.Header(), f.export, f.events)
	if err != nil {
		return nil, err
	}
	for _, warning := range tables.Warnings {
		fmt.Fprintf(stderr, "Warning: %s.\n", text.Line(warning))
	}
	if f.events.Traces.Empty() {
		return tables, nil
	}
	var notes []string
	whole, err := ingest.Summarize(input)
	if err == nil || whole != nil && errors.Is(err, capture.ErrDamaged) { // the conversion reports damage
		notes, err = tables.Events.ReadTraces(ctx, whole)
	}
	if err != nil {
		tables.Abort()
		return nil, err
	}
	printNotes(stderr, notes)
	return tables, nil
}

// datasetEvents refuses what would keep a dataset from having its kernels and ranges, and returns
// the function that writes them. Call release in any case.
func (f *convertFlags) datasetEvents(ctx context.Context, inputs []string, stderr io.Writer) (write func(*replay.Result) error, release func(), err error) {
	var early *tracetable.Events // of the one capture that trace files go with
	release = func() {
		if early != nil {
			early.Close()
		}
	}
	load := func(path string) (*tracetable.Events, error) {
		if early != nil {
			return early, nil
		}
		events, notes, err := tracetable.Load(ctx, path, f.events)
		printNotes(stderr, notes)
		return events, err
	}
	if err = replay.CheckEvents(f.outputs[0], f.export.Force); err == nil && !f.events.Traces.Empty() {
		early, err = load(inputs[0])
	}
	return func(r *replay.Result) error {
		folders, err := r.WriteEvents(ctx, f.outputs[0], f.export.Force, load)
		announceEvents(stderr, folders)
		return err
	}, release, err
}

func printNotes(w io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintf(w, "Note: %s\n", text.Line(note))
	}
}

func announceEvents(w io.Writer, files []tracetable.File) {
	for _, file := range files {
		fmt.Fprintf(w, "Wrote %s.\n", file)
	}
}
