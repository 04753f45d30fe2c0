package cmd

import (
	"bytes"
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv"
)

// The simulated GEMM draws 688 W for 499 of every 500 us, and the idle GPU 140 W. Throttled, it draws the cap.
const gemmWatts, idleWatts, capWatts = 686.9, 140, 750

type sensedFigures map[string]*float64

type reportedPower struct {
	Metrics sensedFigures
	GPUs    []struct {
		Metrics sensedFigures
		Users   []capture.Process
	}
	Steps []struct {
		MeanNs float64 `json:"mean_ns"`
		Energy *float64
	}
	Kernels, Ranges []struct {
		Name     string
		BusyNs   float64 `json:"busy_ns"`
		Metrics  sensedFigures
		Evidence []string
	}
	Straggler *struct{ Evidence []string }
	Captures  []struct{ Host string }
}

func powerIn(t *testing.T, args ...string) reportedPower {
	t.Helper()
	printed := mustRun(t, append([]string{"report", "--format", "json"}, args...)...).stdout
	return decodeInto[reportedPower](t, []byte(printed))
}

func wantAbout(t *testing.T, what string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s has no value, want %v", what, want)
	} else if !(math.Abs(*got-want) <= 0.015*want) {
		t.Errorf("%s is %v, want %v", what, *got, want)
	}
}

func recordSensors(t *testing.T, model, workload string, args ...string) {
	t.Helper()
	recordVirtually(t, append([]string{
		"--simulate", model, "--sim-workload", workload, "--interval", "65504", "--no-summary", "-o", "run.spm",
	}, args...)...)
}

func TestPowerIsTheSameInEveryOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("NODE_NAME", "node-17")
	t.Setenv("JENKINS_URL", "")
	recordSensors(t, "mi210", "gemm", "--duration", "600ms", "-o", "live.csv", "--detail", "gpu", "--every", "7ms")
	r := powerIn(t, "run.spm")
	for _, path := range []string{"run.spm", reduce(t, "run.spm", "200ms")} {
		m := powerIn(t, path).Metrics
		wantAbout(t, path+": power", m["power"], gemmWatts)
		wantAbout(t, path+": energy", m["energy"], 0.6*gemmWatts)
		wantAbout(t, path+": memory_used", m["memory_used"], 48<<30)
		wantAbout(t, path+": power_throttled", m["power_throttled"], 0)
	}
	wantAbout(t, "a window's energy", powerIn(t, "run.spm", "--from", "110ms", "--to", "330ms").Metrics["energy"],
		0.22*gemmWatts)
	wantAbout(t, "the live table's energy", new(readSheet(t, "live.csv").total("energy")), *r.Metrics["energy"])
	mustRun(t, "convert", "run.spm", "--detail", "gpu", "--every", "7ms", "-o", "later.csv")
	live, _ := os.ReadFile("live.csv")
	if later, err := os.ReadFile("later.csv"); err != nil || string(later) != string(live) {
		t.Errorf("record and convert made different tables: %v", err)
	}
	wantAbout(t, "a step's energy", r.Steps[0].Energy, gemmWatts*r.Steps[0].MeanNs/1e9)
	wantAbout(t, "a long range's energy", r.Ranges[0].Metrics["energy"], gemmWatts*r.Ranges[0].BusyNs/1e9)
	if k := r.Kernels[0]; k.Metrics["power"] != nil || k.Metrics["energy"] != nil {
		t.Errorf("%s is shorter than a reading, and has %v", k.Name, k.Metrics)
	}
	if r.Captures[0].Host != "node-17" {
		t.Errorf("the host is %q", r.Captures[0].Host)
	}
	mustRun(t, "convert", "run.spm", "-o", "run.json")
	trace, _ := os.ReadFile("run.json")
	wantText(t, string(trace), `"memory_temperature"`, `"(W)":686`)
	for rule, status := range map[string]int{
		"power>600W": 3, "power>0.7kW": 0, "energy>1kJ": 0, "temperature>70C": 3, "power_throttled>5%": 0,
		"kernel:.*:power>1": 2, "power>600B": 2,
	} {
		if got := run("report", "run.spm", "--fail-if", rule); got.status != status {
			t.Errorf("%s: status %d, want %d\n%s", rule, got.status, status, got.stderr)
		}
	}
}

func TestPerfettoReadsTheTrackOfPower(t *testing.T) {
	t.Chdir(t.TempDir())
	recordSensors(t, "mi210", "gemm", "--duration", "200ms", "--sim-fault", "throttle", "-o", "run.pftrace")
	const most = "SELECT 10 * CAST(MAX(value) / 10 + 0.5 AS INT) AS answer " +
		"FROM counter JOIN counter_track t ON track_id = t.id WHERE t.name LIKE "
	got := testenv.Perfetto(t, "run.pftrace", most+"'power'", most+"'power_throttled%'")
	if !slices.Equal(got, []string{"750", "100"}) {
		t.Errorf("%q", got)
	}
}

// In each round of 250 ms, the workload llm is idle for 42.
func TestIdleTimeDoesNotWaterThrottlingDown(t *testing.T) {
	t.Chdir(t.TempDir())
	recordSensors(t, "mi210", "llm", "--duration", "1060ms", "--sim-fault", "throttle")
	for _, path := range []string{"run.spm", reduce(t, "run.spm", "200ms")} {
		if printed := singleSpaced(mustRun(t, "report", path).stdout); !regexp.MustCompile(
			`The GPU was throttled by the power cap for (9[89]|100)[.\d]*% of its time at work`).MatchString(printed) {
			t.Error(printed)
		}
	}
	// A throttled round is 312 ms at the cap and 42 ms idle.
	mustRun(t, "convert", "run.spm", "--table", "steps", "-o", "steps.csv")
	table, _ := os.ReadFile("steps.csv")
	rows, _ := csv.NewReader(bytes.NewReader(table)).ReadAll()
	joules, _ := strconv.ParseFloat(rows[2][slices.Index(rows[0], "energy")], 64)
	wantAbout(t, "the second step's energy", &joules, 0.31*capWatts+0.042*idleWatts)
}

