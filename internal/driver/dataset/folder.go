package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/outfile"
)

// folder is one conversion's dealings with a dataset, which others may be adding to.
type folder struct {
	*drafts
	own     identity
	force   bool
	members []*member
	names   []string // of the parts to write, below dir
	old     []string // the parts that force replaces: those that were there at the start

	removed, kept int // parts of other captures, once the drafts are published
}

// openFolder refuses at once what publish would.
func openFolder(dir string, own identity, members []*member, force bool) (f *folder, err error) {
	f = &folder{own: own, force: force, members: members}
	for _, m := range members {
		for _, device := range m.header.Devices {
			f.names = append(f.names, m.partName(device.Index))
		}
	}
	if f.drafts, err = newDrafts(dir, force); err != nil {
		return nil, err
	}
	parts, abandoned, err := list(f.home)
	if err != nil {
		return nil, err
	}
	for i := 0; force && i < len(parts); i++ {
		if _, ours := identify(dir, parts[i]); ours {
			f.old = append(f.old, parts[i])
		}
	}
	if err := f.check(f.staying(parts)); err != nil {
		return nil, err
	}
	for _, draft := range abandoned {
		outfile.RemoveAbandoned(filepath.Join(dir, draft))
	}
	return f, nil
}

// staying returns the parts that this conversion does not replace.
func (f *folder) staying(parts []string) []string {
	going := map[string]bool{}
	for _, part := range slices.Concat(f.old, f.names) {
		going[part] = true
	}
	return slices.DeleteFunc(parts, func(part string) bool { return going[part] })
}

// check tells whether the new parts can join those that stay.
func (f *folder) check(staying []string) error {
	for _, name := range f.names {
		if _, err := os.Lstat(filepath.Join(f.home, name)); err != nil || slices.Contains(f.old, name) {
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
	for _, part := range staying {
		if id, ours := identify(f.dir, part); ours { // it speaks for all, as each was checked in its turn
			if why := id.conflict(&f.own); why != "" {
				return f.refuse(why)
			}
			break
		}
	}
	return f.checkSnapshots(staying)
}

// checkSnapshots refuses one that shares samples with a part that stays.
func (f *folder) checkSnapshots(staying []string) error {
	for _, m := range f.members {
		for _, part := range staying {
			if !m.header.Flight || filepath.Dir(filepath.Dir(part)) != m.hostFolder() {
				continue
			}
			if id, ours := identify(f.dir, part); ours && id.overlaps(m) {
				return f.refuse(fmt.Sprintf("already holds samples of %s, from another snapshot of that recording",
					m.Name))
			}
		}
	}
	return nil
}

func (f *folder) refuse(why string) error { return refuseDataset(f.dir, why) }

func refuseDataset(dir, why string) error {
	return fmt.Errorf("the dataset %s %s: choose another name, or replace it with --force, "+
		"giving all its captures at once", dir, why)
}

// finish checks again, in turn with other conversions, and publishes.
func (f *folder) finish() error {
	if lock, err := os.Open(f.home); err == nil {
		defer lock.Close()
		for errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX), unix.EINTR) { // not every file system has locks
		}
	}
	parts, _, err := list(f.home)
	if err != nil {
		return err
	}
	staying := f.staying(parts)
	if err := f.check(staying); err != nil {
		return err
	}
	f.kept = len(staying)
	f.removed, err = f.publish(f.old)
	return err
}
