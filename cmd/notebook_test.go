package cmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestExampleNotebook(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t, "nbclient", "nbformat", "ipykernel", "polars", "pyarrow", "duckdb", "matplotlib")
	dir := t.TempDir()
	notebook := filepath.Join(testenv.Root(), "docs", "example.ipynb")
	c := exec.Command(python, filepath.Join("testdata", "run_notebook.py"), notebook)
	c.Env = append(os.Environ(), "TMPDIR="+dir, "IPYTHONDIR="+dir, "JUPYTER_DATA_DIR="+dir,
		"PATH="+filepath.Dir(testenv.Binary(t))+":"+filepath.Dir(python)+":"+os.Getenv("PATH"))
	out, err := c.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, string(out), "simulated", "memory_bandwidth", "[picture]", "gemv_weight",
		"Busiest channel: 5", "Idlest XCC: 7")
}
