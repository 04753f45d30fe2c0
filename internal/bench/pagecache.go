package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("pagecache", "What dropping a fast capture from the page cache gains", benchPageCache)
}

// benchPageCache compares rocspm with a build that lacks the eviction of outfile/evict.go.
func benchPageCache(b *bench) error {
	plain, err := b.buildEdited("internal/base/outfile/evict.go", "unix.FADV_DONTNEED", "unix.FADV_NORMAL")
	if err != nil {
		return err
	}
	output := filepath.Join(b.disk, "fast.spm") // eviction is only for ext4 and XFS
	defer os.Remove(output)
	record := b.record(defaultSet, model, b.seconds(5), output, "--raw", "--interval", "4096", "--no-summary")
	without := record
	without.args = append([]string{plain}, record.args[1:]...)
	u, err := b.bestOfEach(record, without)
	if err != nil {
		return err
	}
	rows := [][]string{{
		"CPU time of `record --raw`", text.Duration(int64(u[0].own())), text.Duration(int64(u[1].own())),
		times(u[1].own().Seconds() / u[0].own().Seconds()),
	}}
	row := []string{"share of that capture left in the page cache"}
	for _, record.args[0] = range []string{b.binary, plain} {
		if _, err := b.once(record); err != nil {
			return err
		}
		share, err := cachedShare(output)
		if err != nil {
			return err
		}
		row = append(row, text.Percent(share)+" of "+text.Bytes(fileSize(output)))
	}
	b.table([]string{"", "with", "without", "gain"}, append(rows, append(row, "")))
	return nil
}

// buildEdited builds rocspm with some text replaced in one of its files, and returns the path of the binary.
// The edit is not saved.
func (b *bench) buildEdited(file, from, to string) (string, error) {
	root, err := exec.CommandContext(b.ctx, "go", "list", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", err
	}
	path := filepath.Join(strings.TrimSpace(string(root)), file)
	source, err := os.ReadFile(path)
	if !bytes.Contains(source, []byte(from)) {
		return "", errors.Join(err, fmt.Errorf("%s has no %q to replace", file, from))
	}
	replacements := map[string]string{path: b.path("edited.go")}
	if err := os.WriteFile(replacements[path], bytes.ReplaceAll(source, []byte(from), []byte(to)), 0o600); err != nil {
		return "", err
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replacements}) // a map of strings always encodes
	if err := os.WriteFile(b.path("overlay.json"), overlay, 0o600); err != nil {
		return "", err
	}
	binary := filepath.Join(b.home, "rocspm-edited")
	return binary, b.build(binary, "-overlay", b.path("overlay.json"))
}

// cachedShare returns the fraction of a file's pages that are in the page cache.
func cachedShare(path string) (float64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(fileSize(path)), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	resident := make([]byte, (len(mapped)+os.Getpagesize()-1)/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)),
		uintptr(unsafe.Pointer(&resident[0]))); errno != 0 {
		err = errno
	}
	return float64(bytes.Count(resident, []byte{1})) / float64(len(resident)), errors.Join(err, unix.Munmap(mapped))
}
