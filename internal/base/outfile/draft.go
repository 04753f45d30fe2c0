package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Draft is a new file that, until it is published, has a name that readers of its folder pass over.
// Unlike the draft of a File, it may share a folder with those of hosts that cannot see its lock.
type Draft struct {
	*File
	hidden string
}

// draftName matches the final name, the machine and the process.
var draftName = regexp.MustCompile(`^\.(.+)\.([0-9a-f]{8})-(\d{1,9})-[A-Z2-7]+\.draft$`)

// machine stands for this host in the names of drafts.
func machine() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(host)))
}

// CreateDraft makes the draft of a file, and its folder. It must be published or aborted.
func CreateDraft(final string) (_ *Draft, err error) {
	folder, base := filepath.Split(final)
	path := filepath.Join(folder, fmt.Sprintf(".%s.%s-%d-%.8s.draft", base, machine(), os.Getpid(), rand.Text()))
	for range 5 { // another process may remove the folder while it is empty
		if err = os.MkdirAll(folder, 0o777); err != nil {
			continue
		}
		file := &File{path: final, regular: true}
		if err = file.explain(file.create(path, 0o666)); err == nil {
			return &Draft{file, path}, nil
		}
		file.Abort()
	}
	return nil, err
}

// Publish gives a closed draft its final name, in place of any file that has it.
func (d *Draft) Publish() error { return d.explain(os.Rename(d.hidden, d.path)) }

// Abort removes a draft that has not been published, closed or not.
func (d *Draft) Abort() {
	d.unwanted = d.hidden
	d.File.Abort()
}

// DraftOf returns the name of the file that a draft was to become, or "" if name is not a draft's.
func DraftOf(name string) string {
	if match := draftName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// RemoveAbandoned removes a draft whose process is gone, or that has not been written for a day.
func RemoveAbandoned(path string) {
	match := draftName.FindStringSubmatch(filepath.Base(path))
	info, err := os.Lstat(path)
	if match == nil || err != nil {
		return
	}
	pid, _ := strconv.Atoi(match[3]) // the pattern allows nothing but a number
	orphan := match[2] == machine() && errors.Is(unix.Kill(pid, 0), unix.ESRCH)
	if orphan || time.Since(info.ModTime()) > 24*time.Hour {
		_ = os.Remove(path) // at worst it stays
	}
}
