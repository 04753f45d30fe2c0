package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

// gateReport is the keys of a report that these tests read, with the command's status.
type gateReport struct {
	status   int
	Checks   []gateCheck `json:"fail_if"`
	Baseline struct {
		Before, After struct {
			Runs    int
			LeftOut struct {
				Steps int   `json:"warm_up_steps"`
				Ns    int64 `json:"warm_up_ns"`
			} `json:"left_out"`
		}
		Steps []struct {
			AddedNs int64 `json:"added_ns"`
			Causes  []gateCause
		}
	}
}

type gateCheck struct {
	Rule, Outcome, Reason string
	Failed                bool
	Cases                 []struct{ Name string }
}

type gateCause struct {
	Kernel, Part string
	Replaces     []string
	AddedNs      int64 `json:"added_ns"`
}

func gateOf(t *testing.T, rules []string, args ...string) (r gateReport) {
	t.Helper()
	args = append([]string{"report", "--format", "json"}, args...)
	for _, rule := range rules {
		args = append(args, "--fail-if", rule)
	}
	got := run(args...)
	if err := json.Unmarshal([]byte(got.stdout), &r); err != nil || len(r.Checks) != len(rules) {
		t.Fatalf("%q gives %d checks: %v\n%s", args, len(r.Checks), err, got.stderr)
	}
	r.status = got.status
	return r
}

// tracedRun saves a capture of some length, with kernels whose times count from its start. edit may be nil.
func tracedRun(
	t *testing.T, name string, kernels []capture.Kernel, length time.Duration, edit func(*capture.Header, *capture.End),
) string {
	t.Helper()
	r := made.Recording{XCCs: 1, Length: length, Load: made.Steady(made.Load{Read: 0.5, VALU: 0.1})}
	for _, k := range kernels {
		k.LaunchNs, k.BeginNs, k.EndNs = k.LaunchNs+made.StartNs, k.BeginNs+made.StartNs, k.EndNs+made.StartNs
		r.Trace.Kernels = append(r.Trace.Kernels, k)
	}
	h, records := r.Make()
	if edit != nil {
		edit(h, records[len(records)-1].(*capture.End))
	}
	return made.Save(t, name+".spm", h, records)
}

// loop is a program whose step is four kernels of 100 us, the last of which the host launches late.
type loop struct {
	steps int
	// names, if set, replaces the usual ones.
	names []string
	// us returns the time of a kernel of a step, if it is set. waitUs is the wait for the host.
	us     func(step, kernel int) int64
	waitUs int64
	// leadUs is the time of a kernel that runs once, before the steps.
	leadUs int64
	edit   func(*capture.Header, *capture.End)
}

func (l loop) save(t *testing.T) string {
	t.Helper()
	var kernels []capture.Kernel
	now := int64(10_000)
	launch := func(name string, us, waitUs int64) {
		k := capture.Kernel{Name: name, PID: 1, TID: 1, LaunchNs: now - 1000 + 1000*waitUs, BeginNs: now + 1000*waitUs}
		now = k.BeginNs + 1000*us + int64(len(kernels)%3)*100
		k.EndNs = now
		kernels = append(kernels, k)
	}
	if l.leadUs > 0 {
		launch("prefill", l.leadUs, 0)
	}
	if l.names == nil {
		l.names = []string{"embed", "qkv", "attend", "mlp"}
	}
	for step := range l.steps {
		for i, name := range l.names {
			us, waitUs := int64(100), int64(0)
			if l.us != nil {
				us = l.us(step, i)
			}
			if i == len(l.names)-1 {
				waitUs = l.waitUs
			}
			launch(name, us, waitUs)
		}
	}
	return tracedRun(t, "run", kernels, time.Duration(now).Truncate(made.Period)+2*made.Period,
		func(h *capture.Header, end *capture.End) {
			if h.BootID = t.TempDir(); l.edit != nil { // Each is a recording of its own.
				l.edit(h, end)
			}
		})
}

// slowIn returns a loop.us with which every kernel takes so long in some steps.
func slowIn(from, to int, us int64) func(int, int) int64 {
	return func(step, _ int) int64 {
		if from <= step && step < to {
			return us
		}
		return 100
	}
}

func perKernel(us ...int64) func(int, int) int64 { return func(_, i int) int64 { return us[i] } }

