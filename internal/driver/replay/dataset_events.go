package replay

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
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// A dataset's kernels and ranges are two more datasets beside it, with a file for each capture:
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

// checkEventFolders refuses what is in the way of a dataset's kernels and ranges.
func checkEventFolders(dir string, force bool) error {
	own, _, _ := list(dir) // openFolder reports an error
	for _, kind := range table.EventKinds {
		folder := eventsFolder(dir, kind)
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			if _, ours := readFooter(folder); !ours || !force {
				return makeWay(folder, false)
			}
		} else if len(own) == 0 && !force && len(eventParts(folder)) > 0 {
			return fmt.Errorf("%s already exists, and holds the %s of other captures: "+
				"choose another name, or replace it with --force", folder, kind)
		}
	}
	return nil
}

// loadEvents reads the events of a capture and of its trace files. They must be closed.
// A damaged capture gives those before the damage.
func (c *Convert) loadEvents(ctx context.Context, m *member) error {
	src, err := ingest.Open(m.path)
	if err != nil {
		return err
	}
	defer src.Close()
	events := kernels.NewEvents(m.header, c.Write.EventOptions())
	_, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if t, ok := record.(*capture.Trace); ok {
			return events.Add(t)
		}
		return nil
	}), src, nil)
	var notes []string
	if unlessDamage(err) == nil {
		notes, err = events.Import(ctx, m.summary)
	}
	if err != nil {
		events.Close()
		return err
	}
	c.tell(notes)
	m.events = events
	return nil
}

// writeEventFolders adds the members' kernels and ranges. With Force it removes those of other captures.
func (c *Convert) writeEventFolders(ctx context.Context, dir string, members []*member) error {
	var folders []write.EventTable
	for _, kind := range table.EventKinds {
		folder := eventsFolder(dir, kind)
		if err := clearEvents(folder, c.Write.Force); err != nil {
			return err
		}
		folders = append(folders, write.EventTable{Path: folder, Kind: kind})
	}
	for _, m := range members {
		if err := c.addEvents(ctx, m, folders); err != nil {
			return fmt.Errorf("the dataset %s lacks some kernels and ranges: %w", dir, err)
		}
	}
	if folders[0].Size > 0 {
		c.announceEvents(folders)
	}
	return nil
}

// clearEvents removes abandoned drafts from a folder of events and, with force, its parts.
func clearEvents(folder string, force bool) error {
	if err := makeWay(folder, force); err != nil {
		return err
	}
	drafts, _ := fs.Glob(os.DirFS(folder), "host=*/.*") // the pattern is well formed
	for _, draft := range drafts {
		outfile.RemoveAbandoned(filepath.Join(folder, draft))
	}
	if !force {
		return nil
	}
	for _, part := range eventParts(folder) {
		if err := remove(folder, part); err != nil {
			return err
		}
	}
	return nil
}

// addEvents adds a part to each folder, unless the member has no events and no trace was to give some.
func (c *Convert) addEvents(ctx context.Context, m *member, folders []write.EventTable) error {
	if m.events == nil {
		if m.summary.Kernels+m.summary.Markers == 0 {
			return nil
		}
		if err := c.loadEvents(ctx, m); err != nil {
			return err
		}
		defer m.events.Close()
	}
	for i := range folders {
		if err := m.writeEvents(ctx, &folders[i]); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) writeEvents(ctx context.Context, folder *write.EventTable) error {
	draft, err := outfile.CreateDraft(filepath.Join(folder.Path, m.hostFolder(), m.name))
	if err != nil {
		return err
	}
	out := table.Output{To: draft, Format: columnar.NewParquet, Whole: m.summary}
	rows, err := table.WriteEvents(ctx, out, folder.Kind, m.events)
	if err = errors.Join(err, draft.Close()); err != nil {
		draft.Abort()
		return err
	}
	folder.Rows += rows
	folder.Size += draft.Size()
	return draft.Publish()
}
