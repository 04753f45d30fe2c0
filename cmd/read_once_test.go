package cmd

import (
	"bytes"
	"os"
	"testing"
)

// With --table, the kernels are credited in a pass of their own. Beside a table of samples they take its decoding,
// whose groups come by GPU in Parquet and by XCC in Arrow.
func TestKernelsAreTheSameBesideATableOfSamplesAsAlone(t *testing.T) {
	whole, damaged := recordWithDamagedCopy(t, "mi300x:2", 0.5)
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
