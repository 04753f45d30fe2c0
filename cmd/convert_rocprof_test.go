package cmd

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestConvertReadsRocprofJSONFromAFileOrAPipe(t *testing.T) {
	var json bytes.Buffer
	if err := capturetest.WriteJSON(&json, 3); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	input := filepath.Join(dir, "results.json")
	fromFile, fromPipe := filepath.Join(dir, "file.csv"), filepath.Join(dir, "pipe.csv")
	if err := os.WriteFile(input, json.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "convert", input, "-o", fromFile)
	piped := exec.Command(testenv.Binary(t), "convert", "/dev/stdin", "-o", fromPipe)
	piped.Stdin = &json
	if out, err := piped.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, path := range []string{fromFile, fromPipe} {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil || len(rows) != 1+3*capturetest.JSONXCCs {
			t.Fatalf("%s: %d rows, %v", path, len(rows), err)
		}
		ticks, miss := slices.Index(rows[0], "gpu_ticks"), slices.Index(rows[0], "TCC_MISS_i3")
		if !slices.ContainsFunc(rows, func(row []string) bool {
			return row[ticks] == fmt.Sprint(capturetest.JSONTicks(6, 2)) &&
				row[miss] == fmt.Sprint(capturetest.JSONValue(6, 2, 19))
		}) {
			t.Errorf("%s lacks the last sample of XCC 6:\n%s", path, data)
		}
	}
}
