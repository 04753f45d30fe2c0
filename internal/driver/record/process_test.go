package record_test

// These tests run rocspm as it ships, because they are about processes and signals.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// slowly is one simulated XCC, at a rate that a loaded machine keeps up with.
var slowly = []string{"record", "--simulate", "mi300x-cpx", "-e", "TCC_HIT", "--interval", "60000"}

// process is a command in a folder, and in a process group of its own.
type process struct {
	*exec.Cmd
	t   *testing.T
	log string // of its stdout and stderr
}

func start(t *testing.T, dir string, env []string, program string, args ...string) *process {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p := &process{exec.Command(program, args...), t, log.Name()}
	p.Dir, p.Env, p.Stdout, p.Stderr = dir, append(os.Environ(), env...), log, log
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) })
	return p
}

func record(t *testing.T, dir string, env []string, args ...string) *process {
	t.Helper()
	return start(t, dir, env, testenv.Binary(t), append(slowly[:len(slowly):len(slowly)], args...)...)
}

func (p *process) output() string { return read(p.log) }

func (p *process) signal(sig syscall.Signal) { _ = syscall.Kill(p.Process.Pid, sig) }

// exits fails unless the process ends with the status, having printed every part.
func (p *process) exits(status int, parts ...string) {
	p.t.Helper()
	defer time.AfterFunc(time.Minute, func() { p.signal(syscall.SIGKILL) }).Stop()
	_ = p.Wait()
	if got := p.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("status %d, want %d:\n%s", got, status, p.output())
	}
	for _, part := range parts {
		if !strings.Contains(p.output(), part) {
			p.t.Errorf("missing %q in:\n%s", part, p.output())
		}
	}
}

func read(elem ...string) string {
	data, _ := os.ReadFile(filepath.Join(elem...))
	return string(data)
}

func write(t *testing.T, elem ...string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(elem...), []byte("x"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// summary is empty while the capture cannot be read.
func summary(elem ...string) *capture.Summary {
	if s, err := ingest.Summarize(filepath.Join(elem...)); err == nil {
		return s
	}
	return &capture.Summary{}
}

func sampling(t *testing.T, elem ...string) {
	t.Helper()
	until(t, "samples", func() bool { return summary(elem...).Samples > 1000 })
}

// untilGo is shell that waits for a file.
const untilGo = "while [ ! -e go ]; do sleep 0.02; done"
