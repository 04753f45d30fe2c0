// Package dataset writes the captures of many ranks as one table: a Hive-partitioned folder of Parquet files, called
// parts, with one for each GPU of each recording.
//
//	DIR/host=NAME/gpu=N/20260102T030405Z-0123456789abcdef.parquet
//
// The folder holds nothing else, since some readers take every file in it for a table. What has to be known of a
// dataset is read from the footers of its parts. Many hosts may add to one dataset at once, so new parts are written
// under hidden names, checked against the others under a lock, and renamed together.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Input is one recording to add.
type Input struct {
	Name string
	// Open gives its records, and may be called any number of times.
	Open func() (capture.Source, error)
	// Imported is the recording's traces, which take the place of those in Conversion.Options.
	Imported events.Imported
}

// Conversion adds recordings to a dataset or, with Options.Force, replaces the parts that it held.
type Conversion struct {
	Dir     string
	Options write.Options
	// Notes takes the warnings and notes for the user, and Progress shows how far the conversion has come.
	Notes    term.Notes
	Progress *term.Progress

	events *eventFolders
}

// Outcome is what a Conversion has done.
type Outcome struct {
	// Summaries are those of the inputs, in order.
	Summaries []*capture.Summary
	Simulated bool
	// Files and Size are the number of new parts and their bytes.
	Files int
	Size  int64
	// Removed and Kept count the parts of other captures.
	Removed, Kept int
	// Events are the datasets of kernels and ranges, if there were any.
	Events []write.EventTable
}

// Exists reports whether a folder holds any part of a dataset.
func Exists(dir string) bool {
	parts, _, _ := list(dir)
	return len(parts) > 0
}

// Run returns an outcome if the dataset has changed. With it, an error tells of a damaged input, of which the
// dataset has only a part, or of the datasets of kernels and ranges.
func (c *Conversion) Run(ctx context.Context, inputs []Input) (_ *Outcome, err error) {
	if c.events, err = openEventFolders(c.Dir, c.Options.Force, c.Options.Shape.Int64); err != nil {
		return nil, err
	}
	defer c.events.discard()
	members, err := survey(ctx, inputs)
	if err != nil {
		return nil, err
	}
	for _, m := range members {
		if err := (&credit.Request{Imported: m.Imported}).Check(m.header); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	if !members[0].Imported.Empty() { // now, so that a bad trace file leaves the dataset as it was
		if err := c.loadEvents(ctx, members[0]); err != nil {
			return nil, err
		}
		defer members[0].events.Close()
	}
	d := &dataset{dir: c.Dir, members: members, options: c.Options}
	d.progress = func(done, total int64) { c.Progress.Bytes("Converting", done, total) }
	d.warn = func(format string, args ...any) {
		c.Progress.Clear()
		c.Notes.Warnf(format, args...)
	}
	d.beside = func(m *member) error { return c.addEvents(ctx, m) }
	err = d.write(ctx)
	c.Progress.Clear()
	if err != nil {
		return nil, err
	}
	out := &Outcome{
		Simulated: members[0].header.Simulated, Files: len(d.folder.names), Size: d.size,
		Removed: d.folder.removed, Kept: d.folder.kept,
	}
	for _, m := range members {
		out.Summaries = append(out.Summaries, m.summary)
	}
	if err := c.events.publish(); err != nil {
		return out, errors.Join(d.damage, err)
	}
	for _, t := range c.events.tables {
		if t.Size > 0 {
			out.Events = append(out.Events, t)
		}
	}
	return out, d.damage
}

// dataset writes the parts of some captures.
type dataset struct {
	dir      string
	members  []*member
	options  write.Options
	progress func(done, total int64)
	warn     func(format string, args ...any)
	// beside writes the drafts of what goes beside a member's parts.
	beside func(*member) error

	folder *folder
	// done and total are bytes of input, and size is that of the parts that have been written.
	done, total, size int64
	// damage is that of the captures that gave only some of their records.
	damage error
}

// write makes the new parts appear together, at the end. After an error the dataset is as it was.
func (d *dataset) write(ctx context.Context) (err error) {
	var headers []*capture.Header
	for _, m := range d.members {
		headers = append(headers, m.header)
		d.total += m.size
	}
	shape := &d.options.Shape
	if *shape, err = shape.For(headers...); err != nil {
		return err
	}
	if shape.Dataset, err = table.NewDataset(*shape, headers...); err != nil {
		return err
	}
	own := identity{Simulated: headers[0].Simulated, Table: shape.Dataset.Describe(*shape)}
	if d.folder, err = openFolder(d.dir, own, d.members, d.options.Force); err != nil {
		return err
	}
	defer d.folder.discard()
	for _, m := range d.members {
		err := d.convert(ctx, m)
		if errors.Is(err, capture.ErrDamaged) {
			err = fmt.Errorf("%w\nThe dataset holds only a part of %s, marked as incomplete", err, m.Name)
			d.damage = errors.Join(d.damage, err)
		}
		if capture.UnlessDamage(err) == nil {
			err = d.beside(m)
		}
		if err != nil {
			return fmt.Errorf("%w\nThe new files were discarded, and nothing was added to %s", err, d.dir)
		}
	}
	return d.folder.finish()
}

// convert writes one GPU after another, so that memory does not depend on their number.
func (d *dataset) convert(ctx context.Context, m *member) (damage error) {
	src, err := m.Open()
	if err != nil {
		return err
	}
	defer src.Close()
	split, err := capture.NewSplit(ctx, src)
	if err != nil {
		return err
	}
	defer split.Close()
	for position := range m.header.Devices {
		err := d.convertPart(ctx, m, split.GPU(position))
		if capture.UnlessDamage(err) != nil {
			return err
		}
		damage = cmp.Or(damage, err)
	}
	return damage
}

func (d *dataset) convertPart(ctx context.Context, m *member, src capture.Source) error {
	gpu, shape := src.Header().Devices[0].Index, d.options.Shape
	shape.Warn = func(warning string) { d.warn("GPU %d of %s: %s", gpu, m.Name, warning) }
	t, err := table.New(src.Header(), shape)
	if err != nil {
		return err
	}
	draft, err := d.folder.create(m.partName(gpu))
	if err != nil {
		return err
	}
	sink, err := t.NewWriter(table.Output{To: draft, Format: columnar.NewParquet}, d.options.Workers)
	if err != nil {
		return err
	}
	bytes := func(s *capture.Summary) int64 {
		return int64(float64(m.size) * float64(s.Samples) / float64(max(m.summary.Samples, 1)))
	}
	part, copyErr := capture.Copy(ctx, sink, src, func(s *capture.Summary) { d.progress(d.done+bytes(s), d.total) })
	d.done += bytes(part)
	sinkErr := sink.Close()
	closeErr := draft.Close()
	d.size += draft.Size()
	return cmp.Or(closeErr, sinkErr, copyErr)
}
