package record_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/testenv"
)

// terminal is a shell script in a tmux server of its own.
type terminal struct {
	t      *testing.T
	socket string
}

func newTerminal(t *testing.T, dir, script string) terminal {
	term := terminal{t, filepath.Join(t.TempDir(), "s")}
	term.tmux("new-session", "-d", "-x", "120", "-y", "20", "-c", dir, "-e", "ROCSPM_SCOPE="+dir,
		"-e", "R="+testenv.Binary(t), "sh", "-c", script+"; exec sleep 600")
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (term terminal) tmux(args ...string) string {
	term.t.Helper()
	args = append([]string{"-u", "-S", term.socket, "-f", "/dev/null"}, args...)
	out, err := exec.Command(testenv.Program(term.t, "tmux"), args...).CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// shows waits for the screen to match a pattern, and returns it.
func (term terminal) shows(pattern string) (screen string) {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	defer func() { term.t.Log(screen) }()
	until(term.t, pattern, func() bool {
		screen = term.tmux("capture-pane", "-p", "-J")
		return re.MatchString(screen)
	})
	return screen
}

func TestTopFollowsTheTerminalAndRestoresIt(t *testing.T) {
	t.Parallel()
	for ending, status := range map[string]string{"q": "0", "C-c": "0", "SIGTERM": "143"} {
		dir := t.TempDir()
		term := newTerminal(t, dir, `echo earlier; stty -g >before
			sh -c 'echo $$ >pid; exec $R top --simulate mi300x-cpx:2'; echo "status $?"; stty -g >after`)
		wide := term.shows(`(?s)Simulated.*1  memory-bound .*% .*GB/s .*GHz .*[▂-█]{2}.*gemv`)
		if strings.Contains(wide, "earlier") {
			t.Error("top shares the screen")
		}
		term.tmux("resize-window", "-x", "40", "-y", "5")
		for line := range strings.Lines(term.shows(`(?m)\ASimulated.*…\n(.*\n){3} +1 .*…$`)) {
			if utf8.RuneCountInString(strings.TrimRight(line, " \n")) > 40 {
				t.Errorf("a line wraps: %q", line)
			}
		}
		if pid, _ := strconv.Atoi(strings.TrimSpace(read(dir, "pid"))); ending == "SIGTERM" && pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		} else {
			term.tmux("send-keys", ending)
		}
		term.shows(`(?s)earlier.*status ` + status)
		until(t, "the modes to be restored", func() bool { return read(dir, "after") == read(dir, "before") })
		if modes := term.tmux("display", "-p", "#{alternate_on} #{cursor_flag}"); modes != "0 1\n" {
			t.Errorf("after %s, the alternate screen and the cursor are %q", ending, modes)
		}
		if files := glob(dir, "*"); len(files) != 3 {
			t.Errorf("wrote %v", files)
		}
	}
}

func TestTopAndStatusAttachToARecorder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env := []string{"ROCSPM_SCOPE=" + dir}
	p := start(t, dir, env, testenv.Binary(t), append(overview[:3:3], "--interval", "60000", "-o", "run.spm")...)
	until(t, "two rounds of the workload", func() bool { return summary(dir, "run.spm").Samples > 20_000 })
	top := start(t, dir, env, testenv.Binary(t), "top")
	top.await(`(?m)^(\d\d:\d\d:\d\d\.\d+) +0  memory-bound .*GB/s.* gemv`)

	status := start(t, dir, env, testenv.Binary(t), "ctl", "status", "--format", "json")
	status.exits(0)
	var replies []struct {
		Live struct {
			GPUs []struct{ Metrics map[string]float64 }
		}
	}
	if err := json.Unmarshal([]byte(status.output()), &replies); err != nil {
		t.Fatal(err)
	}
	// The workload is idle for 42 ms of each 250.
	if busy := replies[0].Live.GPUs[0].Metrics["gpu_busy"]; busy < 0.7 || busy > 0.92 {
		t.Errorf("busy %v", busy)
	}

	start(t, dir, env, testenv.Binary(t), "ctl", "pause").exits(0)
	top.await(`0  (not sampled) +- +- +- +-`)
	start(t, dir, env, testenv.Binary(t), "ctl", "status").exits(0, "paused", "MEMORY", "not sampled")
	start(t, dir, env, testenv.Binary(t), "ctl", "stop").exits(0)
	p.exits(0)
	top.exits(0, "recorder "+strconv.Itoa(p.Process.Pid))
	if strings.Contains(top.output(), "\x1b") {
		t.Errorf("escapes in a file: %q", top.output())
	}
}
