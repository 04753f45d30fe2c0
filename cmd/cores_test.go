package cmd

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/ingest"
)

// The outputs are compared with those of one core, which reads every GPU with a single worker.
func TestEveryOutputIsTheSameOnAnyNumberOfCores(t *testing.T) {
	whole, damaged := recordWithDamagedCopy(t, "mi300x-cpx:3", 0.5, 0.75)
	summary, err := ingest.Summarize(whole)
	if err != nil {
		t.Fatal(err)
	}
	late := time.Duration(summary.LastNs-summary.Describe().StartNs) - 25*time.Millisecond
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	first := map[string][]byte{}
	for _, cores := range []int{1, 2, 7} {
		runtime.GOMAXPROCS(cores)
		got := map[string][]byte{}
		for _, args := range [][]string{
			{whole}, {whole, "--from", late.String(), "--kernel", "norm"}, {damaged},
		} {
			r := run(append([]string{"report", "--format", "json", "--gaps", "--fold"}, args...)...)
			if len(r.stdout) < 1000 || (r.status != 0) != (args[0] == damaged) {
				t.Fatalf("report %q: status %d\n%s", args, r.status, r.stderr)
			}
			got[fmt.Sprint(args)] = []byte(r.stdout + r.stderr)
		}
		out := filepath.Join(filepath.Dir(whole), "out")
		mustRun(t, "convert", whole, "--force", "-o", out+".parquet", "-o", out+".html", "-o", out+".pftrace")
		for _, end := range []string{".parquet", ".kernels.parquet", ".steps.parquet", ".html", ".pftrace"} {
			if got[end], err = os.ReadFile(out + end); err != nil {
				t.Fatal(err)
			}
		}
		for name, data := range got {
			if cores == 1 {
				first[name] = data
			} else if !bytes.Equal(data, first[name]) {
				t.Errorf("%s differs between one core and %d", name, cores)
			}
		}
	}
}

// recordWithDamagedCopy records some simulated GPUs that run short kernels. In a copy of the capture, it inverts a
// byte at each of some shares of the file's length.
func recordWithDamagedCopy(t *testing.T, gpus string, shares ...float64) (whole, damaged string) {
	t.Helper()
	dir := t.TempDir()
	whole, damaged = filepath.Join(dir, "run.spm"), filepath.Join(dir, "damaged.spm")
	mustRun(t, "record", "--simulate", gpus, "--sim-workload", "decode", "--duration", "60ms", "-o", whole)
	data, err := os.ReadFile(whole)
	if err != nil {
		t.Fatal(err)
	}
	for _, share := range shares {
		data[int(share*float64(len(data)))] ^= 0xFF
	}
	if err := os.WriteFile(damaged, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return whole, damaged
}
