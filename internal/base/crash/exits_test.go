package crash_test

// These tests end rocspm in every way that it can catch, on AMD's runtime over the mock driver.

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var record = []string{"record", "-e", "SQ_WAVES,TCC_HIT", "--interval", "65504", "-o", "run.spm"}

// patient is an application that ends only when it is told to.
var patient = []string{"--", "sh", "-c",
	"echo $ROCSPM_CHANNEL >started; until [ -e go ]; do sleep 0.02; done; echo >ended"}

type run struct {
	*mockkfd.Mock
	t   *testing.T
	cmd *exec.Cmd
}

func newRun(t *testing.T, binary string, args ...string) *run {
	r := &run{Mock: mockkfd.New(t, mockkfd.Config{}), t: t}
	r.cmd = r.Command(binary, args...)
	r.cmd.Dir, r.cmd.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	return r
}

func (r *run) start(env ...string) *run {
	log, err := os.Create(r.path("log"))
	r.check(err)
	defer log.Close()
	r.cmd.Env, r.cmd.Stderr = append(r.cmd.Env, env...), log
	r.check(r.cmd.Start())
	r.t.Cleanup(func() { _ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) })
	return r
}

func (r *run) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) path(name string) string { return filepath.Join(r.cmd.Dir, name) }
func (r *run) write(name string)       { r.check(os.WriteFile(r.path(name), []byte("x"), 0o644)) }

func (r *run) read(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r *run) until(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s; the driver saw %q\n%s", what, r.Order(0), r.read("log"))
		}
	}
}

func (r *run) captured() (samples int64, complete bool) {
	s, err := ingest.Summarize(r.path("run.spm"))
	if err != nil {
		return 0, false
	}
	return s.Samples, s.Complete()
}

func (r *run) sampling() {
	r.until("samples", func() bool {
		samples, _ := r.captured()
		return samples > 0
	})
}

// released waits for the release, which must come after the stop packet.
func (r *run) released() {
	r.t.Helper()
	r.until("the release", func() bool { return strings.HasSuffix(r.Order(0), "release ptl-on unlock") })
	if order := r.Order(0); strings.LastIndex(order, "stop") < strings.LastIndex(order, "start") {
		r.t.Errorf("SPM was left counting: %s", order)
	}
}

func (r *run) exits(status int) {
	r.t.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = r.cmd.Process.Kill() }).Stop()
	_ = r.cmd.Wait()
	if r.cmd.ProcessState.ExitCode() != status {
		r.t.Fatalf("%v, want status %d\n%s", r.cmd.ProcessState, status, r.read("log"))
	}
	if syscall.Kill(-r.cmd.Process.Pid, 0) == nil {
		r.t.Error("a process was left behind")
	}
}

func TestFatalSignalsStopAndRelease(t *testing.T) {
	for _, sig := range []syscall.Signal{
		syscall.SIGABRT, syscall.SIGSEGV, syscall.SIGTRAP, syscall.SIGSYS, syscall.SIGPROF, syscall.SIGXCPU, 32, 34, 64,
	} {
		for name, command := range map[string][]string{
			"alone": nil, "with a command": {"--", "sh", "-c", "ulimit -c 0; exec sleep 600"},
		} {
			t.Run(fmt.Sprint(sig, " ", name), func(t *testing.T) {
				t.Parallel()
				r := newRun(t, testenv.Binary(t), append(record, command...)...).start()
				r.sampling()
				r.check(r.cmd.Process.Signal(sig))
				r.exits(128 + int(sig))
				r.released()
				if _, complete := r.captured(); !complete || strings.Contains(r.read("log"), "goroutine") {
					t.Errorf("complete: %v\n%s", complete, r.read("log"))
				}
			})
		}
	}
}

func TestFatalSignalsEndLatency(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGABRT, syscall.SIGTSTP, 34} {
		r := newRun(t, testenv.Binary(t), "latency", "--iterations", "10000000", "--timeout", "10m").start()
		r.until("the runtime", func() bool {
			maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", r.cmd.Process.Pid))
			return strings.Contains(string(maps), "libhsa-runtime64")
		})
		r.check(r.cmd.Process.Signal(sig))
		r.exits(128 + int(sig))
		if len(r.Events("destroy-queue")) == 0 {
			t.Errorf("after %v, the queue was not given up", sig)
		}
	}
}

// outlives checks what follows a crash: the GPU is freed at once, and the application is left to finish.
func (r *run) outlives(message string) {
	r.t.Helper()
	r.released()
	r.until(message, func() bool { return strings.Contains(r.read("log"), message) })
	r.write("go")
	r.exits(125)
	if samples, complete := r.captured(); samples == 0 || complete || r.read("ended") == "" {
		r.t.Errorf("%d samples, complete: %v, ended: %q\n%s", samples, complete, r.read("ended"), r.read("log"))
	}
}