func TestStatusesOfTheGate(t *testing.T) {
	header := func(edit func(*capture.Header)) string {
		return loop{steps: 30, edit: func(h *capture.Header, _ *capture.End) { edit(h) }}.save(t)
	}
	ending := func(status int) string {
		return loop{steps: 30, edit: func(_ *capture.Header, end *capture.End) { end.Status = &status }}.save(t)
	}
	usual, waiting := loop{steps: 30}.save(t), loop{steps: 30, waitUs: 100}.save(t)
	slower, cold := loop{steps: 30, us: slowIn(0, 30, 110)}.save(t), loop{steps: 30, us: slowIn(0, 4, 300)}.save(t)
	later := loop{steps: 60, us: slowIn(30, 60, 120)}.save(t)
	// The names and the times both suggest the wrong pairs, so only their places tell.
	lopsided := loop{steps: 30, names: []string{"a", "gemm_one", "b", "other_two"}, us: perKernel(100, 50, 100, 150)}
	swapped := loop{steps: 30, names: []string{"a", "other_three", "b", "gemm_four"}, us: perKernel(100, 150, 100, 50)}
	for _, c := range []struct {
		run, baseline, flags string
		status               int
		text                 string
	}{
		{usual, usual, "step:time>+3%", 0, "the noise between runs is not known"},
		{slower, usual, "step:time>+3%", 3, "A step takes 440 us, and took 400 us: +10.0%"},
		{slower, usual, "step:p99>+3%", 3, "FAILED"},
		{slower, usual, "step:time>+30%", 0, "passed"},
		{slower, "", "step:time>420us", 3, "time is 440 us"},
		{waiting, "", "step:host_wait>15%", 3, "host_wait is 20.0%"},
		{waiting, "", "step:host_wait>110us", 0, "host_wait is 100 us"},
		{waiting, usual, "step:host_wait>+10%", 3, "waiting for the host"},
		{loop{steps: 30, waitUs: 150}.save(t), waiting, "step:time>+3%", 2, "--repeats"},
		{loop{steps: 30, waitUs: 300}.save(t), waiting, "step:time>+3%", 3, "+200 us"},
		{loop{steps: 30, waitUs: 60, us: slowIn(0, 30, 110)}.save(t), waiting, "step:time>+3%", 2, "makes up for it"},
		{loop{steps: 20, us: slowIn(0, 20, 150)}.save(t), usual, "read_bytes>+10%", 3, "for the same work"},
		{loop{steps: 20}.save(t), usual, "read_bytes>+10%", 0, "for the same work"},
		{usual, usual, "step:decode:time>+3%", 2, "matches no step"},
		{loop{steps: 1}.save(t), "", "step:time>1s", 2, "nothing repeats"},
		{swapped.save(t), lopsided.save(t), "kernel:gemm_one:time>+5%", 3, "other_three, in place of gemm_one"},

		{cold, usual, "time>+5%", 0, "Left out as warm-up: 4 steps (4.80 ms) of this side"},
		{cold, usual, "step:time>+3%", 0, "passed"},
		{cold, usual, "step:time>+3% --keep-warmup", 3, "FAILED"},
		{cold, "", "step:p99>1ms", 0, "passed"},
		{cold, "", "step:p99>1ms --keep-warmup", 3, "FAILED"},
		{
			loop{steps: 30, leadUs: 4000, us: slowIn(0, 2, 300)}.save(t), loop{steps: 30, leadUs: 2000}.save(t),
			"time>+5%", 3, "prefill: time is 4.00 ms",
		},

		{later, "", "time>+5% --from 13ms --baseline-to 11ms", 3, "and the baseline from 0s to 11ms"},
		{later, later, "step:time>+3% --from 13ms", 3, "and the baseline from 0s to 13ms"},
		{later, "", "time>+5% --from 20ms --baseline-from 13ms --baseline-to 20ms", 0, "passed"},
		{later, usual, "time>+5% --to 11ms", 0, "passed"},

		{loop{steps: 3}.save(t), usual, "time>+5%", 2, "may have stopped early"},
		{ending(134), usual, "time>+5%", 2, "status 134"},
		{usual, ending(1), "time>+5%", 2, "status 1,"},
		{ending(143), usual, "time>+5%", 2, "status 143"},
		{ending(143), ending(143), "time>+5%", 0, "passed"},
		{header(func(h *capture.Header) { h.Devices[0].Product = "mi325x" }), usual, "time>+5%", 2, "mi325x"},
		{header(func(h *capture.Header) { h.Simulated = false }), usual, "time>+5%", 2, "not comparable"},
		{header(func(h *capture.Header) { h.Host = "other" }), usual, "time>+5%", 0, "this run on other"},
		{slower, usual, "kernel:absent:time>+5% --fail-if time>+5%", 3, "CANNOT JUDGE"},
	} {
		args := append([]string{"report", c.run, "--fail-if"}, strings.Fields(c.flags)...)
		if c.baseline != "" {
			args = append(args, "--baseline", c.baseline)
		}
		r := run(args...)
		said := strings.Join(strings.Fields(r.stdout), " ")
		if r.status != c.status || !strings.Contains(said, c.text) {
			t.Errorf("%s: want %d and %q, got %d:\n%s%s", c.flags, c.status, c.text, r.status, r.stdout, r.stderr)
		}
	}
}

