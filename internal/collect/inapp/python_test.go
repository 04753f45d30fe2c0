package inapp

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// The Python package loads the library with dlopen, and attaches it to one recorder after another.
func TestPythonRecordsItsOwnProcess(t *testing.T) {
	t.Parallel()
	const unrecordedGrid = 63 * 256
	for _, c := range []struct {
		name, scenario string
		rocm7, locked  bool
		// timed is how many kernels must have been given a signal, and packets how many must have switched counting on.
		timed, packets int
	}{
		{name: "sweep", scenario: "sweep", timed: 80, packets: 2},
		{name: "sweep with the lock on ROCm 7", scenario: "sweep", rocm7: true, locked: true, timed: 80},
		{name: "first use", scenario: "first_use", timed: 20, packets: 1},
		{name: "interrupted", scenario: "interrupted", timed: 10, packets: 1},
		{name: "only import", scenario: "only_import"},
		{name: "late", scenario: "late"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			config := mockkfd.Config{
				ROCm7: c.rocm7, RefuseLock: !c.locked, NoLoss: true, LogKernels: true,
				KernelTime: 2 * time.Millisecond, Activities: graphActivities,
			}
			m, hip := mockkfd.New(t, config), testenv.ROCm(t)+"/lib/libamdhip64.so"
			if c.rocm7 {
				hip = testenv.ROCm7(t) + "/lib/libamdhip64.so.7"
			}
			script := filepath.Join(testenv.Root(), "python", "tests", "on_hip.py")
			cmd := m.Command(testenv.Python(t, "pyarrow"), script, c.scenario, hip, kernels(t))
			cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Env, testenv.PythonPackage(t)...)
			stderrOf(t, cmd)

			timed, packets := 0, 0
			for _, e := range m.Events("kernel", "counting") {
				switch {
				case e.PID != cmd.Process.Pid:
				case e.Kind == "counting":
					packets++
				case e.Fields["grid"] == unrecordedGrid && e.Fields["signal"] == 1:
					t.Errorf("a kernel was given a signal outside a recording: %v", e.Text)
				default:
					timed += e.Fields["signal"]
				}
			}
			if timed < c.timed || packets != c.packets {
				t.Errorf("%d kernels were timed and %d packets switched counting on, want %d and %d",
					timed, packets, c.timed, c.packets)
			}
		})
	}
}
