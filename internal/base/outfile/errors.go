package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrBusy is wrapped by the error for a file that another writer holds.
var ErrBusy = errors.New("already being written")

// ErrNotReplaced is wrapped by the error for a provisional file that was given up in favour of the old one.
var ErrNotReplaced = errors.New("is left as it was")

// ErrTooLarge is wrapped by the error for a write past Options.MaxSize.
var ErrTooLarge = errors.New("it would be larger than --max-size: raise that, or record to .spm and convert it")

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// explain adds the file's name and the cure to an error.
func (f *File) explain(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno // without the draft's name
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist):
		return existsError(f.path)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot write %s: %w: create the folder %s first", f.path, err, filepath.Dir(follow(f.path)))
	case errors.Is(err, ErrBusy):
		return fmt.Errorf("%s is %w: choose another name", f.path, err)
	case errors.Is(err, unix.EPIPE):
		return fmt.Errorf("cannot write %s: %w: its reader left before the end", f.path, err)
	case isFull(err):
		return fmt.Errorf("cannot write %s: %w: free some space, or write to another disk", f.path, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return fmt.Errorf("cannot write %s: %w: choose a place that you may write to", f.path, err)
	}
	return fmt.Errorf("cannot write %s: %w", f.path, err)
}

// existsError is an fs.ErrExist for the path that it holds.
type existsError string

func (e existsError) Error() string {
	return string(e) + " already exists: choose another name, or replace it with --force"
}

func (e existsError) Unwrap() error { return fs.ErrExist }
