package outfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFileThatAnotherProgramDestroysFails(t *testing.T) {
	for name, c := range map[string]struct {
		change func(path string) error
		want   error
	}{
		"removed":     {os.Remove, ErrDestroyed},
		"emptied":     {func(path string) error { return os.Truncate(path, 0) }, ErrDestroyed},
		"overwritten": {func(path string) error { return os.WriteFile(path, []byte("another file"), 0) }, ErrDestroyed},
		"moved":       {func(path string) error { return os.Rename(path, path+".1") }, nil},
		"protected":   {func(path string) error { return os.Chmod(path, 0o400) }, nil},
	} {
		for _, watched := range []bool{false, true} {
			path := filepath.Join(t.TempDir(), "day.spm")
			synctest.Test(t, func(t *testing.T) {
				f, err := Create(path, Options{Live: true, Naming: AtCreate, Watched: watched})
				if err != nil {
					t.Fatal(err)
				}
				if err := errors.Join(f.WriteAll([]byte("head"), []byte("er")), c.change(path)); err != nil {
					t.Fatal(err)
				}
				time.Sleep(time.Second)
				inWrite, atClose := f.WriteAll([]byte("more")), f.Close()
				if watched && !errors.Is(inWrite, c.want) ||
					!watched && (inWrite != nil || !errors.Is(atClose, c.want)) {
					t.Errorf("%s, watched %v: the write gives %v, and Close %v", name, watched, inWrite, atClose)
				}
			})
		}
	}
}
