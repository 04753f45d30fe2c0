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

	. "github.com/rocspm/rocspm/internal/capture"
)

var add = flag.Bool("add", false, "write the captures of the current format that testdata lacks")

func withResources(records []Record) []Record {
	for _, record := range records {
		if t, ok := record.(*Trace); ok && len(t.Kernels) > 0 {
			t.Kernels[0].Resources = Resources{VGPRs: 104, AGPRs: 48, SGPRs: 80, LDSBytes: 4096, ScratchBytes: 1 << 31}
		}
	}
	return records
}

// The files in testdata stand for users' captures, and must never be rewritten.
func TestEarlierCapturesOpen(t *testing.T) {
	for _, name := range []string{"v1-raw.spm", "v1-packed.spm", "v1-resources.spm"} {
		h, records := everyKind()
		if name == "v1-resources.spm" {
			records = withResources(records)
		}
		raw := name == "v1-raw.spm"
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
