package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/tracetable"
)

// A dataset's kernels and ranges are two more datasets beside it, with a file for each capture:
//
//	DIR.kernels/host=NAME/20260102T030405Z-0123456789abcdef.parquet

func eventsFolder(dir string, kind tracetable.Kind) string {
	dir = filepath.Clean(dir)
	if base := filepath.Base(dir); base == "." || base == ".." {
		if abs, err := filepath.Abs(dir); err == nil {
			dir = abs
		}
	}
	return kind.Path(dir)
}

// eventParts lists the files below a folder of events that are named as parts.
func eventParts(folder string) []string {
	paths, _ := fs.Glob(os.DirFS(folder), "host=*/*.parquet") // the pattern is well formed
	return slices.DeleteFunc(paths, func(path string) bool { return !partName.MatchString(filepath.Base(path)) })
}

// CheckEvents refuses, before Write, what is in the way of a dataset's kernels and ranges.
func CheckEvents(dir string, force bool) error {
	own, _, _ := list(dir) // Write reports an error
	for _, kind := range tracetable.Kinds {
		folder := eventsFolder(dir, kind)
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			if _, ours := readFooter(folder); !ours || !force {
				return cmp.Or(makeWay(folder, false), fs.ErrExist)
			}
		} else if len(own) == 0 && !force && len(eventParts(folder)) > 0 {
			return fmt.Errorf("%s already exists, and holds the %s of other captures: choose another name, or replace it with --force", folder, kind)
		}
	}
	return nil
}

// WriteEvents writes the kernels and ranges of the captures that Write converted. With force it
// removes those of other captures. It closes the Events that load returns, and describes each folder.
func (r *Result) WriteEvents(ctx context.Context, dir string, force bool, load func(path string) (*tracetable.Events, error)) ([]tracetable.File, error) {
	var folders []tracetable.File
	for _, kind := range tracetable.Kinds {
		folder := eventsFolder(dir, kind)
		if err := makeWay(folder, force); err != nil {
			return nil, err
		}
		old := eventParts(folder)
		for i := 0; force && i < len(old); i++ {
			if err := os.Remove(filepath.Join(folder, old[i])); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("the dataset %s still holds an old part: %w", folder, err)
			}
			_ = os.Remove(filepath.Join(folder, filepath.Dir(old[i]))) // only if it is empty
		}
		folders = append(folders, tracetable.File{Path: folder, Kind: kind})
	}
	written := false
	for _, c := range r.Captures {
		events, err := load(c.Path)
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(folders) && err == nil && !events.Empty(); i++ {
			written, err = true, c.writeEvents(ctx, events, &folders[i])
		}
		if events.Close(); err != nil {
			return nil, fmt.Errorf("the dataset %s lacks some kernels and ranges: %w", dir, err)
		}
	}
	if !written {
		return nil, nil
	}
	return folders, nil
}

// writeEvents adds a part to a folder. Until it is whole, it has a name that readers pass over.
func (c *Capture) writeEvents(ctx context.Context, events *tracetable.Events, folder *tracetable.File) error {
	partition := filepath.Join(folder.Path, "host="+escape(c.Header.Host))
	if err := os.MkdirAll(partition, 0o777); err != nil {
		return err
	}
	draft := filepath.Join(partition, "."+c.name+".draft")
	out, err := outfile.Create(draft, outfile.Options{Force: true})
	if err != nil {
		return err
	}
	rows, err := events.Write(ctx, folder.Kind, out, ".parquet", c.Summary.Metadata())
	if err != nil {
		_ = os.Remove(draft) // at worst it stays
		return err
	}
	folder.Rows, folder.Size = folder.Rows+rows, folder.Size+out.Size()
	return os.Rename(draft, filepath.Join(partition, c.name))
}
