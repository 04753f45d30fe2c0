package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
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

// tracedRun saves a capture of some length, with kernels that run one after the other and whose times count from its
// start. The counters show the GPU reading while a kernel runs. edit may be nil.
func tracedRun(
	t *testing.T, name string, kernels []capture.Kernel, length time.Duration, edit func(*capture.Header, *capture.End),
) string {
	t.Helper()
	r := made.Recording{XCCs: 1, Length: length, Load: func(p made.Place) made.Load {
		now := int64(p.At + made.Period/2)
		i := sort.Search(len(kernels), func(i int) bool { return kernels[i].EndNs > now })
		if i == len(kernels) || kernels[i].BeginNs > now {
			return made.Load{}
		}
		return made.Load{Read: 0.5, VALU: 0.1}
	}}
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
	// names, if set, replaces the usual ones. A name that ends in / stands for the same kernel at a smaller grid.
	names []string
	// us returns the time of a kernel of a step, if it is set. waitUs is the wait for the host.
	us     func(step, kernel int) int64
	waitUs int64
	// leadUs and lastUs are the times of kernels that run once, before the steps and after them.
	leadUs, lastUs int64
	edit           func(*capture.Header, *capture.End)
}

func (l loop) save(t *testing.T) string {
	t.Helper()
	var kernels []capture.Kernel
	now := int64(10_000)
	launch := func(name string, us, waitUs int64) {
		k := capture.Kernel{PID: 1, TID: 1, LaunchNs: now - 1000 + 1000*waitUs, BeginNs: now + 1000*waitUs}
		k.Name, k.Grid, k.Workgroup = strings.TrimSuffix(name, "/"), [3]uint32{4096, 1, 1}, [3]uint32{64, 1, 1}
		if k.Name != name {
			k.Grid[0] = 1024
		}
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
	if l.lastUs > 0 {
		launch("checkpoint", l.lastUs, 0)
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

// exiting returns a loop.edit with which the application ends with some status.
func exiting(status int) func(*capture.Header, *capture.End) {
	return func(h *capture.Header, end *capture.End) { h.Application, end.Status = []string{"./app"}, &status }
}

func perKernel(us ...int64) func(int, int) int64 { return func(_, i int) int64 { return us[i] } }

func TestStatusesOfTheGate(t *testing.T) {
	header := func(edit func(*capture.Header)) string {
		return loop{steps: 30, edit: func(h *capture.Header, _ *capture.End) { edit(h) }}.save(t)
	}
	ending := func(status int) string { return loop{steps: 30, edit: exiting(status)}.save(t) }
	usual, waiting := loop{steps: 30}.save(t), loop{steps: 30, waitUs: 100}.save(t)
	slower, cold := loop{steps: 30, us: slowIn(0, 30, 110)}.save(t), loop{steps: 30, us: slowIn(0, 4, 300)}.save(t)
	later := loop{steps: 60, us: slowIn(30, 60, 120)}.save(t)
	// The names and the times both suggest the wrong pairs, so only their places tell.
	lopsided := loop{steps: 30, names: []string{"a", "gemm_one", "b", "other_two"}, us: perKernel(100, 50, 100, 150)}
	swapped := loop{steps: 30, names: []string{"a", "other_three", "b", "gemm_four"}, us: perKernel(100, 150, 100, 50)}
	named := func(names string, us ...int64) string {
		return loop{steps: 30, names: strings.Fields(names), us: perKernel(us...)}.save(t)
	}
	once, twice := named("a gemm b", 20, 200, 20), named("a gemm gemm b", 20, 200, 200, 20)
	inThirds := named("a gemm/ gemm/ gemm/ b", 20, 100, 100, 100, 20)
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
		{loop{steps: 20, edit: exiting(0)}.save(t), usual, "read_bytes>+10%", 0, "for the same work"},
		{usual, usual, "step:decode:time>+3%", 2, "matches no step"},
		{loop{steps: 1}.save(t), "", "step:time>1s", 2, "nothing repeats"},
		{
			swapped.save(t), lopsided.save(t), "kernel:gemm_one:time>+5%", 3,
			"other_three at 4096x1x1/64x1x1, in place of gemm_one",
		},
		{inThirds, once, "kernel:gemm:time>+5%", 3, "time is 100 us, and was 66.7 us"},
		{once, inThirds, "time>+5%", 0, "200 us -33."},
		{once, twice, "step:time>+3%", 0, "-200 us"},
		{twice, once, "read_bytes>+10%", 3, "for the same work"},

		{cold, usual, "time>+5%", 0, "Left out as warm-up: 4 steps (4.80 ms) of this side"},
		{cold, usual, "step:time>+3%", 0, "passed"},
		{cold, usual, "step:time>+3% --keep-warmup", 3, "FAILED"},
		{cold, "", "step:p99>1ms", 0, "passed"},
		{cold, "", "step:p99>1ms --keep-warmup", 3, "FAILED"},
		{
			loop{steps: 30, leadUs: 4000, us: slowIn(0, 2, 300)}.save(t), loop{steps: 30, leadUs: 2000}.save(t),
			"time>+5%", 3, "64x1x1: time is 4.00 ms",
		},

		{later, "", "time>+5% --from 13ms --baseline-to 11ms", 3, "and the baseline from 0s to 11ms"},
		{later, later, "step:time>+3% --from 13ms", 3, "and the baseline from 0s to 13ms"},
		{later, "", "time>+5% --from 20ms --baseline-from 13ms --baseline-to 20ms", 0, "passed"},
		{later, usual, "time>+5% --to 11ms", 0, "passed"},

		{loop{steps: 3}.save(t), usual, "time>+5%", 2, "may have stopped early"},
		{loop{steps: 3, edit: exiting(0)}.save(t), usual, "time>+5%", 2, "may have stopped early"},
		{loop{steps: 20}.save(t), usual, "time>+5%", 2, "only 66.7% as many calls"},
		{loop{steps: 20, us: slowIn(0, 20, 110)}.save(t), usual, "time>+5%", 3, "may have stopped early"},
		{usual, loop{steps: 30, lastUs: 4000}.save(t), "time>+5%", 2, "lacks kernels that took 25.0%"},
		{ending(0), loop{steps: 30, lastUs: 4000}.save(t), "time>+5%", 0, "Vanished: checkpoint"},
		{loop{steps: 30, names: []string{"embed", "qkv", "mlp"}}.save(t), usual, "time>+5%", 0, "Vanished: attend"},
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

// outcomesOf returns the outcomes of some rules, which are between spaces.
func outcomesOf(t *testing.T, rules string, args ...string) string {
	t.Helper()
	var all []string
	for _, check := range gateOf(t, strings.Fields(rules), args...).Checks {
		all = append(all, check.Outcome)
	}
	return strings.Join(all, " ")
}

func recordedWith(t *testing.T, flags string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.spm")
	recordVirtually(t, append(strings.Fields("--no-summary --duration 200ms --interval 32768 "+flags), "-o", path)...)
	return path
}

func TestARuleNeedsOnlyItsOwnEvidenceToBeSound(t *testing.T) {
	record := func(flags string) string { return recordedWith(t, "--simulate mi300x-cpx "+flags) }
	whole := record("")
	content, err := os.ReadFile(whole)
	cut := filepath.Join(t.TempDir(), "cut.spm")
	if err != nil || os.WriteFile(cut, content[:len(content)*2/3], 0o600) != nil {
		t.Fatal("cannot cut the capture: ", err)
	}
	// Even a part of the run is past the third limit. Nothing comes near the others, and no call is long enough for
	// a sensor.
	const rules = "read_bytes>1PB kernel:.:read_bytes>1PB read_bytes>1MB time>1s energy>1kJ kernel:.:power>2kW"
	for name, c := range map[string]struct{ path, want string }{
		"whole":   {whole, "passed passed failed passed passed undecided"},
		"reduced": {record("--resolution 10ms"), "passed passed failed passed passed undecided"},
		"cut":     {cut, "undecided undecided failed passed undecided undecided"},
		"lossy":   {record("--sim-fault drop"), "undecided undecided failed passed passed undecided"},
		"corrupt": {record("--sim-fault high-half"), "undecided undecided undecided passed passed undecided"},
		"multiplexed": {
			record("--multiplex --preset memory,compute,cache"), "undecided undecided failed passed passed undecided",
		},
	} {
		if got := outcomesOf(t, rules, c.path); got != c.want {
			t.Errorf("%s: want %s, got %s", name, c.want, got)
		}
	}
}

func TestTheGateOnSeveralGPUs(t *testing.T) {
	const job, rules = "--simulate mi300x-cpx:4 --sim-workload train ", "time>+5% step:time>+3% energy>+5%"
	baseline := recordedWith(t, job)
	for flags, want := range map[string]string{
		"": "passed passed passed", "--resolution 10ms": "passed passed passed",
		"--sim-fault slow:2": "failed failed failed",
	} {
		if got := outcomesOf(t, rules, recordedWith(t, job+flags), "--baseline", baseline); got != want {
			t.Errorf("with %q: want %s, got %s", flags, want, got)
		}
	}
}

// A step of the simulated GEMM draws 687 W for 5 ms. Throttled, it draws 750 W for half as long again.
func TestTheEnergyOfAStepInTheGate(t *testing.T) {
	const gemm = "--simulate mi210 --sim-workload gemm "
	const rules = "step:energy>3.3J step:energy>3.6J step:energy>+55% step:energy>+70%"
	baseline := recordedWith(t, gemm)
	for run, want := range map[string]string{
		recordedWith(t, gemm):                        "failed passed passed passed",
		recordedWith(t, gemm+"--sim-fault throttle"): "failed failed failed passed",
	} {
		if got := outcomesOf(t, rules, run, "--baseline", baseline); got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
	if got := outcomesOf(t, "step:energy>1J", loop{steps: 30}.save(t)); got != "undecided" {
		t.Errorf("without readings, the rule is %s", got)
	}
}

func TestJoinedStepsHaveNoPercentiles(t *testing.T) {
	// One step in ten takes 160 us, and the others 80.
	full := loop{steps: 200, us: func(step, _ int) int64 { return int64(20 + step%10/9*20) }}.save(t)
	reduced := filepath.Join(t.TempDir(), "reduced.spm")
	mustRun(t, "convert", full, "--resolution", "10ms", "-o", reduced)
	for path, want := range map[string]string{full: "failed passed", reduced: "undecided passed"} {
		if got := outcomesOf(t, "step:p99>150us step:time>150us", path); got != want {
			t.Errorf("%s: want %s, got %s", path, want, got)
		}
	}
}

func TestTotalsOfRunsThatCannotBeComparedCallForCall(t *testing.T) {
	const ms = time.Millisecond
	// save returns a run of the application that reads at some share of the peak, in so many kernels.
	save := func(length time.Duration, read float64, kernels int64, lossy bool) string {
		r := made.Recording{XCCs: 1, Length: length, Load: made.Steady(made.Load{Read: read})}
		for i := range kernels {
			begin, ns := made.StartNs+i*int64(length)/kernels, int64(length)/kernels
			r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{Name: "copy", BeginNs: begin, EndNs: begin + ns})
		}
		h, records := r.Make()
		if exiting(0)(h, records[len(records)-1].(*capture.End)); lossy {
			records = made.Lose(records, 0, 2*ms, 4*ms)
		}
		return made.Save(t, "run.spm", h, records)
	}
	for name, c := range map[string]struct{ run, baseline, want string }{
		"no kernels, twice the bytes": {save(20*ms, 0.4, 0, false), save(10*ms, 0.4, 0, false), "failed"},
		"no kernels, twice as fast":   {save(10*ms, 0.8, 0, false), save(20*ms, 0.4, 0, false), "passed"},
		"lossy, twice the bytes":      {save(20*ms, 0.8, 50, true), save(20*ms, 0.4, 50, false), "failed"},
		"lossy, twice as fast":        {save(10*ms, 0.8, 50, true), save(20*ms, 0.4, 50, false), "undecided"},
	} {
		if got := outcomesOf(t, "read_bytes>+5%", c.run, "--baseline", c.baseline); got != c.want {
			t.Errorf("%s: want %s, got %s", name, c.want, got)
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
