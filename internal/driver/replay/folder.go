package replay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// folder is one conversion's dealings with a dataset, which others may be adding to.
type folder struct {
	dir     string
	own     identity
	force   bool
	names   []string          // of the parts to write, below dir
	drafts  map[string]string // from a part's name to the path that it is written at
	old     map[string]bool   // the parts that force replaces: those that were there at the start
	created bool
}

// openFolder refuses at once what publish would.
func openFolder(dir string, own identity, names []string, force bool) (*folder, error) {
	f := &folder{dir: dir, own: own, force: force, names: names, drafts: map[string]string{}, old: map[string]bool{}}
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
		removeAbandoned(filepath.Join(dir, draft))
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
			return fmt.Errorf("%s is in the way, and is not a part that rocspm can read: remove it", filepath.Join(f.dir, name))
		}
		if !f.force {
			return fmt.Errorf("%s already exists and holds this capture, as %s: choose another name, or replace the dataset with --force", f.dir, name)
		}
	}
	for _, part := range parts {
		if f.old[part] || slices.Contains(f.names, part) {
			continue
		}
		if id, ours := identify(f.dir, part); ours { // it speaks for all, as each was checked in its turn
			if why := id.conflict(&f.own); why != "" {
				return fmt.Errorf("the dataset %s %s: choose another name, or replace it with --force, giving all its captures at once", f.dir, why)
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

// machine stands for this host in the names of drafts.
func machine() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(host)))
}

// removeAbandoned removes a draft whose process is gone, or that has not been written for a day.
func removeAbandoned(path string) {
	owner := draftName.FindStringSubmatch(filepath.Base(path))
	pid, _ := strconv.Atoi(owner[2]) // the pattern allows nothing but a number
	info, err := os.Lstat(path)
	if err == nil && (time.Since(info.ModTime()) > 24*time.Hour || owner[1] == machine() && errors.Is(unix.Kill(pid, 0), unix.ESRCH)) {
		_ = os.Remove(path) // at worst it stays
	}
}

// draft makes an empty file to write a part in. Readers pass over such a name.
func (f *folder) draft(name string) (path string, err error) {
	partition := filepath.Join(f.dir, filepath.Dir(name))
	path = filepath.Join(partition, fmt.Sprintf(".%s.%s-%d-%.8s.draft", filepath.Base(name), machine(), os.Getpid(), rand.Text()))
	f.drafts[name] = path
	for range 5 { // another conversion may remove a folder while it is empty
		if err = os.MkdirAll(partition, 0o777); err == nil {
			err = os.WriteFile(path, nil, 0o666)
		}
		if err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot write the dataset %s: %w", f.dir, err)
}

// publish gives the drafts their names, and then removes the parts that they replace.
func (f *folder) publish() (removed, kept int, err error) {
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
		return 0, 0, err
	}
	for _, name := range f.names {
		if err := os.Rename(f.drafts[name], filepath.Join(f.dir, name)); err != nil {
			return 0, 0, fmt.Errorf("the dataset %s is only partly written: %w", f.dir, err)
		}
		delete(f.drafts, name)
	}
	for _, part := range parts {
		switch {
		case slices.Contains(f.names, part):
		case !f.old[part]:
			kept++
		default:
			if err := f.remove(filepath.Join(f.dir, part)); err != nil {
				return 0, 0, fmt.Errorf("the dataset %s still holds an old part: %w", f.dir, err)
			}
			removed++
		}
	}
	return removed, kept, nil
}

// remove takes away a file, and the two folders above it if that leaves them empty.
func (f *folder) remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if gpu := filepath.Dir(path); unix.Rmdir(gpu) == nil {
		_ = unix.Rmdir(filepath.Dir(gpu)) // it may hold other GPUs
	}
	return nil
}

// discard removes the drafts that were not published.
func (f *folder) discard() {
	for _, path := range f.drafts {
		_ = f.remove(path) // the caller has an error to report already
	}
	if f.created && len(f.drafts) > 0 {
		_ = unix.Rmdir(f.dir) // only if it is empty
	}
}
