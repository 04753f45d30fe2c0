package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// scratch is a temporary folder that exists while Main runs.
var scratch string

// Main is the TestMain of a package that calls Binary or Scratch. It also keeps the tests out of
// the user's cache and away from the user's recorders.
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "rocspm-test"); err == nil {
		err = os.Setenv("ROCSPM_CACHE_DIR", filepath.Join(scratch, "cache"))
	}
	if err == nil {
		err = os.Setenv("ROCSPM_SCOPE", scratch)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

// Scratch returns a folder that the package's tests share, for things that are built once.
func Scratch() string {
	if scratch == "" {
		panic("testenv: the package's TestMain must call testenv.Main")
	}
	return scratch
}

var made sync.Map

// Once builds a file that the package's tests share, the first time that its name is asked for, and returns its
// path. The name may be any text. Its first word becomes the name of the file, which has a folder to itself.
func Once(t testing.TB, name string, build func(path string) error) string {
	t.Helper()
	result, _ := made.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp(Scratch(), "")
		if err != nil {
			return "", err
		}
		path := filepath.Join(dir, strings.Fields(name)[0])
		return path, build(path)
	}))
	path, err := result.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Binary returns the path of rocspm, built as it ships.
func Binary(t testing.TB) string {
	t.Helper()
	return Once(t, "rocspm", func(path string) error {
		build := exec.Command("go", "build", "-o", path, ".")
		build.Dir = Root()
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building rocspm: %w\n%s", err, out)
		}
		return nil
	})
}
