package inapp

import (
	"io"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// steadyRun is a recording of hsa.c's "steady", which runs kernels until it is told to end.
type steadyRun struct {
	t    *testing.T
	mock *mockkfd.Mock
	cmd  *exec.Cmd
	path string
	end  func() string
}

// recordSteady starts the recording. The program launches so many kernels before each wait.
func recordSteady(t *testing.T, c mockkfd.Config, atOnce, flags string) *steadyRun {
	c.LogKernels = true
	r := &steadyRun{t: t, mock: mockkfd.New(t, c), path: filepath.Join(t.TempDir(), "run.spm")}
	args := strings.Fields("record -e CPC_CPC_STAT_BUSY --interval 65504 --no-summary " + flags)
	r.cmd = r.mock.Command(testenv.Binary(t), append(args, "-o", r.path, "--",
		plain.gpuProgram(t, "hsa", c), "steady", kernels(t), atOnce)...)
	r.end = meet(t, r.cmd)
	return r
}

// await waits until the mock driver has logged so many more events of a kind.
func (r *steadyRun) await(more int, kind string) {
	want := len(r.mock.Events(kind)) + more
	(&recording{t: r.t}).await(func() bool {
		time.Sleep(20 * time.Millisecond)
		return len(r.mock.Events(kind)) >= want
	})
}

// ran returns the program's kernels that the mock GPU has run, without the runtime's own.
func (r *steadyRun) ran() []mockkfd.Event {
	return slices.DeleteFunc(r.mock.Events("kernel"), func(e mockkfd.Event) bool {
		return e.Fields["workgroup"] != 1024
	})
}

// finish ends the program, and returns the capture's kernels by their grid, which is their serial number.
func (r *steadyRun) finish() map[int]capture.Kernel {
	r.end()
	must(r.t, r.cmd.Wait())
	trace, _ := readCapture(r.t, r.path)
	listed := map[int]capture.Kernel{}
	for _, k := range named(trace, step) {
		listed[int(k.Grid[0])] = k
	}
	return listed
}

// split sorts the kernels that the mock GPU ran into those that began while it sampled, and the others.
func (r *steadyRun) split() (sampled, unsampled []mockkfd.Event) {
	edges := r.mock.Events("start", "stop")
	for _, k := range r.ran() {
		passed := 0
		for passed < len(edges) && edges[passed].Fields["ticks"] <= k.Fields["begin"] {
			passed++
		}
		if passed%2 == 1 {
			sampled = append(sampled, k)
		} else {
			unsampled = append(unsampled, k)
		}
	}
	return sampled, unsampled
}

func withSignal(kernels []mockkfd.Event) (count int) {
	for _, k := range kernels {
		count += k.Fields["signal"]
	}
	return count
}

// checkSampledAreListed allows so many kernels to be missing, because they were launched before sampling began.
func (r *steadyRun) checkSampledAreListed(listed map[int]capture.Kernel, allowed int) {
	r.t.Helper()
	sampled, _ := r.split()
	missing := slices.DeleteFunc(slices.Clone(sampled), func(k mockkfd.Event) bool {
		return listed[k.Fields["grid"]].Name != ""
	})
	if len(sampled) < 10 || len(missing) > allowed {
		r.t.Errorf("of %d sampled kernels, %d are not listed: %v", len(sampled), len(missing), missing)
	}
}

func notesOf(t *testing.T, path, code string) []capture.Note {
	t.Helper()
	summary, err := ingest.Summarize(path)
	must(t, err)
	return slices.DeleteFunc(summary.Notes, func(n capture.Note) bool { return n.Code != code })
}

func TestNoSignalIsAddedWhilePaused(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: time.Millisecond}, "1", "--paused")
	for range 2 {
		r.await(2, "kernel") // One may have been launched before the pause.
		before := len(r.ran())
		r.await(20, "kernel")
		if got := withSignal(r.ran()[before:]); got > 0 {
			t.Errorf("%d kernels got a signal while nothing was sampled", got)
		}
		ctl(t, r.mock, "resume")
		r.await(20, "kernel")
		ctl(t, r.mock, "pause")
	}
	r.checkSampledAreListed(r.finish(), 2)
}

func TestNoSignalIsAddedDuringADelay(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: time.Millisecond}, "1", "--delay 1h")
	r.await(20, "kernel")
	if listed := r.finish(); len(listed) > 0 || withSignal(r.ran()) > 0 {
		t.Errorf("%d kernels are listed, and %d got a signal", len(listed), withSignal(r.ran()))
	}
}

// The program keeps up to 50 ms of kernels queued, so some that run in a period are launched before it.
func TestKernelsAreTimedThroughEachPeriod(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: time.Millisecond}, "50", "--collection-period 900ms:100ms:0")
	r.await(5, "stop")
	listed := r.finish()
	// A machine that stalls the program for longer than ever before can defeat the estimate in one period.
	r.checkSampledAreListed(listed, 50*len(notesOf(t, r.path, capture.NoteTraceQueuedEarly)))
	if _, unsampled := r.split(); withSignal(unsampled) > len(unsampled)*3/4 {
		t.Errorf("%d of the %d kernels between the periods got a signal", withSignal(unsampled), len(unsampled))
	}
}

