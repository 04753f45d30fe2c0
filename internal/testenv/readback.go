package testenv

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Column gives the values that a column should have. Type is an Arrow type as pyarrow spells it, or
// "timestamp". A nil value is a null.
type Column struct {
	Name, Type string
	Values     []any
}

// Table describes what the files given to ReadBack should hold.
type Table struct {
	Columns []Column
	// Order names the columns by which the rows are sorted, stably, before they are compared.
	Order []string
	// Units maps a column's name to its unit.
	Units map[string]string
	// Metadata has the keys of the "rocspm" JSON metadata that are to be checked.
	Metadata map[string]any
}

// ReadBack fails unless pyarrow, DuckDB and Polars read want from every file, and Parquet's
// statistics are right. Extensions are .parquet, .arrow, .arrows (a stream) and .csv (simulated).
func ReadBack(t *testing.T, want Table, paths ...string) {
	t.Helper()
	python := Python(t, "pyarrow", "duckdb", "polars")
	var columns [][]any
	for _, c := range want.Columns {
		columns = append(columns, []any{c.Name, c.Type, append([]any{}, c.Values...)})
	}
	encoded, err := json.Marshal(map[string]any{
		"columns": columns, "order": want.Order, "units": want.Units, "metadata": want.Metadata,
	})
	expected := filepath.Join(t.TempDir(), "expected.json")
	if err == nil {
		err = os.WriteFile(expected, encoded, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(Root(), "internal", "testenv", "testdata", "readback.py")
	if out, err := exec.Command(python, append([]string{script, expected}, paths...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-3000):])
	}
}
