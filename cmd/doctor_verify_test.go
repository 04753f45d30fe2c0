package cmd

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/doctor"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// membersOf returns the files in a bundle.
func membersOf(t *testing.T, bundle string) map[string][]byte {
	t.Helper()
	archive, err := zip.OpenReader(bundle)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	members := map[string][]byte{}
	for _, member := range archive.File {
		file, err := member.Open()
		if err == nil {
			members[member.Name], err = io.ReadAll(file)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return members
}

func TestVerifyFailsAndReplaysAlike(t *testing.T) {
	t.Chdir(t.TempDir())
	taken := run("doctor", "--verify", "--simulate", "mi300x-cpx", "--sim-fault", "ghost-cu", "-o", "b.zip")
	replayed := run("doctor", "--replay", "b.zip")
	wantText(t, taken.stdout, "proves only the plumbing", "64 positions count, for 38 CUs", "Wrote b.zip")
	_, table, _ := strings.Cut(replayed.stdout, "EXPECTED")
	if taken.status != 1 || replayed.status != 1 || table == "" || !strings.Contains(taken.stdout, table) {
		t.Errorf("taken: %+v\nreplayed: %+v", taken, replayed)
	}
	if err := os.WriteFile("default.spm", membersOf(t, "b.zip")["default.spm"], 0o644); err != nil {
		t.Fatal(err)
	}
	wantText(t, mustRun(t, "report", "--full", "default.spm").stdout, "rocspm_matrix")
}

// verifyOnMock starts a verification on AMD's runtime. finish returns its JSON and its exit status.
func verifyOnMock(t *testing.T, m *mockkfd.Mock, bundle string) (_ *os.Process, finish func() (string, int)) {
	t.Helper()
	scratch := t.TempDir()
	var stdout, stderr bytes.Buffer
	c := m.Command(testenv.Binary(t), "doctor", "--verify", "--allow-unsupported", "--format", "json", "-o", bundle)
	c.Env, c.Stdout, c.Stderr = append(c.Env, "TMPDIR="+scratch, "API_TOKEN=hunter2hunter2"), &stdout, &stderr
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c.Process, func() (string, int) {
		_ = c.Wait() // the status tells
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
		if order := m.Order(0); !strings.HasSuffix(strings.TrimSuffix(order, " unlock"), "release ptl-on") ||
			strings.Count(order, "start") != strings.Count(order, "stop") ||
			strings.Count(order, "lock") != 2*strings.Count(order, "unlock") {
			t.Errorf("the driver saw %q\n%s", order, &stderr)
		}
		return stdout.String(), c.ProcessState.ExitCode()
	}
}

// The mock executes no kernel, and its counts mean nothing. So AMD's runtimes must load and dispatch the kernels,
// and then nothing may be confirmed.
func TestVerifyOnTheRealRuntimes(t *testing.T) {
	for name, c := range map[string]struct {
		mock   mockkfd.Config
		passes int
	}{
		"ROCm 6, gfx942": {mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300XCPX}}, 4},
		"ROCm 6, gfx90a": {mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI210}, RefuseLock: true}, 3},
		"ROCm 7, gfx950": {mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI355XCPX}, ROCm7: true, RefuseLock: true}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			c.mock.KnownKernels, c.mock.NoLoss = true, true
			m, bundle := mockkfd.New(t, c.mock), filepath.Join(t.TempDir(), "b.zip")
			_, finish := verifyOnMock(t, m, bundle)
			out, status := finish()
			var d doctor.Diagnosis
			if err := json.Unmarshal([]byte(out), &d); err != nil || status != 1 || !d.PlumbingOnly || d.Simulated {
				t.Fatalf("status %d, %v: %s", status, err, out)
			}
			for _, f := range d.Findings {
				if ok := f.Status == doctor.OK; f.Comparison != nil && ok || f.Check == "kernels traced" && !ok {
					t.Errorf("%+v", f)
				}
			}
			if failed, _ := checksWith(t, out, doctor.Fail); !slices.Contains(failed, "other work") {
				t.Errorf("only these failed: %q", failed)
			}

			// Each child gave its queue up. Without the lock, the library switched counting on in it.
			var queues, counting int
			for _, e := range m.Events("destroy-queue", "dispatch") {
				queues, counting = queues+min(e.Fields["dispatches"], 1), counting+e.Fields["counting"]
			}
			if want := map[bool]int{false: 1, true: 3}[c.mock.RefuseLock]; queues != c.passes || counting != want {
				t.Errorf("%d queues ran kernels, and %d had counting switched on", queues, counting)
			}

			members := membersOf(t, bundle)
			wantLDSOfKernel(t, members["default.spm"], "rocspm_lds", 16<<10)
			host, _ := os.Hostname()
			for name, data := range members {
				for _, private := range []string{"hunter2", `"` + host + `"`, os.TempDir() + "/", "abc000", "0000:10"} {
					if bytes.Contains(data, []byte(private)) {
						t.Errorf("%s holds %q", name, private)
					}
				}
			}
		})
	}
}

// wantLDSOfKernel checks what the in-app library read from a kernel's packets.
func wantLDSOfKernel(t *testing.T, file []byte, name string, want uint32) {
	t.Helper()
	source, err := capture.NewReader(bytes.NewReader(file), "the pass")
	var got uint32
	if err == nil {
		_, err = capture.Copy(t.Context(), capture.Visitor(func(r capture.Record) error {
			if trace, ok := r.(*capture.Trace); ok {
				if i := slices.IndexFunc(trace.Kernels, func(k capture.Kernel) bool { return k.Name == name }); i >= 0 {
					got = trace.Kernels[i].Resources.LDSBytes
				}
			}
			return nil
		}), source, nil)
	}
	if err != nil || got != want {
		t.Errorf("%s has %d bytes of LDS: %v", name, got, err)
	}
}

func TestVerifyStopsAtAKernelThatHangs(t *testing.T) {
	for _, interrupt := range []bool{false, true} {
		m := mockkfd.New(t, mockkfd.Config{
			GPUs: []mockkfd.Model{mockkfd.MI300XCPX}, KnownKernels: true, HangKernel: 410, OtherUsers: 2,
		})
		bundle := filepath.Join(t.TempDir(), "b.zip")
		process, finish := verifyOnMock(t, m, bundle)
		if interrupt {
			for begun := time.Now(); len(m.Events("start")) < 2 && time.Since(begun) < time.Minute; {
				time.Sleep(5 * time.Millisecond)
			}
			_ = process.Signal(syscall.SIGTERM)
		}
		out, status := finish()
		_, err := os.Stat(bundle)
		if starts := len(m.Events("start")); starts != 2 || (err != nil) != interrupt {
			t.Errorf("sampling began %d times, and the bundle: %v", starts, err)
		}
		if interrupt {
			if status != 128+int(syscall.SIGTERM) {
				t.Errorf("status %d", status)
			}
			continue
		}
		failed, details := checksWith(t, out, doctor.Fail)
		if status != 1 || !slices.Equal(failed, []string{"kernels' results"}) {
			t.Errorf("status %d: %s", status, out)
		}
		wantText(t, details, "running rocspm_read", "did not finish a packet within 2s")
		wantText(t, string(membersOf(t, bundle)["findings.json"]), `"other_processes": 2`)
	}
}