// mined builds rocspm with a trap at the start of some methods. One goes off if MINE names it and the
// file "now" exists: by a panic, by signal 34 if SIGNAL is set, or by SIGTERM and an endless loop if it is "hang".
func mined(t *testing.T, methods ...string) string {
	const trap = `
		if _, err := mineOS.Stat("now"); err == nil && mineOS.Getenv("MINE") == %q && mineOS.Remove("now") == nil {
			if mineOS.Getenv("SIGNAL") == "" { panic("mine") }
			if mineOS.Getenv("SIGNAL") == "hang" { mineSyscall.Kill(mineOS.Getpid(), mineSyscall.SIGTERM); for {} }
			mineSyscall.Kill(mineOS.Getpid(), 34)
		};`
	dir, replace := t.TempDir(), map[string]string{}
	eachSource(t, func(path string, files *token.FileSet, file *ast.File) {
		for _, declaration := range file.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if !ok || f.Recv == nil {
				continue
			}
			name := strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*") + "." + f.Name.Name
			if !slices.Contains(methods, name) {
				continue
			}
			source, _ := os.ReadFile(path)
			imports, body := files.Position(file.Name.End()).Offset, files.Position(f.Body.Lbrace).Offset+1
			replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
			source = fmt.Appendf(nil, `%s; import (mineOS "os"; mineSyscall "syscall")%s`+trap+"%s",
				source[:imports], source[imports:body], name, source[body:])
			if err := os.WriteFile(replace[path], source, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	})
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	if err := os.WriteFile(dir+"/overlay", overlay, 0o644); err != nil || len(replace) != len(methods) {
		t.Fatalf("%v; of %v, each in a file of its own, found %v", err, methods, replace)
	}
	build := exec.Command("go", "build", "-overlay", dir+"/overlay", "-o", dir+"/rocspm", testenv.Root())
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir + "/rocspm"
}

func TestPanicsStopAndRelease(t *testing.T) {
	methods := []string{
		"producer.swap",      // spm's producer
		"hsaRuntime.SwapSPM", // inside the device, under its locks
		"fanOut.send",        // spm's consumer, in the recorder's fan-out
		"Pipe[T].finish",     // an encoder
		"recorder.serve",     // a socket's handler
		"Server.accept",      // the tracer's server
		"console.progress",   // the recorder's own loop
	}
	binary := mined(t, append(methods, "timedDevice.Submit")...)
	for _, method := range methods {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, binary, append(record, patient...)...).start("MINE=" + method)
			r.sampling()
			r.until("the application", func() bool { return r.read("started") != "" })
			r.write("now")
			switch method {
			case "recorder.serve":
				r.check(r.Command(binary, "ctl", "status").Start())
			case "Server.accept":
				r.knock()
			}
			r.outlives("panic: mine")
		})
	}
	// The trap goes off just before the start packet.
	t.Run("signal in the self-test", func(t *testing.T) {
		r := newRun(t, binary, "doctor", "--self-test")
		r.write("now")
		r.start("MINE=timedDevice.Submit", "SIGNAL=1").exits(128 + 34)
		r.released()
	})
	t.Run("SIGTERM in a computation that never ends", func(t *testing.T) {
		r := newRun(t, binary, "doctor", "--self-test")
		r.write("now")
		r.start("MINE=timedDevice.Submit", "SIGNAL=hang").exits(128 + int(syscall.SIGTERM))
		r.released()
		drafts, _ := filepath.Glob(r.path("*zip*"))
		if drafts != nil || !strings.Contains(r.read("log"), "interrupted by SIGTERM") {
			t.Errorf("left %q\n%s", drafts, r.read("log"))
		}
	})
	t.Run("panic in the self-test", func(t *testing.T) {
		r := newRun(t, binary, "doctor", "--self-test")
		r.write("now")
		r.start("MINE=timedDevice.Submit").exits(2)
		r.released()
	})
}

// knock connects to the channel that the application was told of.
func (r *run) knock() {
	conn, err := net.Dial("unixpacket", strings.TrimSpace(r.read("started")))
	r.check(err)
	r.check(conn.Close())
}

func TestFaultsInCStopAndRelease(t *testing.T) {
	library := filepath.Join(t.TempDir(), "faulty.so")
	cc := exec.Command(testenv.Program(t, "cc"), "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-pthread",
		"-o", library, "testdata/faulty.c")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, sig := range []string{"SIGABRT", "SIGSEGV"} {
		r := newRun(t, testenv.Binary(t), append(record, patient...)...)
		for _, entry := range r.Env {
			if strings.HasPrefix(entry, "LD_PRELOAD=") {
				r.cmd.Env = append(r.cmd.Env, entry+":"+library)
			}
		}
		r.start().sampling()
		r.write(sig)
		r.outlives(sig + " in a C library")
	}
}
