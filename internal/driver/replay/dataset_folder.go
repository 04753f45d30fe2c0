package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/outfile"
)

// folder is one conversion's dealings with a dataset, which others may be adding to.
type folder struct {
	dir     string
	own     identity
	force   bool
	names   []string                  // of the parts to write, below dir
	drafts  map[string]*outfile.Draft // by name
	old     map[string]bool           // the parts that force replaces: those that were there at the start
	created bool

	removed, kept int // parts of other captures, once the drafts are published
}

// openFolder refuses at once what publish would.
func openFolder(dir string, own identity, names []string, force bool) (*folder, error) {
	f := &folder{dir: dir, own: own, force: force, names: names}
	f.drafts = map[string]*outfile.Draft{}
	f.old = map[string]bool{}
	if err := makeWay(filepath.Clean(dir), force); err != nil {
		return nil, err
	}
	_, err := os.Stat(dir)
	f.created = err != nil
	parts, drafts, err := list(dir)
	if err != nil {
		return nil, err
	}
	for i := 0; force && i < len(parts); i++ {
		if _, ours := identify(dir, parts[i]); ours {
			f.old[parts[i]] = true
		}
	}
	if err := f.check(parts); err != nil {
		return nil, err
	}
	for _, draft := range drafts {
		outfile.RemoveAbandoned(filepath.Join(dir, draft))
	}
	return f, nil
}

// check tells whether the new parts can join those that are there.
func (f *folder) check(parts []string) error {
	for _, name := range f.names {
		if _, err := os.Lstat(filepath.Join(f.dir, name)); err != nil {
			continue
		}
		if _, ours := identify(f.dir, name); !ours {
			return fmt.Errorf("%s is in the way, and is not a part that rocspm can read: remove it",
				filepath.Join(f.dir, name))
		}
		if !f.force {
			return fmt.Errorf("%s already exists and holds this capture, as %s: "+
				"choose another name, or replace the dataset with --force", f.dir, name)
		}
	}
	for _, part := range parts {
		if f.old[part] || slices.Contains(f.names, part) {
			continue
		}
		if id, ours := identify(f.dir, part); ours { // it speaks for all, as each was checked in its turn
			if why := id.conflict(&f.own); why != "" {
				return fmt.Errorf("the dataset %s %s: choose another name, or replace it with --force, "+
					"giving all its captures at once", f.dir, why)
			}
			break
		}
	}
	return nil
}

// makeWay removes a table of rocspm's that is a single file, where force wants a folder.
func makeWay(path string, force bool) error {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return nil
	}
	if info.Mode().IsRegular() {
		if _, ours := readFooter(path); ours && force {
			return os.Remove(path)
		} else if ours {
			return fmt.Errorf("%s already exists: choose another name, or replace it with --force", path)
		}
	}
	return fmt.Errorf("%s already exists, and is neither a folder nor a table of rocspm's: choose another name", path)
}

// draft makes the file to write a part in.
func (f *folder) draft(name string) (*outfile.Draft, error) {
	draft, err := outfile.CreateDraft(filepath.Join(f.dir, name))
	if err != nil {
		return nil, fmt.Errorf("cannot write the dataset %s: %w", f.dir, err)
	}
	f.drafts[name] = draft
	return draft, nil
}

// publish gives the drafts their names, and then removes the parts that they replace.
func (f *folder) publish() error {
	if lock, err := os.Open(f.dir); err == nil {
		defer lock.Close()
		for errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX), unix.EINTR) { // not every file system has locks
		}
	}
	parts, _, err := list(f.dir)
	if err == nil {
		err = f.check(parts)
	}
	if err != nil {
		return err
	}
	for _, name := range f.names {
		if err := f.drafts[name].Publish(); err != nil {
			return fmt.Errorf("the dataset %s is only partly written: %w", f.dir, err)
		}
		delete(f.drafts, name)
	}
	for _, part := range parts {
		switch {
		case slices.Contains(f.names, part):
		case !f.old[part]:
			f.kept++
		default:
			if err := remove(f.dir, part); err != nil {
				return err
			}
			f.removed++
		}
	}
	return nil
}

// remove takes away a file below a folder, and the folders between them if that leaves them empty.
func remove(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the dataset %s still holds an old part: %w", dir, err)
	}
	prune(dir, name)
	return nil
}

func prune(dir, name string) {
	for name = filepath.Dir(name); name != "."; name = filepath.Dir(name) {
		_ = unix.Rmdir(filepath.Join(dir, name)) // only if it is empty
	}
}

// discard removes the drafts that were not published.
func (f *folder) discard() {
	for name, draft := range f.drafts {
		draft.Abort()
		prune(f.dir, name)
	}
	if f.created && len(f.drafts) > 0 {
		_ = unix.Rmdir(f.dir) // only if it is empty
	}
}