func TestAPartOfARecordingHasItsPowerAndItsUsers(t *testing.T) {
	t.Chdir(t.TempDir())
	recordSensors(t, "mi210", "gemm", "--duration", "900ms", "--sim-fault", "neighbour", "--rotate", "300ms")
	pieces, _ := filepath.Glob("run.0*.spm")
	wantAbout(t, "the energy of all the pieces", powerIn(t, pieces...).Metrics["energy"], 0.9*gemmWatts)
	recordSensors(t, "mi210", "gemm", "--duration", "900ms", "--sim-fault", "neighbour", "--ring", "200ms")
	for _, path := range []string{pieces[1], "run.spm"} {
		g := powerIn(t, path).GPUs[0]
		wantAbout(t, path+": power", g.Metrics["power"], gemmWatts)
		if len(g.Users) != 2 || !g.Users[1].Other {
			t.Errorf("%s has the users %+v", path, g.Users)
		}
	}
}

// The file stands for users' captures, and must never be rewritten. It is of a throttled GEMM beside a neighbour.
func TestAReducedCaptureWithReadingsOpens(t *testing.T) {
	r := powerIn(t, filepath.Join(testenv.Root(), "internal/capture/testdata/v2-readings.spm"))
	wantAbout(t, "power", r.Metrics["power"], capWatts)
	wantAbout(t, "a step's energy", r.Steps[0].Energy, capWatts*0.00749)
	if users := r.GPUs[0].Users; len(users) != 2 || users[1].SlurmJob != "77" {
		t.Errorf("%+v", users)
	}
}

func TestPartitionsDoNotCountTheirBoardsEnergyTwice(t *testing.T) {
	t.Chdir(t.TempDir())
	recordSensors(t, "mi300x-qpx:4", "idle", "--duration", "200ms")
	r := powerIn(t, "run.spm")
	wantAbout(t, "the energy of all four", r.Metrics["energy"], 0.2*idleWatts)
	wantAbout(t, "the power of one", r.GPUs[3].Metrics["power"], idleWatts)
	mustRun(t, "convert", "run.spm", "--detail", "gpu", "--every", "50ms", "-o", "run.csv")
	wantAbout(t, "the table's energy", new(readSheet(t, "run.csv").total("energy")), 0.2*idleWatts)
	wantText(t, singleSpaced(mustRun(t, "report", "run.spm", "--full").stdout), "is of the whole board")
}

func TestThrottlingIsNamedFromItsEvidence(t *testing.T) {
	for fault, cause := range map[string]string{"throttle": "the power cap", "overheat": "heat", "slow": ""} {
		t.Chdir(t.TempDir())
		recordSensors(t, "mi210:3", "train", "--duration", "200ms", "--sim-fault", fault+":1")
		printed := singleSpaced(mustRun(t, "report", "run.spm").stdout)
		wantText(t, printed, "The straggler is GPU 1")
		if cause == "" {
			if strings.Contains(printed, "throttled") {
				t.Errorf("no GPU was throttled:\n%s", printed)
			}
			continue
		}
		wantText(t, singleSpaced(mustRun(t, "report", "run.spm", "--kernel", "gemm_tile_backward").stdout),
			"1 of the 3 GPUs was throttled by "+cause)
		wantText(t, printed, "GPU 1 was throttled by "+cause, "it is throttled by "+cause, "against 0% on")
	}
	t.Chdir(t.TempDir())
	recordSensors(t, "mi210", "gemm", "--duration", "200ms", "--sim-fault", "throttle")
	r := powerIn(t, "run.spm")
	wantAbout(t, "power", r.Metrics["power"], capWatts)
	wantAbout(t, "power_throttled", r.Metrics["power_throttled"], 1)
	wantText(t, strings.Join(r.Kernels[0].Evidence, " "), "of its peak: the GPU was throttled by the power cap")
}

func TestSomeoneElsesProcessIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	recordSensors(t, "mi210:2", "gemm", "--duration", "600ms", "--sim-fault", "neighbour:1@300ms")
	const warning = "GPU 1: Besides the application, neighbour (process 4242, user guest, Slurm job 77)"
	for _, path := range []string{"run.spm", reduce(t, "run.spm", "100ms")} {
		wantText(t, singleSpaced(mustRun(t, "report", path).stdout), warning)
	}
	r := powerIn(t, "run.spm", "--to", "250ms")
	if users := r.GPUs[1].Users; len(users) != 1 || users[0].Other {
		t.Errorf("before the neighbour came, the users were %+v", users)
	}
}

func TestATriggerOnASensor(t *testing.T) {
	t.Chdir(t.TempDir())
	r := recordVirtually(t, "--simulate", "mi210", "--sim-workload", "gemm", "--interval", "65504", "--duration", "1s",
		"--sim-fault", "overheat@500ms", "--ring", "200ms", "--trigger", "temperature>95C", "-o", "run.spm")
	wantText(t, r.stderr, "the trigger temperature>95C fired on GPU 0: the value was 100 C")
}
