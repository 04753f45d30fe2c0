package record_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/testenv"
)

var buildProbe = sync.OnceValues(func() ([]byte, error) {
	path := filepath.Join(testenv.Scratch(), "probe")
	return exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-o", path, "testdata/probe.c").CombinedOutput()
})

func probe(t *testing.T) string {
	testenv.Program(t, "cc")
	if out, err := buildProbe(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(testenv.Scratch(), "probe")
}

// What the application finds when it runs alone is what it must find under rocspm.
func TestApplicationInheritsWhatItWouldAlone(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	gifts := [][3]uint64{{0, 0, 0}, {1<<64 - 1, 1<<64 - 1, 7}}
	for closed := range uint64(7) {
		gifts = append(gifts, [3]uint64{random.Uint64(), random.Uint64(), closed})
	}
	env := []string{"PATH=" + filepath.Dir(probe(t)) + ":" + os.Getenv("PATH"), "ODD=a\nb=\xff"}
	for _, gift := range gifts {
		shown := func(wrapper ...string) string {
			dir := t.TempDir()
			give := strings.Fields(fmt.Sprintf("give %x %x %x", gift[0], gift[1], gift[2]))
			start(t, dir, env, probe(t), slices.Concat(give, wrapper, []string{"probe", "show", "", "a b"})...).exits(7)
			return read(dir, "shown")
		}
		alone := strings.Split(shown(), "\n")
		for _, flag := range []string{"--no-trace", "--ranks=1"} { // the second only stands by
			rocspm := slices.Concat([]string{testenv.Binary(t)}, slowly, []string{flag, "--"})
			under := strings.Split(shown(rocspm...), "\n")
			for i, line := range under {
				if len(under) != len(alone) || line != alone[i] {
					t.Fatalf("given %x, with %s: %d lines for %d, or %q", gift, flag, len(under), len(alone), line)
				}
			}
		}
	}
}

func TestClosingADescriptorIsSeenAtItsOtherEnd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := `"$@" 3>&1 | { cat; echo >go; }`
	args := slices.Concat([]string{"-c", script, "sh", testenv.Binary(t)}, slowly)
	start(t, dir, nil, "sh", append(args, "--", "sh", "-c", "echo said >&3; exec >&- 3>&-; "+untilGo)...).
		exits(0, "said")
}

func TestEverySignalReachesTheApplicationOnce(t *testing.T) {
	for target, sign := range map[string]int{"process": 1, "group": -1} {
		for _, flag := range []string{"--ranks=0", "--ranks=1"} {
			t.Run(target+flag, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				p := record(t, dir, nil, flag, "-o", "run.spm", "--", probe(t), "listen")
				want := "ready\n"
				heard := func() bool { return len(read(dir, "heard")) >= len(want) }
				until(t, "the application", heard)
				send := func(sig syscall.Signal, times int) {
					for range times {
						_ = syscall.Kill(sign*p.Process.Pid, sig)
						want += fmt.Sprintf("%d:0\n", sig)
					}
					until(t, fmt.Sprint("signal ", int(sig)), heard)
				}
				ending := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}
				for sig := syscall.Signal(1); sig <= 64; sig++ {
					if sig != syscall.SIGKILL && sig != syscall.SIGSTOP && !slices.Contains(ending, sig) {
						send(sig, 1)
					}
				}
				send(40, 100) // these are queued, not folded
				before := summary(dir, "run.spm").Samples
				if flag == "--ranks=0" {
					until(t, "more samples", func() bool { return summary(dir, "run.spm").Samples > before+10_000 })
				}
				for _, sig := range ending {
					send(sig, 1)
				}
				time.Sleep(200 * time.Millisecond) // for a repeat to arrive
				write(t, dir, "go")
				p.exits(3)
				if read(dir, "heard") != want {
					t.Errorf("heard %q, want %q", read(dir, "heard"), want)
				}
			})
		}
	}
}

