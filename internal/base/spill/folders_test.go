package spill

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestBytesOverflowToAnotherFolder(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	want := make([]byte, 5*tailSize+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	for name, tmpdir := range map[string]string{"missing": filepath.Join(first, "missing"), "fails later": first} {
		t.Setenv("TMPDIR", tmpdir)
		undo := OverflowTo(second)
		var f File
		f.Append(want[:2*tailSize])
		if name == "fails later" { // a descriptor that can only be read stands for a disk that has filled
			readOnly, err := os.Open(filepath.Join("/proc/self/fd", strconv.Itoa(int(f.disk.Fd()))))
			if err != nil {
				t.Fatal(err)
			}
			defer f.disk.Close()
			f.disk = readOnly
			t.Setenv("TMPDIR", filepath.Join(first, "missing"))
		}
		f.Append(want[2*tailSize : 5*tailSize])
		f.Append(want[5*tailSize:])
		got, err := io.ReadAll(io.NewSectionReader(&f, 0, f.Size()))
		if err != nil || f.Err() != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: %d bytes of %d, %v, %v", name, len(got), len(want), err, f.Err())
		}
		if left, _ := os.ReadDir(second); len(left) > 0 {
			t.Errorf("%s: %v has a name", name, left)
		}
		f.Close()
		undo()
	}

	t.Setenv("TMPDIR", filepath.Join(first, "missing"))
	var f File
	if f.Append(want); f.Err() == nil || !strings.Contains(f.Err().Error(), "set TMPDIR") {
		t.Errorf("with nowhere to go: %v", f.Err())
	}
}
