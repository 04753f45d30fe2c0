package inapp

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var warnings = []string{"-Wall", "-Wextra", "-Werror"}

// once makes a file that the tests share, with a C compiler.
func once(t testing.TB, name string, build func(path string) error) string {
	t.Helper()
	testenv.Program(t, "cc")
	return testenv.Once(t, name, build)
}

// build says how the C is compiled: plainly, or with a sanitizer.
type build string

const (
	plain   build = ""
	address build = "address,undefined"
	thread  build = "thread"
)

func (b build) flags() []string {
	if b == plain {
		return warnings
	}
	return append([]string{"-g", "-fsanitize=" + string(b), "-fno-sanitize-recover=all"}, warnings...)
}

func (b build) library(t testing.TB) string {
	return once(t, libraryName+" "+string(b), func(path string) error { return compile(path, b.flags()...) })
}

func (b build) program(t testing.TB, name string, flags ...string) string {
	return once(t, fmt.Sprintln(name, b, flags), func(path string) error {
		args := append([]string{"-O1", "-fPIC", "-pthread", "-Wl,--as-needed", "-o", path, "testdata/" + name + ".c"},
			b.flags()...)
		return failure(exec.Command("cc", append(args, flags...)...))
	})
}

// gpuProgram builds hip.c, hsa.c or compile.c.
func (b build) gpuProgram(t testing.TB, name string, c mockkfd.Config) string {
	rocm := testenv.ROCm(t)
	libraries := map[string]string{"hip": "libamdhip64.so", "hsa": "libhsa-runtime64.so", "compile": "libhiprtc.so"}
	library := rocm + "/lib/" + libraries[name]
	if name == "hip" && c.ROCm7 {
		library = testenv.ROCm7(t) + "/lib/libamdhip64.so.7"
	}
	return b.program(t, name, library, "-isystem", rocm+"/include", "-Wl,--allow-shlib-undefined")
}

// kernels returns a code object that hiprtc has compiled.
func kernels(t testing.TB) string {
	compiler, m := plain.gpuProgram(t, "compile", mockkfd.Config{}), mockkfd.New(t, mockkfd.Config{})
	return once(t, "kernels.co", func(path string) error { return failure(m.Command(compiler, path)) })
}

// leakWarning is what Debian's ROCm 7 says at every exit. See TestNoSignalIsLeaked.
var leakWarning = regexp.MustCompile(`Warning: Resource leak detected by SharedSignalPool.*\n`)

// failure runs a command, which must also leave its stderr alone.
func failure(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	hung := time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() })
	defer hung.Stop()
	if err := cmd.Wait(); err != nil || leakWarning.ReplaceAllString(stderr.String(), "") != "" {
		return fmt.Errorf("%s: %v\n%s", cmd, cmd.ProcessState, &stderr)
	}
	return nil
}

// recording is a server and all that it has heard.
type recording struct {
	t      testing.TB
	server *Server
	stall  sync.Mutex // stops the consumer while it is held

	mu sync.Mutex
	capture.Trace
	pauses  []bool
	notices map[string]string
}

func record(t testing.TB) *recording { return recordAs(t, os.Geteuid()) }

func recordAs(t testing.TB, uid int) *recording {
	r := &recording{t: t, notices: map[string]string{}}
	locked := func(f func()) {
		r.mu.Lock()
		defer r.mu.Unlock()
		f()
	}
	var err error
	r.server, err = listen(Handlers{
		Trace: func(batch *capture.Trace) {
			locked(func() {
				r.Kernels, r.Markers = append(r.Kernels, batch.Kernels...), append(r.Markers, batch.Markers...)
				r.Dropped += batch.Dropped
			})
			r.stall.Lock()
			defer r.stall.Unlock()
		},
		GPU:     func(id uint32) int { return int(id - mockkfd.FirstGPUID) },
		Clock:   func(_ int, ticks uint64) (int64, bool) { return mockkfd.Ns(ticks), true },
		Control: func(pause bool) { locked(func() { r.pauses = append(r.pauses, pause) }) },
		Notice:  func(code, text string) { locked(func() { r.notices[code] = text }) },
	}, uid)
	must(t, err)
	t.Cleanup(func() { r.close() })
	return r
}

// trace makes a command load the library and report here.
func (r *recording) trace(b build, cmd *exec.Cmd) *exec.Cmd {
	// AMD's libraries leak at exit, and synchronize in ways that the sanitizer cannot see.
	env := append(cmd.Environ(), "ASAN_OPTIONS=detect_leaks=0:use_sigaltstack=0",
		"TSAN_OPTIONS=atexit_sleep_ms=0:suppressions=testdata/tsan.supp")
	cmd.Env = Environ(env, b.library(r.t), r.server.Address())
	return cmd
}

func (r *recording) markers(b build, args ...string) *exec.Cmd {
	return r.trace(b, exec.CommandContext(r.t.Context(), b.program(r.t, "markers"), args...))
}

// finish runs a command to its end, and closes the server.
func (r *recording) finish(cmd *exec.Cmd) Stats {
	r.t.Helper()
	must(r.t, failure(cmd))
	return r.close()
}

func (r *recording) close() Stats {
	stats, err := r.server.Close()
	must(r.t, err)
	return stats
}

// await waits until something has been heard.
func (r *recording) await(heard func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		r.mu.Lock()
		ok := heard()
		r.mu.Unlock()
		if ok {
			return
		}
	}
	r.t.Fatal("waited in vain")
}

// meet starts a command and waits for its meet_test. The result lets it go on, and returns the
// rest of its output.
func meet(t testing.TB, cmd *exec.Cmd) (resume func() string) {
	t.Helper()
	childIn, in, err := os.Pipe()
	must(t, err)
	out, childOut, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = in.Close(), out.Close() })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, os.Stderr
	must(t, cmd.Start())
	_, _ = childIn.Close(), childOut.Close()
	reader := bufio.NewReader(out)
	if line, err := reader.ReadString('\n'); line != "ready\n" {
		t.Fatalf("the program said %q, %v", line, err)
	}
	return func() string {
		must(t, in.Close())
		rest, err := io.ReadAll(reader)
		must(t, err)
		return string(rest)
	}
}

func names(markers []capture.Marker) string {
	var list []string
	for _, m := range markers {
		list = append(list, m.Name)
	}
	return strings.Join(list, ",")
}

// each runs a test once for each way of building.
func each(t *testing.T, test func(*testing.T, build), builds ...build) {
	t.Parallel()
	for _, b := range builds {
		t.Run(map[build]string{plain: "plain", address: "ASan", thread: "TSan"}[b], func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

// onBothROCms runs a test on ROCm 6.3.3 and on 7.2.
func onBothROCms(t *testing.T, test func(*testing.T, mockkfd.Config)) {
	t.Parallel()
	for name, rocm7 := range map[string]bool{"ROCm6": false, "ROCm7": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mockkfd.Config{ROCm7: rocm7, RefuseLock: true})
		})
	}
}
