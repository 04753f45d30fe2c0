package capture_test

import (
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

var add = flag.Bool("add", false, "write the captures of the current format that testdata lacks")

// The files in testdata stand for users' captures, and must never be rewritten.
func TestEarlierCapturesOpen(t *testing.T) {
	h, records := everyKind()
	for name, raw := range map[string]bool{"v1-raw.spm": true, "v1-packed.spm": false} {
		path := filepath.Join("testdata", name)
		file, err := os.ReadFile(path)
		if *add && errors.Is(err, fs.ErrNotExist) {
			file, _ = encode(t, h, raw, records...)
			err = os.WriteFile(path, file, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		header, got, err := readAll(file, asFile)
		if err != io.EOF || !reflect.DeepEqual(header, h) || !slices.Equal(got, spellOriginals(h, records)) {
			t.Errorf("%s: %v\n%+v\n%q", name, err, header, got)
		}
	}
}