func TestRepeatsAndRanksAreToldApart(t *testing.T) {
	// capturesOf saves a run for each wait, with so many ranks, on hosts of their own or all on one.
	capturesOf := func(flag string, ranks int, ownHosts bool, waitsUs ...int64) (args []string) {
		for i, waitUs := range waitsUs {
			for rank := range ranks {
				args = append(args, flag+loop{steps: 20, waitUs: waitUs, edit: func(h *capture.Header, _ *capture.End) {
					if h.Rank = rank; ownHosts {
						h.Host = fmt.Sprint("node", i)
					}
				}}.save(t))
			}
		}
		return args
	}
	const baseline = "--baseline="
	quiet, longer := capturesOf(baseline, 1, false, 100, 101, 99), capturesOf("", 1, false, 150, 151, 149)
	pair := capturesOf("", 2, false, 100)
	for name, c := range map[string]struct {
		args                  []string
		status, before, after int
	}{
		"quiet repeats": {slices.Concat(longer, quiet), 3, 3, 3},
		"noisy repeats": {slices.Concat(longer, capturesOf(baseline, 1, false, 40, 100, 160)), 2, 3, 3},
		"ranks":         {slices.Concat(pair, capturesOf(baseline, 2, false, 100)), 0, 1, 1},
		"both":          {slices.Concat(pair, capturesOf(baseline, 2, false, 100, 100)), 0, 2, 1},
		"other hosts":   {slices.Concat(capturesOf("", 1, true, 100, 100), quiet), 2, 3, 1},
		"with the flag": {slices.Concat(capturesOf("", 1, true, 100, 100), quiet, []string{"--repeats"}), 0, 3, 2},
	} {
		r := gateOf(t, []string{"step:time>+3%"}, c.args...)
		if r.status != c.status || r.Baseline.Before.Runs != c.before || r.Baseline.After.Runs != c.after {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestARuleNeedsOnlyItsOwnEvidenceToBeSound(t *testing.T) {
	record := func(flags string) string {
		path := filepath.Join(t.TempDir(), "run.spm")
		recordVirtually(t, strings.Fields("--simulate mi300x-cpx --duration 200ms -o "+path+" "+flags)...)
		return path
	}
	whole := record("")
	content, err := os.ReadFile(whole)
	cut := filepath.Join(t.TempDir(), "cut.spm")
	if err != nil || os.WriteFile(cut, content[:len(content)*2/3], 0o600) != nil {
		t.Fatal("cannot cut the capture: ", err)
	}
	// Nothing comes near the first two limits, and even a part of the run is past the third.
	rules := []string{"read_bytes>1PB", "kernel:.:read_bytes>1PB", "read_bytes>1MB", "time>1s"}
	for name, c := range map[string]struct{ path, want string }{
		"whole":       {whole, "passed passed failed passed"},
		"cut":         {cut, "undecided undecided failed passed"},
		"lossy":       {record("--sim-fault drop"), "undecided undecided failed passed"},
		"multiplexed": {record("--multiplex --preset memory,compute,cache"), "undecided undecided failed passed"},
	} {
		var got []string
		r := gateOf(t, rules, c.path)
		for _, check := range r.Checks {
			got = append(got, check.Outcome)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: want %s, got %+v", name, c.want, r.Checks)
		}
	}
}

func TestTheSummaryInMarkdown(t *testing.T) {
	names := []string{"a|b", "<img src=x>", "[x](y) `z`", "@team #12"}
	path := filepath.Join(t.TempDir(), "summary.md")
	r := run("report", loop{steps: 30, names: names, us: slowIn(0, 30, 110)}.save(t), "--fail-if", "step:time>+3%",
		"--baseline", loop{steps: 30, names: names}.save(t), "--format", "markdown", "-o", path)
	written, _ := os.ReadFile(path)
	if r.status != 3 || string(written) != r.stdout || strings.Count(r.stdout, "\n") > 50 {
		t.Errorf("the file has %q, and the command gave %+v", written, r)
	}
	wantText(t, r.stdout, "### rocspm: FAILED 1 of 1 rule\n", "SIMULATED", "| a\\|b | 100 us | 110 us | +10.0 us |",
		"| the whole step | 400 us | 440 us | +40.0 us |")
	for _, markup := range []string{"<img", "[x]", " `z", "@team", "#12"} {
		if strings.Contains(r.stdout, markup) {
			t.Errorf("%q is not escaped in:\n%s", markup, r.stdout)
		}
	}
}
