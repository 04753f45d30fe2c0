package outfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Batch is files that get their names together, when all of them are whole.
type Batch struct{ files []*File }

// Empty reports whether it has no files. Pipes and devices are never among them.
func (b *Batch) Empty() bool { return len(b.files) == 0 }

// Replaces reports whether Publish would replace a file.
func (b *Batch) Replaces() bool {
	return slices.ContainsFunc(b.files, func(f *File) bool { return f.old != nil })
}

// Publish gives the files, which must be closed, their names.
func (b *Batch) Publish() (err error) {
	for _, f := range b.files {
		err = errors.Join(err, f.finish())
	}
	return err
}

// Abort gives up the files that have not been published.
func (b *Batch) Abort() {
	for _, f := range b.files {
		f.Abort()
	}
}

// follow returns the name that a link leads to, whether or not a file has it.
func follow(path string) string {
	const maxLinks = 40 // the kernel's limit
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.Split(path)
			next = folder + next // Join would take ".." without regard to links
		}
		path = next
	}
	return path
}

// lock keeps a second writer away from a file, where the file system has locks.
func lock(file *os.File) error {
	taken := errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
	if taken || !isNamed(file, file.Name()) {
		return ErrBusy
	}
	return nil
}

func isNamed(file *os.File, name string) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Stat(name)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

// createDraft makes a hidden file beside the target. Its name follows from the target's, so that a
// second writer meets the first, and the next run removes what a killed one has left.
func (f *File) createDraft(mode fs.FileMode) error {
	folder, base := filepath.Split(f.target)
	f.draft = fmt.Sprintf("%s.%.48s.%08x.draft", folder, base, crc32.ChecksumIEEE([]byte(base)))
	if left, err := os.OpenFile(f.draft, os.O_RDWR|unix.O_NOFOLLOW, 0); err == nil {
		defer left.Close()
		if err := lock(left); err != nil {
			return err
		}
	}
	_ = unix.Unlink(f.draft) // there is seldom one
	err := f.create(f.draft, mode)
	if errors.Is(err, fs.ErrExist) {
		return ErrBusy
	}
	return err
}

// openReplacement makes a draft with the owner and permissions of the old file.
func (f *File) openReplacement(old fs.FileInfo) error {
	f.target = follow(f.path)
	err := f.createDraft(0o600)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) { // only the file itself may be written
		if f.file, err = os.CreateTemp("", "rocspm-"); err == nil {
			f.draft, f.unwanted = f.file.Name(), f.file.Name()
		}
		return err
	}
	if err != nil {
		return err
	}
	// Each is done as far as the user and the file system may.
	owner := old.Sys().(*syscall.Stat_t)
	_ = f.file.Chown(-1, int(owner.Gid))
	_ = f.file.Chmod(old.Mode().Perm())
	_ = f.file.Chown(int(owner.Uid), -1)
	return nil
}

// publish gives a draft the target's name, and leaves it open.
func (f *File) publish() (err error) {
	switch {
	case f.draft == "":
		return nil
	case !isNamed(f.file, f.draft):
		return errors.New("another program removed its draft, " + f.draft)
	case f.old == nil && !f.options.Force:
		err = renameNew(f.draft, f.target)
	case f.old == nil:
		err = os.Rename(f.draft, f.target)
	case filepath.Dir(f.draft) != filepath.Dir(f.target) || os.Rename(f.draft, f.target) != nil:
		err = f.pour()
	}
	if err == nil {
		_ = f.old.Close() // it may be nil, and was not written
		f.old = nil
		f.draft, f.unwanted = "", ""
	}
	return err
}

// renameNew is a rename that replaces nothing.
func renameNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if err == nil {
		return nil
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to) // NFS and Lustre refuse the flag
}

// pour copies the draft into an old file whose name cannot be taken, such as one that is mounted in
// a container, and goes on in that. It makes sure of the room first, where it can.
func (f *File) pour() error {
	if err := unix.Fallocate(int(f.old.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, f.Size()); isFull(err) {
		return err
	}
	if _, err := io.Copy(f.old, io.NewSectionReader(f.file, 0, f.Size())); err != nil {
		return err
	}
	if err := f.old.Truncate(f.Size()); err != nil {
		return err
	}
	_ = os.Remove(f.draft) // at worst it stays
	f.file, f.old = f.old, f.file
	return nil
}
