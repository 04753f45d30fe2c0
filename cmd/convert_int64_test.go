package cmd

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// plainArithmetic compares what Polars makes of the columns, with no cast, with Python's unbounded integers.
// It prints how many of its results are wrong, for each file.
const plainArithmetic = `
import sys
import polars as pl

for path in sys.argv[1:]:
    read = {"arrow": pl.read_ipc, "arrows": pl.read_ipc_stream}.get(path.rsplit(".", 1)[-1], pl.read_parquet)
    table = read(path)
    prefixes = ("SQ_", "TCC_", "TA_", "CPF_", "grid_", "workgroup_", "lds_bytes", "scratch_bytes", "vgprs")
    columns = [table[name].drop_nulls() for name in table.columns if name.startswith(prefixes)]
    assert len(columns) >= 9 and all(len(column) for column in columns), path
    wrong = 0
    for column in columns:
        total = sum(column.to_list())
        zero = column - column
        wrong += column.sum() != total
        wrong += sum((column + column + column + column + column).to_list()) != 5 * total
        wrong += sum((zero - column).to_list()) != -total
    print("wrong" if wrong else "right", end=" ")
`

func TestPlainArithmeticIsRightByDefault(t *testing.T) {
	t.Parallel()
	python, dir := testenv.Python(t, "polars"), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	mustRun(t, "record", "--simulate", "mi300x-cpx", "--sim-workload", "decode", "--duration", "40ms", "--no-summary",
		"-o", in("run.spm"), "-o", in("live.parquet"))
	mustRun(t, "convert", in("run.spm"), "-o", in("a.arrow"))
	mustRun(t, "convert", in("run.spm"), "-o", in("set")+"/")
	mustRun(t, "convert", in("run.spm"), "-o", in("narrow.parquet"), "--int64=false")
	putFile(t, in("a.arrows"), []byte(mustRun(t, "convert", in("run.spm"), "-o", "-").stdout))
	out, err := exec.CommandContext(t.Context(), python, "-c", plainArithmetic,
		in("live.parquet"), in("live.kernels.parquet"), in("a.arrow"), in("a.kernels.arrow"), in("a.arrows"), in("set"),
		in("set.kernels"), in("narrow.parquet"), in("narrow.kernels.parquet")).CombinedOutput()
	if want := "right right right right right right right wrong wrong "; err != nil || string(out) != want {
		t.Errorf("got %s (%v), want %s", out, err, want)
	}
}

func TestADatasetKeepsOneWidth(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, second := dir+"/first.spm", dir+"/second.spm"
	mustRun(t, "record", "--simulate", "mi300x-cpx", "--duration", "10ms", "--no-summary", "-o", first)
	mustRun(t, "record", "--simulate", "mi300x-cpx", "--duration", "10ms", "--no-summary", "-o", second)
	// At GPU detail only the tables of kernels differ. The made-up captures have none.
	for name, c := range map[string][3]string{
		"kernels": {first, second, "gpu"},
		"counts":  {onHost(t, "a"), onHost(t, "b"), "instance"},
	} {
		dataset := dir + "/" + name + "/"
		mustRun(t, "convert", c[0], "-o", dataset, "--detail", c[2], "--int64=false")
		refused := run("convert", c[1], "-o", dataset, "--detail", c[2])
		if refused.status == 0 {
			t.Errorf("int64 %s were added to narrow ones", name)
		}
		wantText(t, refused.stderr, "--int64=false")
		mustRun(t, "convert", c[1], "-o", dataset, "--detail", c[2], "--int64=false")
	}
}
