package dataset

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/outfile"
)

// drafts is the new files of one folder. Nothing that was there changes before publish.
type drafts struct {
	dir string
	// home is where they are made: dir or, if that is a table which they will replace, a hidden folder beside it.
	home    string
	created bool                      // home was not there
	files   map[string]*outfile.Draft // by name, below the folder
}

// newDrafts refuses a file in the folder's place, unless it is a table of rocspm's and force is set.
func newDrafts(dir string, force bool) (*drafts, error) {
	d := &drafts{dir: dir, home: dir, files: map[string]*outfile.Draft{}}
	path := filepath.Clean(dir)
	info, err := os.Stat(path)
	d.created = err != nil || !info.IsDir()
	if err != nil || info.IsDir() {
		return d, nil
	}
	ours := false
	if info.Mode().IsRegular() {
		_, ours = readFooter(path)
	}
	switch {
	case !ours:
		return nil, fmt.Errorf("%s already exists, and is neither a folder nor a table of rocspm's: "+
			"choose another name", path)
	case !force:
		return nil, fmt.Errorf("%s already exists: choose another name, or replace it with --force", path)
	}
	d.home = filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%.8s.draft", filepath.Base(path), rand.Text()))
	return d, nil
}

// create makes the file to write a part in.
func (d *drafts) create(name string) (*outfile.Draft, error) {
	draft, err := outfile.CreateDraft(filepath.Join(d.home, name))
	if err != nil {
		prune(d.home, name)
		return nil, fmt.Errorf("cannot write the dataset %s: %w", d.dir, err)
	}
	d.files[name] = draft
	return draft, nil
}

// publish gives the files their names, and then removes those of old that none has replaced.
func (d *drafts) publish(old []string) (removed int, err error) {
	names := slices.Sorted(maps.Keys(d.files))
	for _, name := range names {
		if err := d.files[name].Publish(); err != nil {
			return 0, fmt.Errorf("the dataset %s is only partly written: %w", d.dir, err)
		}
		delete(d.files, name)
	}
	d.created = false
	if d.home != d.dir {
		return 0, d.replaceTable(len(names) > 0)
	}
	for _, name := range old {
		if _, renewed := slices.BinarySearch(names, name); renewed {
			continue
		}
		if err := os.Remove(filepath.Join(d.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return removed, fmt.Errorf("the dataset %s still holds an old part: %w", d.dir, err)
		}
		prune(d.dir, name)
		removed++
	}
	return removed, nil
}

// replaceTable puts home, if anything was made there, in the place of the table.
func (d *drafts) replaceTable(made bool) error {
	path := filepath.Clean(d.dir)
	err := os.Remove(path)
	if err == nil && made {
		err = os.Rename(d.home, path)
	}
	if err != nil {
		return fmt.Errorf("cannot replace %s with the dataset, which is in %s: %w", path, d.home, err)
	}
	return nil
}

// discard removes the files that were not published.
func (d *drafts) discard() {
	for name, draft := range d.files {
		draft.Abort()
		prune(d.home, name)
	}
	if d.created {
		_ = unix.Rmdir(d.home) // only if it is empty
	}
}

// prune removes the folders between dir and a file below it, if they are empty.
func prune(dir, name string) {
	for name = filepath.Dir(name); name != "."; name = filepath.Dir(name) {
		_ = unix.Rmdir(filepath.Join(dir, name))
	}
}
