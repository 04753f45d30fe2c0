package spill

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// overflow is the folders that are used when $TMPDIR is full or missing. Like $TMPDIR, it belongs to the process.
var overflow struct {
	sync.Mutex
	folders []string
}

// OverflowTo lets temporary files go to a folder when $TMPDIR cannot take them, until undo is called.
// A command gives the folders of its outputs, whose disks the user has chosen for its data.
func OverflowTo(folder string) (undo func()) {
	folder = filepath.Clean(folder)
	overflow.Lock()
	defer overflow.Unlock()
	overflow.folders = append(overflow.folders, folder)
	return sync.OnceFunc(func() {
		overflow.Lock()
		defer overflow.Unlock()
		at := slices.Index(overflow.folders, folder)
		overflow.folders = slices.Delete(overflow.folders, at, at+1)
	})
}

// folders returns the places for a temporary file, in order of preference.
func folders() []string {
	overflow.Lock()
	defer overflow.Unlock()
	return slices.Compact(append([]string{filepath.Clean(os.TempDir())}, overflow.folders...))
}
