package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

// outputs is the files of a recording, or of one snapshot. Captures and tables of counters take the records as they
// come. Pages, traces and the tables of kernels are made at the end, from a capture, just as convert would make them.
type outputs struct {
	header *capture.Header
	export write.Options

	// The files that take records are kept apart by what can hold them up, so that a reader who has stalled
	// costs the files on disk nothing. Reduced captures are fed by the live analysis, which has decoded the samples.
	disk, pipes, reduced *destination
	drawings             *write.Files

	// capture is a file that can be read back: one that the user has named, or else the recovery capture.
	// It is nil if there is neither.
	capture *write.File
	// temporary says that capture is the recovery capture.
	temporary bool
	// spool stands in for capture in a snapshot that has none.
	spool *capture.Spool
}

// createOutputs makes all the files or none. The recovery capture is made only if it has a path.
func createOutputs(paths []string, recovery recoveryPlan, h *capture.Header, export write.Options) (*outputs, error) {
	o := &outputs{header: h, export: export, drawings: &write.Files{}}
	for _, d := range []**destination{&o.disk, &o.pipes, &o.reduced} {
		*d = &destination{
			named: &write.Files{}, recovery: &write.Files{},
			summary: capture.NewSummary(h), stop: func(*capture.Note) {},
		}
	}
	if err := o.create(paths, recovery); err != nil {
		o.abort()
		return nil, err
	}
	return o, nil
}

func (o *outputs) create(paths []string, recovery recoveryPlan) error {
	options := o.export
	options.Live, options.KeepOldIfEmpty, options.Decoded = true, true, true
	// Kernels get their metrics from single samples, which a reduced capture does not have.
	reduced := options.Resolution != 0 || recovery.resolution != 0
	if !reduced && (recovery.path != "" || options.Late || hasCapture(paths)) {
		options.Events.Reopen = o.reopen
	}
	groups := map[**write.Files][]string{}
	for _, path := range paths {
		groups[o.groupOf(path)] = append(groups[o.groupOf(path)], path)
	}
	for _, group := range []**write.Files{&o.disk.named, &o.reduced.named, &o.drawings, &o.pipes.named} {
		options.Live = group != &o.drawings
		files, err := write.CreateAll(groups[group], o.header, options)
		if err != nil {
			return err
		}
		*group = files
	}
	for _, f := range slices.Concat(o.disk.named.All, o.reduced.named.All) {
		if o.capture == nil && isCaptureFile(f.Path()) {
			o.capture = f
		}
	}
	if recovery.path == "" {
		return nil
	}
	return o.createRecovery(recovery)
}

// groupOf returns the files that an output belongs with.
func (o *outputs) groupOf(path string) **write.Files {
	switch {
	case write.IsDrawing(path):
		return &o.drawings
	case write.IsCapture(path) && o.export.Resolution != 0:
		return &o.reduced.named
	case write.IsStream(path):
		return &o.pipes.named
	}
	return &o.disk.named
}

// isCaptureFile reports whether an output is a capture that can be read back.
func isCaptureFile(path string) bool { return write.IsCapture(path) && !write.IsStream(path) }

func hasCapture(paths []string) bool { return slices.ContainsFunc(paths, isCaptureFile) }

func (o *outputs) destinations() []*destination { return []*destination{o.disk, o.reduced, o.pipes} }

// all returns every group of files.
func (o *outputs) all() []*write.Files {
	return []*write.Files{o.disk.recovery, o.reduced.recovery, o.disk.named, o.reduced.named, o.pipes.named, o.drawings}
}

// abort removes the files of a recording that will not take place.
func (o *outputs) abort() {
	for _, files := range o.all() {
		files.Abort()
	}
}

// size returns the bytes in the largest file. Any goroutine may call it.
func (o *outputs) size() (largest int64) {
	for _, files := range o.all() {
		largest = max(largest, files.Size())
	}
	return largest
}

// blocked returns the longest time for which a file has been waiting in one write, leaving out the pipes if they
// have been given up. Any goroutine may call it.
func (o *outputs) blocked(pipesGivenUp bool) (longest time.Duration) {
	for _, files := range o.all() {
		if files != o.pipes.named || !pipesGivenUp {
			longest = max(longest, files.Blocked())
		}
	}
	return longest
}

