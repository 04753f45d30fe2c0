package main

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("traces", "`report` with a PyTorch trace and a rocpd database, and with ten times as much", benchTraces)
}

// madeTrace describes a trace to generate: a number of kernels, spread evenly over a capture.
type madeTrace struct{ kernels, firstNs, periodNs, wallOffsetNs int64 }

func benchTraces(b *bench) error {
	samples, path := b.path("samples.spm"), b.path("trace")
	whole, err := b.noisyCapture(samples, defaultSet, defaultSet.size/10, false)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, format := range []struct {
		name    string
		kernels float64
		write   func(string, madeTrace) error
	}{{"PyTorch", 720_000, writeTorchTrace}, {"rocpd", 5_000_000, writeDatabase}} {
		var small usage
		for _, share := range []float64{0.1, 1} {
			t := madeTrace{kernels: int64(format.kernels*share*b.scale) + 1, firstNs: whole.FirstNs}
			t.periodNs = max(2, (whole.LastNs-whole.FirstNs)/t.kernels)
			t.wallOffsetNs = whole.Describe().WallOffsetNs
			if err := format.write(path, t); err != nil {
				return err
			}
			u, err := b.once(b.rocspm("report", samples, "--kernel-trace", path, "--format", "json"))
			if err != nil {
				return err
			}
			if share < 1 {
				small = u
			}
			rows = append(rows, []string{
				format.name, text.Bytes(fileSize(path)), text.Count(t.kernels), mebibytes(u.Memory),
				text.Duration(int64(u.CPU)), times(float64(u.CPU) / float64(small.CPU)),
			})
			if err := errors.Join(checkCalls(u.stdout, t.kernels), os.Remove(path)); err != nil {
				return err
			}
		}
	}
	b.table([]string{
		"trace", "size", "kernels", "**memory** (target: under 500 MiB)", "CPU", "**against a tenth** (target: 11x)",
	}, rows)
	return nil
}

var longName = "void at::native::vectorized_elementwise_kernel<" + strings.Repeat("c10::BFloat16, ", 20)

// writeTorchTrace gives each kernel a launch, an operator and eight Python frames, and puts the base last.
func writeTorchTrace(path string, t madeTrace) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	fmt.Fprint(w, `{"traceEvents": [{}`)
	for i := range t.kernels {
		event := func(category, name string, ns int64, args string) {
			fmt.Fprintf(w, ",\n"+`{"ph": "X", "cat": %q, "name": %q, "pid": 7, "tid": 7, "ts": %d.%03d, "dur": %.3f, `+
				`"args": {"External id": %d, "correlation": %[6]d, %s}}`,
				category, name, ns/1000, ns%1000, float64(t.periodNs/2)/1000, i+1, args)
		}
		ns := i*t.periodNs + 1000
		for range 8 {
			event("python_function", "torch/nn/modules/module.py(1779): _call_impl", ns-1000, `"Python id": 1234`)
		}
		event("cpu_op", fmt.Sprint("aten::op", i%kernelsPerLayer), ns-1000, `"Input Dims": [[8192, 4096], [4096]]`)
		event("cuda_runtime", "hipLaunchKernel", ns-999, `"grid": [304, 1, 1], "block": [256, 1, 1]`)
		event("kernel", fmt.Sprint(longName, i%kernelsPerLayer, ">()"), ns, `"device": 2, "stream": 0`)
	}
	fmt.Fprintf(w, `], "baseTimeNanoseconds": %d}`, t.firstNs+t.wallOffsetNs)
	return errors.Join(w.Flush(), file.Close())
}

// writeDatabase spreads each kernel over several tables that a view joins, as rocprofv3 does. The SQLite driver
// is linked in by package ingest.
func writeDatabase(path string, t madeTrace) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.Exec(fmt.Sprintf(`PRAGMA journal_mode = OFF;
CREATE TABLE symbol (id INTEGER PRIMARY KEY, name);
CREATE TABLE event (id INTEGER PRIMARY KEY, stack_id);
CREATE TABLE dispatch (id INTEGER PRIMARY KEY, symbol, start, end);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO event SELECT i, i FROM n;
INSERT INTO symbol SELECT id - 1, '%s' || id || '>()' FROM event WHERE id <= 40;
INSERT INTO dispatch SELECT id, (id - 1) %% 40, %d + id * %d, %[3]d + id * %[4]d + %[4]d / 2 FROM event;
CREATE VIEW kernels AS SELECT name, start, end, stack_id, 2 AS agent_abs_index, 1 AS queue_id, 7 AS pid, 7 AS tid,
 77824 AS grid_x, 1 AS grid_y, 1 AS grid_z, 256 AS workgroup_x, 1 AS workgroup_y, 1 AS workgroup_z,
 64 AS vgpr_count, 0 AS accum_vgpr_count, 32 AS sgpr_count, 4096 AS lds_size, 0 AS scratch_size
 FROM dispatch JOIN symbol ON symbol.id = dispatch.symbol JOIN event ON event.id = dispatch.id`,
		t.kernels, longName, t.firstNs, t.periodNs))
	return errors.Join(err, db.Close())
}
