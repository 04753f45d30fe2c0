package cmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// runPython runs an interpreter in an empty folder, with the package from this checkout, and returns its output.
func runPython(t *testing.T, python string, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	c := exec.CommandContext(t.Context(), python, args...)
	c.Dir, c.Env = dir, slices.Concat(os.Environ(), testenv.PythonPackage(t), []string{
		"TMPDIR=" + dir, "IPYTHONDIR=" + dir, "JUPYTER_DATA_DIR=" + dir, "MPLBACKEND=",
		"PATH=" + filepath.Dir(python) + ":" + os.Getenv("PATH"),
	})
	out, err := c.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestExampleNotebook(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t, "nbclient", "nbformat", "ipykernel", "polars", "pyarrow", "duckdb", "matplotlib")
	out := runPython(t, python, filepath.Join(testenv.Root(), "cmd", "testdata", "run_notebook.py"),
		filepath.Join(testenv.Root(), "docs", "example.ipynb"))
	wantText(t, out, "SIMULATED", "Fastest: tile=128, which is limited by matrix", "To gain most",
		"Slow steps lose most to: host_wait", "rocspm.View")
	if pictures := strings.Count(out, "[picture]"); pictures != 4 {
		t.Errorf("%d pictures, want 4\n%s", pictures, out)
	}
}

// The tests that need AMD's runtime are run by package inapp.
func TestPythonPackage(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "cc")
	python := testenv.Python(t, "pyarrow", "matplotlib", "polars", "duckdb", "pandas")
	out := runPython(t, python, "-m", "unittest", "discover", "-s", filepath.Join(testenv.Root(), "python", "tests"))
	wantText(t, out, "\nOK\n")
}
