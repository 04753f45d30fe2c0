package record_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// service is an exporter on a free port of the loopback.
type service struct {
	*process
	address string
}

func serve(t *testing.T, dir string, env []string, args ...string) service {
	return serving(start(t, dir, env, testenv.Binary(t), slices.Concat(args, []string{"--prometheus", "0"})...))
}

func serving(p *process) service { return service{p, p.await(`http://(127\.0\.0\.1:\d+)/metrics`)} }

// says waits until /healthz has some text.
func (s service) says(part string) {
	s.t.Helper()
	until(s.t, fmt.Sprintf("%q in /healthz", part), func() bool {
		return strings.Contains(get(s.address, "/healthz"), part)
	})
}

func (s service) total(name string) float64 { return total(get(s.address, "/metrics"), name) }

// samples waits until the sampled time has grown.
func (s service) samples() {
	s.t.Helper()
	before := s.total("rocspm_sampled_seconds_total")
	until(s.t, "more samples", func() bool { return s.total("rocspm_sampled_seconds_total") > before })
}

// files counts the descriptors that are neither sockets nor files that are read for a moment.
func (s service) files() (n int) {
	for _, fd := range glob("/proc", fmt.Sprint(s.Process.Pid), "fd", "*") {
		to, err := os.Readlink(fd)
		if err == nil && !strings.HasPrefix(to, "socket:") && !strings.HasPrefix(to, os.TempDir()) &&
			!strings.HasPrefix(to, "/proc/") {
			n++
		}
	}
	return n
}

func (s service) stop(status int, parts ...string) {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	s.exits(status, parts...)
}

// ownMachine is the environment of processes that share a simulated machine.
func ownMachine(dir string) []string {
	return []string{"ROCSPM_SCOPE=" + dir, "ROCSPM_SIM_MACHINE=" + dir}
}

// On AMD's runtime, the driver must see whole recordings, one after another.
func TestAHandOverKeepsTheOrderOfPackets(t *testing.T) {
	t.Parallel()
	m, dir := mockkfd.New(t, mockkfd.Config{NoLoss: true}), t.TempDir()
	flags := []string{"record", "-e", "TCC_HIT", "--interval", "60000"}
	exporter := serve(t, dir, m.Env, flags...)
	exporter.samples()
	var open []int
	for round := 1; round <= 3; round++ {
		start(t, dir, m.Env, testenv.Binary(t), append(flags, "--duration", "30ms", "--no-summary")...).exits(0)
		until(t, "the GPU to be back", func() bool { return strings.Count(exporter.output(), "is back") == round })
		exporter.samples()
		open = append(open, exporter.files())
	}
	exporter.stop(143)
	if got, want := m.Order(0), strings.Join(slices.Repeat([]string{mockkfd.FullOrder}, 7), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if open[2] > open[0] {
		t.Errorf("after each hand-over, the exporter has %v files open", open)
	}
}

func TestAFailedGPUIsReleasedBeforeItIsTriedAgain(t *testing.T) {
	t.Parallel()
	m := mockkfd.New(t, mockkfd.Config{NoLoss: true, FailSwap: 5})
	exporter := serve(t, t.TempDir(), m.Env, "record", "-e", "TCC_HIT", "--interval", "60000")
	exporter.await(`(?s)failed, and is not sampled until it works again.*(is back)`)
	exporter.says("GPU 0: ok")
	exporter.samples()
	exporter.stop(143)
	if got := m.Order(0); !strings.HasSuffix(got, " release ptl-on unlock "+mockkfd.FullOrder) ||
		strings.Count(got, "stop") != 2 {
		t.Errorf("got %s", got)
	}
}

func TestAnExporterLendsOneGPUAndTakesItBackFromTheKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env, two := ownMachine(dir), []string{"--simulate", "mi300x-cpx:2"}
	exporter := serve(t, dir, env, slices.Concat(slowly, two, []string{"-o", "day.spm"})...)
	exporter.samples()
	borrower := record(t, dir, env, append(two, "--device", "1", "--", "sh", "-c", "touch ran; "+untilGo)...)
	exporter.says("ok\nGPU 0: ok\nGPU 1: lent\n")
	exporter.samples()
	scrape := get(exporter.address, "/metrics")
	if regexp.MustCompile(`_metric\{.*gpu="1".*clock`).MatchString(scrape) {
		t.Errorf("a GPU that is lent has figures:\n%s", scrape)
	}
	until(t, "the application", func() bool { return len(glob(dir, "ran")) == 1 })
	record(t, dir, env, append(two, "--", "true")...).exits(125, fmt.Sprintf("pid %d holds it", borrower.Process.Pid))
	borrower.signal(syscall.SIGKILL)
	exporter.says("GPU 0: ok\nGPU 1: ok\n")

	top := start(t, dir, env, testenv.Binary(t), append([]string{"top", "--format", "json"}, two...)...)
	top.exits(0, fmt.Sprintf(`"source": "sampled by process %d"`, exporter.Process.Pid), `"healthy": true`, `"gpu": 1`)
	exporter.stop(143)
	if s := summary(dir, "day.spm"); !s.Complete() || s.XCCs[1].Samples >= s.XCCs[0].Samples+1000 ||
		!strings.Contains(fmt.Sprint(s.Notes), fmt.Sprintf("pid %d", borrower.Process.Pid)) {
		t.Errorf("the capture has %+v", s)
	}
}

