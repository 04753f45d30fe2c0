package cmd

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

type reportedSteps struct {
	Schema int
	Steps  []struct {
		GPU, Count, Kernels int
		Name                string
		MeanNs              int64 `json:"mean_ns"`
		Budget              map[string]int64
	}
	Actions []struct {
		SavesNs int64 `json:"saves_ns"`
		Kernels []string
		Advice  string
	}
	Kernels []struct {
		Name  string
		Calls int
	}
}

func stepsIn(t *testing.T, args ...string) reportedSteps {
	t.Helper()
	printed := mustRun(t, append([]string{"report", "--format", "json"}, args...)...).stdout
	return decodeInto[reportedSteps](t, []byte(printed))
}

func wantBrief(t *testing.T, printed string, parts ...string) {
	t.Helper()
	if lines := strings.Count(printed, "\n"); lines > 40 {
		t.Errorf("%d lines:\n%s", lines, printed)
	}
	wantText(t, singleSpaced(printed), parts...)
}

func TestTheStepsOfDecoding(t *testing.T) {
	t.Chdir(t.TempDir())
	closing := recordVirtually(t, "--simulate", "mi300x-cpx", "--sim-workload", "decode", "--duration", "150ms",
		"-o", "run.spm").stderr
	r := stepsIn(t, "run.spm")
	if r.Schema != 1 || len(r.Steps) != 1 || len(r.Actions) < 3 {
		t.Fatalf("%+v", r)
	}
	step := r.Steps[0]

	t.Run("the budget adds up", func(t *testing.T) {
		// The rarest kernel runs once in each step, and the recording may end within one.
		rarest, sumNs := r.Kernels[0].Calls, int64(0)
		for _, k := range r.Kernels {
			rarest = min(rarest, k.Calls)
		}
		for _, ns := range step.Budget {
			sumNs += ns
		}
		if step.Name != "decode" || max(step.Count-rarest, rarest-step.Count) > 1 || sumNs != step.MeanNs {
			t.Errorf("%+v, and the rarest kernel has %d calls", step, rarest)
		}
	})
	t.Run("actions are ranked, and suit the user", func(t *testing.T) {
		var sumNs int64
		for i, a := range r.Actions {
			sumNs += a.SavesNs
			library := len(a.Kernels) > 0 && strings.HasPrefix(a.Kernels[0], "Cijk") &&
				!strings.Contains(a.Advice, "Fuse")
			if i > 0 && a.SavesNs > r.Actions[i-1].SavesNs || library != strings.Contains(a.Advice, "TunableOp") {
				t.Errorf("action %d: %+v", i, a)
			}
		}
		if sumNs >= step.MeanNs {
			t.Errorf("the actions save %d ns of %d", sumNs, step.MeanNs)
		}
	})
	t.Run("the report and the summary lead with it", func(t *testing.T) {
		for _, printed := range []string{closing, mustRun(t, "report", "run.spm").stdout} {
			wantBrief(t, printed, strconv.Itoa(step.Count)+" steps (decode) of", "waiting for the host", "To gain most")
		}
		wantText(t, mustRun(t, "report", "run.spm", "--kernel", "paged").stdout,
			"limited by", "Roofline:", "Inside paged", "XCCs and L2 channels while it runs")
		wantText(t, mustRun(t, "report", "run.spm", "--step", "absent").stdout, "matches --step", "the whole run")
	})
	t.Run("a reduced capture keeps them", func(t *testing.T) {
		mustRun(t, "convert", "run.spm", "-o", "small.spm", "--resolution", "10ms")
		if got := stepsIn(t, "small.spm").Steps; !reflect.DeepEqual(got, r.Steps) {
			t.Errorf("got %+v\nwant %+v", got, r.Steps)
		}
		mustRun(t, "convert", "small.spm", "-o", "small.csv")
		mustRun(t, "convert", "run.spm", "-o", "whole.csv", "--every", "10ms", "--detail", "gpu")
		sameFiles(t, "small", "whole", ".steps.csv")
		wantText(t, mustRun(t, "convert", "small.spm", "-o", "job/").stderr,
			strconv.Itoa(step.Count)+" steps to job.steps")
		wantText(t, run("report", "small.spm", "--step", "decode").stderr, "give a full capture")
	})
	t.Run("the table and the trace have each", func(t *testing.T) {
		mustRun(t, "convert", "run.spm", "-o", "run.csv", "--every", "10ms", "--detail", "gpu")
		mustRun(t, "convert", "run.spm", "-o", "run.json")
		rows := sure(csv.NewReader(sure(os.Open("run.steps.csv"))).ReadAll())
		for part, meanNs := range step.Budget {
			var sumNs int64
			for _, row := range rows[1:] {
				sumNs += sure(strconv.ParseInt(row[slices.Index(rows[0], part+"_ns")], 10, 64))
			}
			if got := sumNs / int64(step.Count); len(rows)-1 != step.Count || max(got-meanNs, meanNs-got) > 1 {
				t.Errorf("%s: %d ns over %d rows, want %d over %d", part, got, len(rows)-1, meanNs, step.Count)
			}
		}
		if got := strings.Count(string(contentOf(t, "run.json")), `"cat":"step"`); got != step.Count {
			t.Errorf("the trace has %d steps, want %d", got, step.Count)
		}
	})
}