// An application may take up a signal that it inherited as ignored or blocked.
func TestIgnoredSignalIsPassedOnWithItsValue(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	args := slices.Concat([]string{"give", "ffffffffffffffff", "ffffffffffffffff", "0", testenv.Binary(t)}, slowly)
	p := start(t, dir, nil, probe(t), append(args, "--", probe(t), "listen")...)
	until(t, "the application", func() bool { return read(dir, "heard") != "" })
	start(t, dir, nil, testenv.Program(t, "kill"), "-q", "77", "-s", "ALRM", strconv.Itoa(p.Process.Pid)).exits(0)
	until(t, "the signal", func() bool { return read(dir, "heard") == "ready\n14:77\n" })
	write(t, dir, "go")
	p.exits(3)
}

// Go preempts with SIGURG, and our writes to a broken stderr raise SIGPIPE.
func TestOwnSignalsAreNotPassedOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	args := slices.Concat([]string{"-c", `{ sleep 0.2; "$@"; echo $? >status; } 2>&1 | true`, "sh", testenv.Binary(t)},
		slowly, []string{"--duration=300ms", "-o", "run.spm", "-o", "run.csv", "--", probe(t), "listen"})
	p := start(t, dir, nil, "sh", args...)
	until(t, "the capture", func() bool { return summary(dir, "run.spm").Complete() })
	time.Sleep(300 * time.Millisecond)
	write(t, dir, "go")
	p.exits(0)
	if read(dir, "heard") != "ready\n" || read(dir, "status") != "3\n" {
		t.Errorf("heard %q, with status %q", read(dir, "heard"), read(dir, "status"))
	}
}

func TestRecorderStopsAndContinuesWithTheApplication(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "-o", "run.spm", "--", "sh", "-c", "echo $$ >pid; exec sleep 600")
	until(t, "the application", func() bool { return read(dir, "pid") != "" })
	stopped := func(pid string) bool { return strings.Contains(read("/proc", pid, "stat"), ") T ") }
	both := func(want bool) func() bool {
		return func() bool {
			return stopped(strconv.Itoa(p.Process.Pid)) == want && stopped(strings.TrimSpace(read(dir, "pid"))) == want
		}
	}
	for _, sig := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU} {
		for _, signs := range [][2]int{{1, 1}, {1, -1}, {-1, 1}, {-1, -1}} {
			_ = syscall.Kill(signs[0]*p.Process.Pid, sig)
			until(t, fmt.Sprint(sig, signs), both(true))
			_ = syscall.Kill(signs[1]*p.Process.Pid, syscall.SIGCONT)
			until(t, fmt.Sprint("SIGCONT after ", sig, signs), both(false))
			time.Sleep(200 * time.Millisecond) // two threads that catch signals at once may report either first
		}
	}
	p.signal(syscall.SIGALRM)
	p.exits(142, "the application was killed by SIGALRM")
}

func TestPauseBySignalMentionsTheFlag(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "-o", "run.spm", "--pass-signals=false", "--", "sh", "-c", untilGo)
	sampling(t, dir, "run.spm")
	for i, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2} {
		p.signal(sig)
		until(t, "the hint", func() bool { return strings.Count(p.output(), "--pass-signals") == i+1 })
	}
	write(t, dir, "go")
	p.exits(0, "rocspm: paused")
}

func TestOwnCPULimitEndsOnlyTheRecording(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir, nil, "sh", "-c", `ulimit -S -t 1; exec "$@"`, "sh", testenv.Binary(t), "record",
		"--simulate", "mi300x", "--ring", "100ms", "-o", "run.spm", "--", probe(t), "listen")
	until(t, "the end", func() bool { return strings.Contains(p.output(), "wrote run.spm") })
	write(t, dir, "go")
	p.exits(3, "ulimit -t")
	if read(dir, "heard") != "ready\n" {
		t.Errorf("heard %q", read(dir, "heard"))
	}
}

func TestSummaryDoesNotSuspendABackgroundJob(t *testing.T) {
	t.Parallel()
	const onTerminal = `import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))`
	shell := []string{"-c", onTerminal, testenv.Program(t, "bash"), "-mc", `stty tostop; "$@" & wait $!`, "bash"}
	args := slices.Concat(shell, []string{testenv.Binary(t)}, slowly, []string{"--", "sh", "-c", "exit 4"})
	start(t, t.TempDir(), nil, testenv.Python(t), args...).exits(4, "wrote")
}
