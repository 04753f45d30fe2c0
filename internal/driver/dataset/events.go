package dataset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// A dataset's kernels, ranges and steps are three more datasets beside it, with a file for each capture:
//
//	DIR.kernels/host=NAME/20260102T030405Z-0123456789abcdef.parquet

func eventsFolder(dir string, kind table.EventKind) string {
	dir = filepath.Clean(dir)
	if base := filepath.Base(dir); base == "." || base == ".." {
		if abs, err := filepath.Abs(dir); err == nil {
			dir = abs
		}
	}
	return write.EventsPath(dir, kind)
}

// eventParts lists the files below a folder of events that are named as parts.
func eventParts(folder string) []string {
	paths, _ := fs.Glob(os.DirFS(folder), "host=*/*.parquet") // the pattern is well formed
	return slices.DeleteFunc(paths, func(path string) bool { return !partPattern.MatchString(filepath.Base(path)) })
}

// eventFolders is one conversion's dealings with the folders of events, in the order of table.EventKinds.
type eventFolders struct {
	drafts []*drafts
	tables []write.EventTable
	force  bool
	// wide says that counts are int64.
	wide bool
}

// openEventFolders refuses what is in the way of a dataset's kernels and ranges.
func openEventFolders(dir string, force, wide bool) (*eventFolders, error) {
	e := &eventFolders{force: force, wide: wide}
	own, _, _ := list(dir) // openFolder reports an error
	for _, kind := range table.EventKinds {
		folder := eventsFolder(dir, kind)
		d, err := newDrafts(folder, force)
		if err != nil {
			return nil, err
		}
		if len(own) == 0 && !force && len(eventParts(folder)) > 0 {
			return nil, fmt.Errorf("%s already exists, and holds the %s of other captures: "+
				"choose another name, or replace it with --force", folder, kind)
		}
		if parts := eventParts(folder); !force && len(parts) > 0 {
			if has, known := hasInt64(filepath.Join(folder, parts[0]), "grid_x"); known && has != wide {
				return nil, refuseDataset(folder, otherWidth)
			}
		}
		e.drafts = append(e.drafts, d)
		e.tables = append(e.tables, write.EventTable{Path: folder, Kind: kind})
	}
	return e, nil
}

// publish removes abandoned drafts too and, with force, the parts of other captures.
func (e *eventFolders) publish() error {
	for _, d := range e.drafts {
		var old []string
		if e.force {
			old = eventParts(d.dir)
		}
		if _, err := d.publish(old); err != nil {
			return err
		}
		abandoned, _ := fs.Glob(os.DirFS(d.dir), "host=*/.*") // the pattern is well formed
		for _, draft := range abandoned {
			outfile.RemoveAbandoned(filepath.Join(d.dir, draft))
		}
	}
	return nil
}

func (e *eventFolders) discard() {
	for _, d := range e.drafts {
		d.discard()
	}
}

// loadEvents reads the events of a capture and of its trace files. They must be closed.
// A damaged capture gives those before the damage.
func (c *Conversion) loadEvents(ctx context.Context, m *member) error {
	src, err := m.Open()
	if err != nil {
		return err
	}
	defer src.Close()
	options := c.Options
	options.Events.Reopen, options.Events.Imported = m.Open, m.Imported
	events := options.NewEvents(m.header)
	_, err = capture.Copy(ctx, capture.Visitor(events.AddRecord), src, nil)
	var notes []string
	if capture.UnlessDamage(err) == nil {
		notes, err = events.Import(ctx, m.summary)
	}
	if err != nil {
		events.Close()
		return err
	}
	for _, note := range notes {
		c.Notes.Tell(false, note)
	}
	m.events = events
	return nil
}

// addEvents drafts a part in each folder, unless the member has no events and no trace was to give some.
func (c *Conversion) addEvents(ctx context.Context, m *member) error {
	if m.events == nil {
		if m.summary.Kernels+m.summary.Markers == 0 && m.Imported.Empty() {
			return nil
		}
		if err := c.loadEvents(ctx, m); err != nil {
			return err
		}
		defer m.events.Close()
	}
	for i, d := range c.events.drafts {
		if m.header.Reduced() && !m.events.Has(c.events.tables[i].Kind) {
			continue
		}
		if err := m.writeEvents(ctx, d, &c.events.tables[i], c.events.wide); err != nil {
			return err
		}
	}
	for _, n := range m.events.Findings() {
		c.Notes.Warnf("%s, GPU %d: %s", m.Name, n.GPU, n.Text)
	}
	return nil
}

func (m *member) writeEvents(ctx context.Context, d *drafts, folder *write.EventTable, wide bool) error {
	draft, err := d.create(filepath.Join(m.hostFolder(), m.file))
	if err != nil {
		return err
	}
	out := table.Output{To: draft, Format: columnar.NewParquet, Whole: m.summary, Int64: wide}
	rows, err := table.WriteEvents(ctx, out, folder.Kind, m.events)
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	folder.Rows += rows
	folder.Size += draft.Size()
	return nil
}
