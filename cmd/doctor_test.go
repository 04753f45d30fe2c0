package cmd

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/driver/doctor"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// checksWith returns the checks that doctor's JSON gives a status, and all its details.
func checksWith(t *testing.T, stdout string, status doctor.Status) (checks []string, details string) {
	t.Helper()
	var d doctor.Diagnosis
	if err := json.Unmarshal([]byte(stdout), &d); err != nil {
		t.Fatalf("%v in %q", err, stdout)
	}
	for _, f := range d.Findings {
		details += f.Detail + "\n"
		if f.Status == status {
			checks = append(checks, f.Check)
		}
	}
	return checks, details
}

func TestEachSelfTestCheckCanFail(t *testing.T) {
	t.Chdir(t.TempDir())
	for fault, want := range map[string][]string{
		"merge":        nil,
		"wrong-clock":  {"timestamp clock"},
		"wrong-cycles": {"SQ_CYCLES"},
		"high-half":    {"SQ high halves"},
		"silent-xcc":   {"all XCCs streaming"},
		"ghost-cu":     {"harvested instances"},
		"lost-tail":    {"drained tail"},
		"stop-hangs":   {"recording"},
	} {
		taken := run("doctor", "--self-test", "--simulate", "mi300x-qpx", "--sim-fault", fault,
			"-o", "b.zip", "--force", "--format", "json")
		for _, r := range []result{taken, run("doctor", "--replay", "b.zip", "--format", "json")} {
			failed, _ := checksWith(t, r.stdout, doctor.Fail)
			if !slices.Equal(failed, want) || r.status != len(want) {
				t.Errorf("%s: %+v", fault, r)
			}
		}
	}
}

func TestDoctorRefusesAnUnknownModel(t *testing.T) {
	if r := run("doctor", "--simulate", "mi3000"); r.status != 1 || !strings.Contains(r.stdout, "mi3000") {
		t.Errorf("%+v", r)
	}
}

func TestSelfTestOfAnIdleGPUClaimsNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, "doctor", "--self-test", "--simulate", "mi355x-cpx", "--sim-workload", "idle", "--format", "json")
	got, _ := checksWith(t, r.stdout, doctor.Unsettled)
	if !slices.Equal(got, []string{"machine", "SQ high halves", "harvested instances"}) {
		t.Errorf("unsettled: %v", got)
	}
}

func TestBundleHoldsNothingPrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("API_TOKEN", "hunter2hunter2")
	r := mustRun(t, "doctor", "--self-test", "--simulate", "mi300x-cpx", "-o", "b.zip")
	wantText(t, r.stdout, "Simulated", "Wrote b.zip")
	archive, err := zip.OpenReader("b.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	host, _ := os.Hostname()
	for name, want := range map[string]string{
		"findings.json": `"simulated": true`,
		"packets.txt":   "SET_UCONFIG_REG",
		"samples.spm":   "SQ_CYCLES_se0",
	} {
		data, err := fs.ReadFile(archive, name)
		if err != nil || !strings.Contains(string(data), want) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
		for _, private := range []string{"hunter2", `"` + host + `"`, testenv.Scratch(), os.Args[0], "GPU-5151"} {
			if strings.Contains(string(data), private) {
				t.Errorf("%s holds %q", name, private)
			}
		}
	}
	wantText(t, run("doctor", "--replay", os.Args[0]).stderr, "is not a bundle")
}

func TestDoctorOnTheRealRuntime(t *testing.T) {
	for name, c := range map[string]struct {
		mock        mockkfd.Config
		status      doctor.Status
		check, cure string
	}{
		"healthy":        {mockkfd.Config{}, doctor.OK, "profiler lock", "every process"},
		"no capability":  {mockkfd.Config{RefuseLock: true}, doctor.Warn, "profiler lock", "setcap"},
		"other profiler": {mockkfd.Config{BusyLocks: 1000}, doctor.Fail, "profiler lock", "will be refused"},
		"no permission":  {mockkfd.Config{OpenError: syscall.EACCES}, doctor.Fail, "device permissions", "render"},
		"no version":     {mockkfd.Config{Minimal: true}, doctor.Warn, "driver version", "amdgpu-dkms"},
		"SR-IOV": {
			mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300XVF}}, doctor.Fail, "virtualization", "bare metal",
		},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := mockkfd.New(t, c.mock).Command(testenv.Binary(t), "doctor", "--format", "json").Output()
			checks, details := checksWith(t, string(out), c.status)
			if !slices.Contains(checks, c.check) || (err != nil) != (c.status == doctor.Fail) {
				t.Errorf("%v: %s", err, out)
			}
			wantText(t, details, c.cure, "hsa_amd_spm_set_dest_buffer")
		})
	}
}

func TestTheRuntimeIsFoundInAWheel(t *testing.T) {
	m, venv := mockkfd.New(t, mockkfd.Config{}), t.TempDir()
	wheel := filepath.Join(venv, "lib/python3.12/site-packages/_rocm_sdk_core")
	if err := errors.Join(os.MkdirAll(wheel, 0o755), os.Symlink(testenv.ROCm(t)+"/lib", wheel+"/lib")); err != nil {
		t.Fatal(err)
	}
	m.Env = append(m.Env, "LD_LIBRARY_PATH=", "ROCM_PATH=", "VIRTUAL_ENV="+venv)
	output := func(args ...string) string {
		out, err := m.Command(testenv.Binary(t), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	path := wheel + "/lib/libhsa-runtime64.so.1"
	wantText(t, output("doctor"), path, "found in $VIRTUAL_ENV")
	wantText(t, output("doctor", "--format", "json"), `"detail": "`+path+`"`, `"found_in": "$VIRTUAL_ENV (`+venv)
	output("record", "--duration", "20ms", "-o", filepath.Join(venv, "run.spm"))
	if got := m.Order(0); !strings.HasSuffix(got, mockkfd.FullOrder) {
		t.Errorf("the driver saw %q", got)
	}
}