func TestKernelsAreTimedThroughMultiplexing(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: time.Millisecond}, "1",
		"--multiplex -e TCC_HIT,TCC_MISS,TCC_REQ,TCC_READ,TCC_WRITE")
	r.await(4, "stop")
	if listed, ran := r.finish(), r.ran(); len(listed) != len(ran) {
		t.Errorf("%d kernels ran, and %d are listed", len(ran), len(listed))
	}
}

func TestKernelsQueuedBeforeAResumeAreToldOf(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: 10 * time.Millisecond}, "300", "--paused")
	r.await(5, "kernel")
	ctl(t, r.mock, "resume")
	r.finish()
	if notes := notesOf(t, r.path, capture.NoteTraceQueuedEarly); len(notes) != 1 {
		t.Errorf("got %+v", notes)
	}
}

func TestTheLockSparesTheCountingPacket(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: time.Millisecond}, "1", "")
	r.await(5, "kernel")
	r.finish()
	application := r.ran()[0].PID
	for _, e := range r.mock.Events("counting") {
		if e.PID == application {
			t.Errorf("the application ran %s", e.Text)
		}
	}
}

// The pause must still wait for the kernels that were launched before it.
func TestNoKernelsKeepsCountingAndRanges(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		c.KernelTime, c.LogKernels = 5*time.Millisecond, true
		m, cmd, path := recordHIP(t, plain, c, "region", "--paused", "--no-kernels")
		resume := meet(t, cmd)
		(&recording{t: t}).await(func() bool { return len(m.Events("stop")) > 0 })
		resume()
		must(t, cmd.Wait())
		trace, _ := readCapture(t, path)
		checkCounting(t, m, 1)
		ran := slices.DeleteFunc(m.Events("kernel"), func(e mockkfd.Event) bool { return e.Fields["grid"] != 64 })
		if len(trace.Kernels) > 0 || names(trace.Markers) != "region" || len(ran) != 20 || withSignal(ran) > 0 {
			t.Fatalf("got %+v, and the GPU ran %v", trace, ran)
		}
		if stop := m.Events("stop")[0]; stop.Fields["ticks"] < ran[19].Fields["end"] {
			t.Errorf("%s comes before the end of %s", stop.Text, ran[19].Text)
		}
		if notes := notesOf(t, path, capture.NoteCountingOff); len(notes) > 0 {
			t.Errorf("got %+v", notes)
		}
	})
}

func TestNoKernelsOnTheSimulator(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "run.spm")
	stderrOf(t, exec.Command(testenv.Binary(t), "record", "--simulate", "mi300x", "-e", "CPC_CPC_STAT_BUSY",
		"--no-kernels", "--duration", "400ms", "-o", path))
	if trace, samples := readCapture(t, path); len(trace.Kernels) > 0 || len(trace.Markers) == 0 || samples == 0 {
		t.Errorf("%d kernels, %d markers and %d samples", len(trace.Kernels), len(trace.Markers), samples)
	}
}

// sampleClock returns the function that gives a tick the time that a capture gives a sample with that tick.
func sampleClock(t *testing.T, path string) func(ticks uint64) float64 {
	src, err := ingest.Open(path)
	must(t, err)
	defer src.Close()
	var lines [][2]capture.ClockPair
	for record, err := src.Next(); err != io.EOF; record, err = src.Next() {
		must(t, err)
		if s, ok := record.(*capture.Samples); ok && s.XCC == 5 { // The recorder goes by XCC 0.
			lines = append(lines, [2]capture.ClockPair{s.Earlier, s.Later})
		}
	}
	return func(ticks uint64) float64 {
		i := len(lines) - 1
		for i > 0 && lines[i][0].Ticks > ticks {
			i--
		}
		a, b := lines[i][0], lines[i][1]
		return float64(a.Ns) + float64(int64(ticks-a.Ticks))*float64(b.Ns-a.Ns)/float64(b.Ticks-a.Ticks)
	}
}

// The mock driver knows the tick at which each kernel began and ended. A kernel's time must be the time that
// a sample with that tick has.
func TestKernelsLieOnTheirSamplesWithSlowClocks(t *testing.T) {
	t.Parallel()
	r := recordSteady(t, mockkfd.Config{KernelTime: 500 * time.Microsecond, SlowClocks: true}, "4", "")
	r.await(1000, "kernel")
	listed := r.finish()
	at := sampleClock(t, r.path)
	var distances []float64
	for _, e := range r.ran() {
		k := listed[e.Fields["grid"]]
		distances = append(distances, math.Abs(float64(k.BeginNs)-at(uint64(e.Fields["begin"]))),
			math.Abs(float64(k.EndNs)-at(uint64(e.Fields["end"]))))
	}
	slices.Sort(distances)
	median, p99 := distances[len(distances)/2], distances[len(distances)*99/100]
	t.Logf("of %d times, the median is %.0f ns from the samples' line, and the 99th percentile %.0f ns",
		len(distances), median, p99)
	if median > 1000 || distances[len(distances)*9/10] > 10_000 { // The last tenth depends on the machine's load.
		t.Error("that is too far")
	}
}