func TestALiveReducedCaptureHasSteps(t *testing.T) {
	path := filepath.Join(t.TempDir(), "small.spm")
	closing := recordVirtually(t, "--simulate", "mi300x-cpx:8", "--sim-workload", "decode", "--duration", "60ms",
		"--interval", "32768", "--resolution", "10ms", "-o", path).stderr
	if all := stepsIn(t, path).Steps; len(all) != 8 || all[0].Count < 10 {
		t.Errorf("%+v", all)
	}
	wantBrief(t, closing, "on each of 8 GPUs")
	wantBrief(t, mustRun(t, "report", path).stdout, "on each of 8 GPUs")
}

func TestEveryReportWithoutFlagsIsBrief(t *testing.T) {
	for _, input := range sure(filepath.Glob(fixedInput("*.spm"))) {
		wantBrief(t, run("report", input).stdout)
	}
}

// Each step has 400 us at 80% of the matrix units, 400 us at 80% of the bandwidth, and a wait of 200 us. The last has
// no wait. Going from 80% of a peak to the 90% that tuning reaches saves a ninth.
func TestAKnownBudgetAndItsActions(t *testing.T) {
	r := stepsIn(t, stepping(t, 10, 1))
	want := map[string]int64{"matrix": 400e3, "bandwidth": 400e3, "host_wait": 180e3}
	if s := r.Steps[0]; s.Count != 10 || s.Kernels != 3 || !reflect.DeepEqual(s.Budget, want) || len(r.Actions) != 3 {
		t.Fatalf("%+v", r)
	}
	for i, wantNs := range []int64{180e3, 400_000 / 9, 400_000 / 9} {
		if got := r.Actions[i].SavesNs; max(got-wantNs, wantNs-got) > 1000 {
			t.Errorf("action %d saves %d ns, want %d", i, got, wantNs)
		}
	}
}

func TestOnlyEagerKernelsAreToldToUseAGraph(t *testing.T) {
	for _, inGraph := range []bool{false, true} {
		// The kernels are too short to be seen, and any load between them would be untraced work.
		r := made.Recording{XCCs: 1, Length: 10 * time.Millisecond, Load: made.Steady(made.Load{})}
		for i := range int64(400) {
			beginNs := made.StartNs + 1e6 + i*15e3 + i/40*200e3
			k := capture.Kernel{Name: "tiny", LaunchNs: beginNs - 1e3, BeginNs: beginNs, EndNs: beginNs + 3e3}
			if i%40 == 0 {
				k.Name = "first"
			} else if inGraph {
				k.LaunchNs = r.Trace.Kernels[i-1].LaunchNs
			}
			r.Trace.Kernels = append(r.Trace.Kernels, k)
		}
		h, records := r.Make()
		path := made.Save(t, "run.spm", h, records)
		if printed := mustRun(t, "report", path).stdout; strings.Contains(printed, " graph") == inGraph {
			t.Errorf("in a graph: %v\n%s", inGraph, printed)
		}
	}
}

func TestAKernelsPageHasItsOwnImbalance(t *testing.T) {
	const ms = time.Millisecond
	r := made.Recording{Length: 10 * ms, Load: func(p made.Place) made.Load {
		if p.XCC == 3 && p.At < ms {
			return made.Load{Read: 0.25}
		}
		return made.Load{Read: 0.5}
	}}
	r.Trace.Kernels = []capture.Kernel{
		{Name: "uneven", BeginNs: made.StartNs, EndNs: made.StartNs + 1e6},
		{Name: "level", BeginNs: made.StartNs + 1e6, EndNs: made.StartNs + 10e6},
	}
	h, records := r.Make()
	path := made.Save(t, "run.spm", h, records)
	wantText(t, mustRun(t, "report", path, "--kernel", "uneven").stdout, "XCC 3 counts 0.50 times")
	wantText(t, mustRun(t, "report", path, "--kernel", "level").stdout, "stands out from its peers",
		"On the memory side of the ridge, at 50% of the roof")
}

// GPU 1 is slow, so it spends most of its time in prefill, while GPU 0 spends most in decoding.
func TestUnlikeStepsOfGPUsAreNotPooled(t *testing.T) {
	said := recordVirtually(t, "--simulate", "mi300x-cpx:2", "--sim-fault", "slow:1", "--duration", "200ms",
		"--interval", "32768", "-o", filepath.Join(t.TempDir(), "run.spm")).stderr
	wantBrief(t, said, "32 steps of", "between 2.50 ms on GPU 0 and 3.75 ms on GPU 1", "Other steps")
}

// The workload's steps take 3.4 ms, of which 0.2 ms are a wait for the host. Its kernels are not traced in a pause.
func TestAPauseIsNoWaitForTheHost(t *testing.T) {
	t.Chdir(t.TempDir())
	flags := []string{"--simulate", "mi300x-cpx", "--sim-workload", "decode", "-P", "0:40ms:1", "-P", "1500ms:40ms:1"}
	recordVirtually(t, append(flags, "-o", "full.spm")...)
	recordVirtually(t, append(flags, "--resolution", "10ms", "-o", "reduced.spm")...)
	for _, path := range []string{"full.spm", "reduced.spm"} {
		r := stepsIn(t, path)
		if len(r.Steps) != 1 || r.Steps[0].MeanNs > 3.5e6 || r.Steps[0].Budget["host_wait"] > 0.25e6 {
			t.Errorf("%s: %+v", path, r.Steps)
		}
		type gaps struct {
			Gaps []struct {
				DurationNs int64 `json:"duration_ns"`
			}
		}
		listed := decodeInto[gaps](t, []byte(mustRun(t, "report", path, "--gaps", "--format", "json").stdout)).Gaps
		if len(listed) == 0 || listed[0].DurationNs == 0 || listed[0].DurationNs > 100e6 {
			t.Errorf("%s has the gaps %+v", path, listed)
		}
	}
}
