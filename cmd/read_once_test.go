package cmd

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// With --table, the kernels are credited in a pass of their own. Beside a table of samples they take its decoding,
// whose groups come by GPU in Parquet and by XCC in Arrow.
func TestKernelsAreTheSameBesideATableOfSamplesAsAlone(t *testing.T) {
	dir := t.TempDir()
	whole, damaged := filepath.Join(dir, "run.spm"), filepath.Join(dir, "damaged.spm")
	mustRun(t, "record", "--simulate", "mi300x:2", "--sim-workload", "decode", "--duration", "60ms", "-o", whole)
	data, err := os.ReadFile(whole)
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)/2] ^= 0xFF
	if err := os.WriteFile(damaged, data, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, input := range []string{whole, damaged} {
		for _, extension := range []string{".parquet", ".arrow"} {
			run("convert", input, "-o", input+extension)
			run("convert", input, "--table", "kernels", "-o", input+".alone"+extension)
			beside, _ := os.ReadFile(input + ".kernels" + extension)
			alone, _ := os.ReadFile(input + ".alone" + extension)
			if len(alone) < 10_000 || !bytes.Equal(beside, alone) {
				t.Errorf("%s%s: the tables differ, with %d and %d bytes", input, extension, len(beside), len(alone))
			}
		}
	}
}