func TestAnExporterWaitsForARecordingThatCameFirst(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := record(t, dir, ownMachine(dir), "-o", "run.spm", "--", "sh", "-c", untilGo)
	sampling(t, dir, "run.spm")
	exporter := serve(t, dir, ownMachine(dir), append(slowly[:len(slowly):len(slowly)], "--paused")...)
	exporter.says("GPU 0: lent")
	write(t, dir, "go")
	first.exits(0)
	exporter.says("GPU 0: paused")
	start(t, dir, ownMachine(dir), testenv.Binary(t), "doctor", "--self-test", "--simulate", "mi300x-cpx").exits(0)
	exporter.stop(143)
}

func TestTopGivesWayAndIsNotInTheWayOfCtl(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	top := start(t, dir, ownMachine(dir), testenv.Binary(t), "top", "--simulate", "mi300x-cpx")
	top.await(`(GHz)`)
	p := record(t, dir, ownMachine(dir), "-o", "run.spm")
	top.await(`(?s)while the rocspm with pid.*0  (not sampled)`)
	sampling(t, dir, "run.spm")
	start(t, dir, ownMachine(dir), testenv.Binary(t), "ctl", "stop").exits(0)
	p.exits(0)
	top.await(`(?s)while the rocspm with pid.*not sampled.*(GHz)`)
}

// Under Slurm, all of Ray's workers inherit one rank.
func TestRaysWorkersElectARecorder(t *testing.T) {
	t.Parallel()
	for _, inherited := range []string{"", "SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_NTASKS=2 SLURM_PROCID=1"} {
		dir := t.TempDir()
		env := slices.Concat(ownMachine(dir), strings.Fields(inherited))
		var workers []*process
		for range 3 {
			workers = append(workers, record(t, dir, append(env, "RAY_JOB_ID=01000000"), "--",
				"sh", "-c", "touch ran$$; "+untilGo))
		}
		until(t, "every worker", func() bool { return len(glob(dir, "ran*")) == 3 })
		record(t, dir, append(env, "RAY_JOB_ID=02000000"), "--", "true").exits(125, "busy")
		write(t, dir, "go")
		for _, p := range workers {
			p.exits(0)
		}
		if captures := glob(dir, "*.spm"); len(captures) != 1 || !summary(captures[0]).Complete() {
			t.Errorf("captures %v", captures)
		}
	}
}

func TestRaysWorkersAreToldHowToNameTheirFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env := append(ownMachine(dir), "RAY_JOB_ID=01000000")
	write(t, dir, "run.0.spm")
	record(t, dir, env, "-o", "run.%rank%.spm", "--", "true").exits(125, "give each its own with %pid%")
}

// The mock's tree of sysfs is changed as the driver would change it.
func TestSensorsAndUsersOutlastAHandOver(t *testing.T) {
	t.Parallel()
	m, dir := mockkfd.New(t, mockkfd.Config{NoLoss: true}), t.TempDir()
	sysfs := regexp.MustCompile(`ROCSPM_SYSFS=(\S+)`).FindStringSubmatch(strings.Join(m.Needs(), " "))[1]
	flags := []string{"record", "-e", "TCC_HIT", "--interval", "60000"}
	exporter := serve(t, dir, m.Env, flags...)
	has := func(pattern string, want bool) {
		t.Helper()
		re := regexp.MustCompile(pattern)
		until(t, fmt.Sprint(pattern, " to be ", want), func() bool {
			return re.MatchString(get(exporter.address, "/metrics")) == want
		})
	}
	user, heat := fmt.Sprintf(`rocspm_process_info\{.*pid="%d"`, os.Getpid()), `rocspm_metric\{.*"temperature"`
	has(heat, true)
	borrower := start(t, dir, m.Env, testenv.Binary(t), append(flags, "--no-summary")...)
	has(heat, false)
	if err := mockkfd.AddQueue(sysfs, os.Getpid(), 0, 0); err != nil {
		t.Fatal(err)
	}
	has(user, true)
	for _, folder := range glob(sysfs, "class/kfd/kfd/proc", fmt.Sprint(os.Getpid())) {
		_ = os.RemoveAll(folder)
	}
	has(user, false)
	borrower.signal(syscall.SIGTERM)
	has(heat, true)
	exporter.stop(143)
}