// failure returns the error of a file that has failed to take records, or nil. Any goroutine may call it.
func (o *outputs) failure() error {
	for _, d := range o.destinations() {
		if err := d.failure.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// fill writes a whole snapshot to the captures and tables, and closes them. It returns what the snapshot held.
func (o *outputs) fill(ctx context.Context, src capture.Source) (held *capture.Summary, err error) {
	if o.capture == nil {
		if o.spool, err = capture.NewSpool(ctx, src, "the ring"); err != nil {
			return nil, err
		}
		if src, err = o.spool.Open(); err != nil {
			return nil, err
		}
	}
	held, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		o.disk.store(record)
		o.pipes.store(record)
		return nil
	}), src, nil)
	o.disk.end(nil)
	o.pipes.end(nil)
	return held, err
}

// reopen reads back what has been recorded.
func (o *outputs) reopen() (capture.Source, error) {
	if o.spool != nil {
		return o.spool.Open()
	}
	src, err := ingest.Open(o.capture.Path())
	if err == nil && src.Header().StartNs != o.header.StartNs {
		_ = src.Close() // it was only read
		return nil, fmt.Errorf("%s does not hold this recording", o.capture.Path())
	}
	return src, err
}

// render analyses what has been recorded, and draws it. If the user will have no capture, the recording is called
// by the name of the first drawing.
func (o *outputs) render(ctx context.Context, drawings ...*write.File) (*replay.Rendered, error) {
	shape := &o.export.Shape
	rendering := replay.Rendering{Window: shape.Window, Every: shape.Every}
	if o.capture != nil && !o.temporary {
		var err error
		open := func(string) (capture.Source, error) { return o.reopen() }
		if rendering.Run, err = replay.OpenRecordings(ctx, []string{o.capture.Path()}, open); err != nil {
			return nil, err
		}
		defer rendering.Run.Close()
	} else if len(drawings) > 0 {
		rendering.Run = replay.Temporary(filepath.Base(drawings[0].Path()), o.reopen)
	} else {
		rendering.Run = replay.Temporary("", o.reopen)
	}
	return rendering.Render(ctx, drawings...)
}

// finish makes what is made at the end, once the destinations have ended, and tells the user of every file.
// It returns the analysis of the recording, if it has had to make one. The context can cut the work short.
func (o *outputs) finish(ctx context.Context, c *console, sampled bool, of ...*destination) (*replay.Rendered, error) {
	if o.spool != nil {
		defer o.spool.Close()
	}
	var errs []error
	for _, d := range of {
		errs = append(errs, d.recovery.Close(), d.named.Finish(ctx, nil))
		announce(c, d.named)
	}
	rendered, err := o.draw(ctx, c, sampled)
	return rendered, errors.Join(append(errs, err)...)
}

func (o *outputs) draw(ctx context.Context, c *console, sampled bool) (*replay.Rendered, error) {
	defer o.drawings.Abort() // unless they have been finished
	if len(o.drawings.All) == 0 {
		return nil, nil
	}
	if !sampled {
		for _, f := range o.drawings.All {
			c.Warnf("%s is not written, because nothing was sampled", text.Line(f.Path()))
		}
		return nil, nil
	}
	rendered, err := o.render(ctx, o.drawings.All...)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, fmt.Errorf("no page or trace was written: %w", err)
	}
	if err := o.drawings.Finish(ctx, nil); err != nil {
		return nil, err
	}
	announce(c, o.drawings)
	return rendered, nil
}

// announce tells the user of the files that were closed without an error.
func announce(c *console, files *write.Files) {
	for _, f := range files.All {
		if f.Written() {
			c.Notef("wrote %s (%s)", text.Line(f.Path()), text.Bytes(f.Size()))
		}
	}
	for _, table := range files.EventTables() {
		c.Notef("wrote %s", table)
	}
	for _, warning := range files.Warnings() {
		c.Warnf("%s", warning)
	}
}
