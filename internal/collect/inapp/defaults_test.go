package inapp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// graphActivities are the counts of hip.c's "two-kinds", in a cycle of one instance. An MI300X has 9.5 compute
// units in an SE, with 4 matrix units each, and its 128 L2 channels can read 0.154 lines of 128 bytes in a cycle.
var graphActivities = []mockkfd.Activity{
	{"SQ_CYCLES": 1},
	{ // gemm_tile keeps the matrix units 79% busy, and uses 6% of the bandwidth.
		"SQ_CYCLES": 1, "CPF_CPF_STAT_BUSY": 1, "SQ_BUSY_CU_CYCLES": 9.5, "SQ_WAVE_CYCLES": 19, "SQ_WAIT_ANY": 4,
		"SQ_ACTIVE_INST_VALU": 2, "SQ_VALU_MFMA_BUSY_CYCLES": 30, "SQ_LDS_IDX_ACTIVE": 3, "TA_TA_BUSY": 0.2,
		"TCC_EA0_RDREQ": 0.01, "TCC_BUBBLE": 0.01,
	},
	{ // copy_rows uses 81% of the bandwidth, and no matrix unit.
		"SQ_CYCLES": 1, "CPF_CPF_STAT_BUSY": 1, "SQ_BUSY_CU_CYCLES": 9.5, "SQ_WAVE_CYCLES": 38, "SQ_WAIT_ANY": 30,
		"SQ_ACTIVE_INST_VALU": 0.5, "TA_TA_BUSY": 0.5,
		"TCC_EA0_RDREQ": 0.1, "TCC_BUBBLE": 0.1, "TCC_EA0_WRREQ": 0.05, "TCC_EA0_WRREQ_64B": 0.05,
	},
}

// This is the command that most people type, with no flags, on each ROCm that they may have.
func TestRecordWithNoFlags(t *testing.T) {
	t.Parallel()
	for _, machine := range []struct {
		name          string
		rocm7, rocm10 bool
	}{{"ROCm6", false, false}, {"ROCm7", true, false}, {"ROCm10", true, true}} {
		t.Run(machine.name, func(t *testing.T) {
			c := mockkfd.Config{
				ROCm7: machine.rocm7, RefuseLock: true, NoLoss: true,
				KernelTime: 500 * time.Microsecond, Activities: graphActivities,
			}
			m, dir := mockkfd.New(t, c), t.TempDir()
			writeGraphApp(t, dir, m.Args(plain.gpuProgram(t, "hip", c), "two-kinds", kernels(t)), machine.rocm10)
			rocspm := func(args ...string) string {
				cmd := m.Command(testenv.Binary(t), args...)
				cmd.Dir, cmd.Env = dir, append(cmd.Env, "DEBUG_CLR_AQL_DEV_QUEUE=1") // as in AMD's images
				return stderrOf(t, cmd)
			}

			summary := rocspm("record", "--", "./graph-app")
			captures, _ := filepath.Glob(filepath.Join(dir, "*.spm"))
			if len(captures) != 1 {
				t.Fatalf("the captures are %v\n%s", captures, summary)
			}
			checkEveryKernelIsNamed(t, m, captures[0])
			verdicts := regexp.MustCompile(`(?s)matrix-bound [^\n]* gemm_tile\n.*memory-bound [^\n]* copy_rows\n`)
			if !verdicts.MatchString(summary) || strings.Contains(summary, "missing") {
				t.Error(summary)
			}

			rocspm("convert", captures[0], "-o", "run.parquet")
			checkSumsInPolars(t, m, filepath.Join(dir, "run.parquet"))
		})
	}
}

// writeGraphApp writes a script that runs a command, with its queues made as on ROCm 10.2 if that is asked for.
func writeGraphApp(t *testing.T, dir string, command []string, rocm10 bool) {
	script := "#!/bin/sh\n"
	if rocm10 {
		script += fmt.Sprintf("export LD_PRELOAD=$LD_PRELOAD:%s:%s\n",
			plain.program(t, "rocm10", "-shared"), plain.program(t, "hip10", "-shared"))
	}
	script += "exec '" + strings.Join(command, "' '") + "'\n"
	must(t, os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o600))
	// A file that this process has written could be busy in a child that another test is starting.
	must(t, failure(exec.Command(testenv.Program(t, "install"), dir+"/script", dir+"/graph-app")))
}

func checkEveryKernelIsNamed(t *testing.T, m *mockkfd.Mock, path string) {
	t.Helper()
	trace, _ := readCapture(t, path)
	gemms, copies := len(named(trace, "_Z9gemm_tilev")), len(named(trace, "_Z9copy_rowsv"))
	if nameless := len(named(trace, "(unknown kernel)")); gemms != 20*8 || copies != 20*4 || nameless > 0 {
		t.Errorf("%d gemm_tile, %d copy_rows and %d kernels without a name", gemms, copies, nameless)
	}
	checkCounting(t, m, 1)
}

// checkSumsInPolars compares the plain sum of each column of counts with what the mock GPU counted.
func checkSumsInPolars(t *testing.T, m *mockkfd.Mock, path string) {
	t.Helper()
	const script = "import sys, polars as pl\n" +
		"for column in pl.read_parquet(sys.argv[1]).iter_columns():\n" +
		"    if column.name[0].isupper(): print(column.name, column.sum())"
	out, err := exec.Command(testenv.Python(t, "polars"), "-c", script, path).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	column := regexp.MustCompile(`^(\w+?)(?:_se(\d+))?(?:_i(\d+))? (-?\d+)\n$`)
	var largest int64
	for line := range strings.Lines(string(out)) {
		parts := column.FindStringSubmatch(line)
		if parts == nil {
			t.Fatalf("Polars says %q", line)
		}
		se, err := strconv.Atoi(parts[2])
		if err != nil {
			se = -1
		}
		instance, _ := strconv.Atoi(parts[3])
		want := m.Total(parts[1], se, instance)
		if parts[4] != fmt.Sprint(want) {
			t.Errorf("Polars sums %s, and the GPU counted %d", strings.TrimSpace(line), want)
		}
		largest = max(largest, want)
	}
	if largest < 1<<32 {
		t.Errorf("the largest sum is %d, which would not overflow a narrow column", largest)
	}
}
