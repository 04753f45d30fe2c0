package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// A dataset is a Hive-partitioned folder of Parquet files, one for each GPU of each capture:
//
//	DIR/host=NAME/gpu=N/20260102T030405Z-0123456789abcdef.parquet
//
// The folder holds nothing else, since some readers take every file in it for a table. What has to
// be known of a dataset is read from its parts.

// namesDataset reports whether an output path stands for a dataset even when there is only one capture.
func namesDataset(path string) bool {
	if strings.HasSuffix(path, "/") {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() || path == write.Stdout {
		return false
	}
	parts, _, _ := list(path)
	return len(parts) > 0 || write.CheckPath(path) != nil
}

// toDataset adds the captures to a dataset or, with Force, replaces the parts that it held.
func (c *Convert) toDataset() error {
	dir := c.Outputs[0]
	switch {
	case len(c.Outputs) > 1:
		return usage.Errorf("a dataset must be the only output: give one -o")
	case c.Write.Resolution != 0:
		return usage.Errorf("--resolution reduces one capture to another, as in: convert run.spm -o small.spm")
	case write.CheckPath(dir) == nil && !strings.EqualFold(filepath.Ext(dir), ".parquet"):
		return usage.Errorf("several captures make a Parquet dataset, which -o %s cannot be: "+
			"name a folder, or convert them one at a time", dir)
	}
	if err := c.Write.Shape.Check(); err != nil {
		return err
	}
	events, err := openEventFolders(dir, c.Write.Force, c.Write.Shape.Int64)
	if err != nil {
		return err
	}
	defer events.discard()
	ctx, stop := c.UntilSignal()
	defer stop()
	recordings, err := OpenRecordings(ctx, c.Inputs, nil)
	if err != nil {
		return err
	}
	defer recordings.Close()
	members, err := survey(ctx, recordings, c.notes())
	if err != nil {
		return err
	}
	if err := c.Write.Events.Check(members[0].header); err != nil {
		return err
	}
	if !c.Write.Events.Imported.Empty() { // now, so that a bad trace file leaves the dataset as it was
		if err := c.loadEvents(ctx, members[0]); err != nil {
			return err
		}
		defer members[0].events.Close()
	}

	line := term.NewProgress(c.Stderr)
	d := &dataset{dir: dir, members: members, options: c.Write}
	d.progress = func(done, total int64) { line.Bytes("Converting", done, total) }
	d.warn = func(format string, args ...any) {
		line.Clear()
		c.notes().Warnf(format, args...)
	}
	d.beside = func(m *member) error { return c.addEvents(ctx, m, events) }
	err = d.write(ctx)
	line.Clear()
	if err != nil {
		return err
	}
	c.announceDataset(d)
	if err := events.publish(); err != nil {
		return errors.Join(d.damage, err)
	}
	if events.tables[0].Size > 0 {
		c.announceEvents(events.tables)
	}
	return d.damage
}

func (c *Convert) announceDataset(d *dataset) {
	var samples int64
	for _, m := range d.members {
		c.warnAbout(m.name(), m.summary)
		samples += m.summary.Samples
	}
	fmt.Fprintf(c.Stderr, "Converted %s of %s to %s in %s (%s).\n",
		countSamples(samples, d.members[0].header.Simulated), text.Plural(len(d.members), "capture"),
		text.Plural(len(d.folder.names), "file"), text.Line(d.dir), text.Bytes(d.size))
	if n := d.folder.removed; n > 0 {
		fmt.Fprintf(c.Stderr, "Removed %s of other captures.\n", text.Plural(n, "file"))
	}
	if n := d.folder.kept; n > 0 {
		fmt.Fprintf(c.Stderr, "The dataset also holds %s from earlier conversions.\n", text.Plural(n, "file"))
	}
}

// dataset writes the parts of some captures.
type dataset struct {
	dir      string
	members  []*member
	options  write.Options
	progress func(done, total int64)
	warn     func(format string, args ...any)
	beside   func(*member) error // drafts what goes beside the parts

	folder      *folder
	done, total int64 // bytes of input
	size        int64 // of the parts written
	damage      error // of the captures that gave only some of their records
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
			err = fmt.Errorf("%w\nThe dataset holds only a part of %s, marked as incomplete", err, m.name())
			d.damage = errors.Join(d.damage, err)
		}
		if unlessDamage(err) == nil {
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
	src, err := m.open()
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
		if unlessDamage(err) != nil {
			return err
		}
		damage = cmp.Or(damage, err)
	}
	return damage
}

func (d *dataset) convertPart(ctx context.Context, m *member, src capture.Source) error {
	gpu, shape := src.Header().Devices[0].Index, d.options.Shape
	shape.Warn = func(warning string) { d.warn("GPU %d of %s: %s", gpu, m.name(), warning) }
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
