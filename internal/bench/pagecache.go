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
	register("pagecache", "What the two ways of handling the page cache gain", benchPageCache)
}

// benchPageCache compares rocspm with a build that has neither capture/cached.go's raw read nor
// outfile/evict.go's eviction. No command uses both, so one build serves for the two comparisons.
func benchPageCache(b *bench) error {
	plain, err := b.buildEdited([]sourceEdit{
		{"internal/capture/cached.go", "unix.RawSyscall6(", "unix.Syscall6("},
		{"internal/base/outfile/evict.go", "unix.FADV_DONTNEED", "unix.FADV_NORMAL"},
	})
	if err != nil {
		return err
	}
	var rows [][]string
	compare := func(name string, with command) error {
		without := with
		without.args = append([]string{plain}, with.args[1:]...)
		u, err := b.bestOfEach(with, without)
		rows = append(rows, []string{
			name, text.Duration(int64(u[0].own())), text.Duration(int64(u[1].own())),
			times(u[1].own().Seconds() / u[0].own().Seconds()),
		})
		return err
	}

	input := b.path("in.spm")
	if _, err := b.noisyCapture(input, defaultSet, 2e9, true); err != nil {
		return err
	}
	for cores := 1; cores <= 2; cores++ {
		convert := b.rocspm("convert", input, "-o", b.path("out.parquet"))
		convert.cores = cores
		if err := compare("raw reads: CPU time of `convert` on "+text.Plural(cores, "core"), convert); err != nil {
			return err
		}
	}

	output := filepath.Join(b.disk, "fast.spm") // eviction is only for ext4 and XFS
	defer os.Remove(output)
	record := b.record(defaultSet, model, b.seconds(5), output, "--raw", "--interval", "4096", "--no-summary")
	if err := compare("eviction: CPU time of `record --raw`", record); err != nil {
		return err
	}
	row := []string{"eviction: share of that capture left in the page cache"}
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

// sourceEdit replaces some text in a file of the module.
type sourceEdit struct{ file, from, to string }

// buildEdited builds rocspm with some edits, which it does not save, and returns the path of the binary.
func (b *bench) buildEdited(edits []sourceEdit) (string, error) {
	root, err := exec.CommandContext(b.ctx, "go", "list", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", err
	}
	replacements := map[string]string{}
	for i, edit := range edits {
		path := filepath.Join(strings.TrimSpace(string(root)), edit.file)
		source, err := os.ReadFile(path)
		if !bytes.Contains(source, []byte(edit.from)) {
			return "", errors.Join(err, fmt.Errorf("%s has no %q to replace", edit.file, edit.from))
		}
		replacements[path] = b.path(fmt.Sprint(i, ".go"))
		edited := bytes.ReplaceAll(source, []byte(edit.from), []byte(edit.to))
		if err := os.WriteFile(replacements[path], edited, 0o600); err != nil {
			return "", err
		}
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
