package app_test

// These tests run the package's assembly through testdata/launcher, natively and on an emulated arm64.

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func buildLauncher(t *testing.T, env []string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "launcher")
	build := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./testdata/launcher"})...)
	build.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, env)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// execute runs the command that the parts make up, and returns all that it printed and its exit status.
func execute(t *testing.T, parts ...[]string) (output string, status int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	args := slices.Concat(parts...)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = t.TempDir(), time.Second
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// unusualParent returns a wrapper that lowers the limit on open files, and then runs some Perl before the command.
func unusualParent(t *testing.T, perl string) []string {
	return []string{
		"sh", "-c", `ulimit -S -n 321; exec "$@"`, "sh",
		testenv.Program(t, "perl"), "-MPOSIX", "-e", perl + "; exec @ARGV",
	}
}

// showSignals is a command that prints the signals that it inherited as ignored or blocked.
var showSignals = []string{"grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"}

// wantAsAlone fails unless a command prints the same under the launcher as it does without it.
func wantAsAlone(t *testing.T, parent, launcher, command []string) {
	t.Helper()
	alone, _ := execute(t, parent, command)
	under, status := execute(t, parent, launcher, []string{"run"}, command)
	if under != alone || alone == "" || status != 0 {
		t.Errorf("%q gave status %d and\n%s\nbut alone it prints\n%s", command, status, under, alone)
	}
}

func TestNativeAssembly(t *testing.T) {
	t.Parallel()
	testAssembly(t, []string{buildLauncher(t, nil)})
}

func TestArm64Assembly(t *testing.T) {
	t.Parallel()
	testAssembly(t, append(testenv.Arm64Emulator(t), buildLauncher(t, []string{"GOARCH=arm64"})))
}

func testAssembly(t *testing.T, launcher []string) {
	t.Run("inherited state", func(t *testing.T) {
		// The Go runtime changes each of these as it starts, so only the hook can have seen them.
		parent := unusualParent(t, `$SIG{$_} = "IGNORE" for qw(HUP USR1 PIPE TERM PWR);
			sigprocmask(SIG_BLOCK, POSIX::SigSet->new(SIGINT, SIGUSR2, SIGTERM))`)
		wantAsAlone(t, parent, launcher, showSignals)
		wantAsAlone(t, parent, launcher, []string{"grep", "open files", "/proc/self/limits"})
		const showStreams = `for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] || echo $fd is closed; done`
		for _, fd := range []string{"0", "2"} {
			closing := []string{"sh", "-c", `exec "$@" ` + fd + `>&-`, "sh"}
			wantAsAlone(t, closing, launcher, []string{"sh", "-c", showStreams})
		}
	})
	t.Run("signal and sender", func(t *testing.T) {
		// The runtime needs its own SIGURG and SIGSEGV, so only the sender tells these from those.
		for _, name := range []string{"USR1", "URG", "SEGV"} {
			script := "echo $$; kill -" + name + " $PPID; until [ -e caught ]; do sleep 0.02; done; exit 7"
			out, status := execute(t, launcher, []string{"run", "sh", "-c", script})
			pid, _, _ := strings.Cut(out, "\n")
			if want := fmt.Sprintf("%s\ncaught SIG%s from %[1]s\n", pid, name); out != want || status != 7 {
				t.Errorf("status %d and %q, want 7 and %q", status, out, want)
			}
		}
	})
	for _, c := range []struct {
		mode, want string
		status     int
	}{
		{"go-fault", "recovered: runtime error: invalid memory address", 0},
		{"c-fault", "rocspm: SIGILL in a C library", 132},
		{"preempt", "collected, with 0 signals reported", 0},
	} {
		t.Run(c.mode, func(t *testing.T) {
			out, status := execute(t, launcher, []string{c.mode})
			if !strings.HasPrefix(out, c.want) || status != c.status {
				t.Errorf("status %d and %q, want %d and %q", status, out, c.status, c.want)
			}
		})
	}
}

// The launcher is built without the link to _cgo_mmap, as if a version of Go had stopped calling it.
func TestApplicationRunsWithoutTheRuntimeHook(t *testing.T) {
	t.Parallel()
	hook, _ := filepath.Abs("inherit/startup_nocgo.go")
	source, err := os.ReadFile(hook)
	const link = "//go:linkname mmapHook _cgo_mmap\n"
	if !strings.Contains(string(source), link) {
		t.Fatalf("%s does not define the hook: %v", hook, err)
	}
	dir := t.TempDir()
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{hook: dir + "/unhooked.go"}})
	for name, data := range map[string]string{
		"overlay": string(overlay), "unhooked.go": strings.Replace(string(source), link, "", 1),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(data), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	launcher := []string{buildLauncher(t, nil, "-overlay", dir+"/overlay")}

	parent := unusualParent(t, `$SIG{$_} = "IGNORE" for qw(HUP INT TTOU);
		sigprocmask(SIG_BLOCK, POSIX::SigSet->new(SIGUSR2))`)
	wantAsAlone(t, parent, launcher, showSignals)
	wantAsAlone(t, parent, launcher, []string{"sh", "-c", "ulimit -H -n; [ $(ulimit -S -n) -ge 321 ] && echo enough"})
}
