package testenv

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Reference returns the path of a file or folder of reference data.
//
// What this project made or measured is in testdata/reference, whose README names the sources. The test
// gets a copy of that, in which NAME.gz has become NAME. Other parties' public files are not ours to
// distribute, and are read from ../shared/reference, beside the repository. A test of those skips if
// there is no ../shared, even under ROCSPM_TEST_STRICT, and fails if ../shared lacks the file.
func Reference(t testing.TB, elem ...string) string {
	t.Helper()
	name := filepath.Join(elem...)
	for _, stored := range []string{name, name + ".gz"} {
		stored = filepath.Join(Root(), "internal", "testenv", "testdata", "reference", stored)
		if _, err := os.Stat(stored); err != nil {
			continue
		}
		path, err := unpack(stored, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	shared := filepath.Join(Root(), "..", "shared")
	if _, err := os.Stat(shared); err != nil {
		t.Skipf("needs reference/%s in ../shared, beside the repository", name)
	}
	path := filepath.Join(shared, "reference", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// unpack copies a file or a folder into dir, and returns the copy's path. It decompresses each .gz file.
func unpack(source, dir string) (path string, err error) {
	name, compressed := strings.CutSuffix(filepath.Base(source), ".gz")
	path = filepath.Join(dir, name)
	if entries, err := os.ReadDir(source); err == nil {
		err = os.Mkdir(path, 0o755)
		for i := 0; err == nil && i < len(entries); i++ {
			_, err = unpack(filepath.Join(source, entries[i].Name()), path)
		}
		return path, err
	}
	data, err := os.ReadFile(source)
	if err == nil && compressed {
		data, err = gunzip(data)
	}
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, data, 0o644)
}

func gunzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
