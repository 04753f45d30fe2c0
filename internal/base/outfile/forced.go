package outfile

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RemoveOpenDrafts removes every draft that this process has open for writing. It is for a process that
// is about to exit without its writers, which may be blocked, so it asks the kernel and takes no lock.
// A Draft that is closed but not yet published stays, for RemoveAbandoned.
func RemoveOpenDrafts() {
	links, _ := filepath.Glob("/proc/self/fd/*") // the pattern is valid
	for _, link := range links {
		path, _ := os.Readlink(link) // the descriptor may have been closed since
		isDraft, _ := filepath.Match(".*.draft", filepath.Base(path))
		// The permissions of the link are those with which the file was opened. An input is not writable.
		if info, err := os.Lstat(link); isDraft && err == nil && info.Mode()&unix.S_IWUSR != 0 {
			_ = os.Remove(path) // at worst it stays
		}
	}
}
