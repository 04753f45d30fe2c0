package record_test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv"
)

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// fullPipe takes no more.
func fullPipe(t *testing.T) *os.File {
	_, w := pipe(t)
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil {
		_, err = w.Write(make([]byte, size))
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func startWith(t *testing.T, dir string, stdout, stderr *os.File, args ...string) *process {
	p := &process{exec.Command(testenv.Binary(t), args...), t, ""}
	p.Dir, p.Stdout, p.Stderr = dir, stdout, stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Process.Kill() })
	return p
}

func TestAFullPipeHoldsNothingUp(t *testing.T) {
	t.Parallel()
	dir, full := t.TempDir(), fullPipe(t)
	args := append(slowly[:len(slowly):len(slowly)], "--no-trace", "--sim-fault", "no-lock") // which warn at once
	timed := startWith(t, dir, full, full, append(args, "-o", "timed.spm", "--duration=100ms", "--no-summary")...)
	until(t, "the duration to end", func() bool { return summary(dir, "timed.spm").Complete() })
	timed.signal(syscall.SIGTERM)
	timed.exits(0)

	endless := startWith(t, dir, full, full, append(args, "-o", "endless.spm")...)
	sampling(t, dir, "endless.spm")
	endless.signal(syscall.SIGTERM)
	endless.exits(143)
	if !summary(dir, "endless.spm").Complete() {
		t.Error("the capture is incomplete")
	}
	startWith(t, dir, full, full, "top", "--simulate", "mi300x-cpx", "--duration", "700ms").exits(0)
}

func TestTopEndsQuietlyWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), nil, "sh", "-c", `("$0" top --simulate mi300x-cpx; echo "status $?" >&2) | head -1`,
		testenv.Binary(t))
	p.exits(0)
	if want := "Simulated, not measured: mi300x-cpx, sampled by top\nstatus 0\n"; p.output() != want {
		t.Errorf("got %q", p.output())
	}
}

func TestCtrlSHoldsNothingUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	term := newTerminal(t, dir, "$R "+strings.Join(slowly, " ")+` -o run.spm; echo "status $?"`)
	term.shows(`recording [\d.]+ s`)
	term.tmux("send-keys", "C-s")
	time.Sleep(300 * time.Millisecond) // for the progress line to block
	start(t, dir, []string{"ROCSPM_SCOPE=" + dir}, testenv.Binary(t), "ctl", "stop").exits(0)
	if !summary(dir, "run.spm").Complete() {
		t.Error("the capture is incomplete")
	}
	term.tmux("send-keys", "C-q")
	term.shows(`status 0`)
}

func TestAStalledOutputDoesNotKeepTheGPUFromOthers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stalledPipe(t, dir)
	env := []string{"ROCSPM_SIM_MACHINE=" + dir}
	record(t, dir, env, "-o", "run.spm", "-o", "slow.spm", "--raw", "--duration", "200ms")
	until(t, "samples", func() bool { return summary(dir, "run.spm").Samples > 0 })
	until(t, "the GPU", func() bool { return record(t, t.TempDir(), env, "--duration", "5ms").Wait() == nil })
}

// The period's end is the last thing that happens, so the bins can have come only by streaming.
func TestStreamsDeliverTheirBinsWhileTheRecordingGoesOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r, w := pipe(t)
	startWith(t, dir, w, fullPipe(t), "record", "--simulate", "mi300x-cpx",
		"-P", "0:0.25:1", "-P", "3600:1:1", "--no-summary",
		"--detail", "gpu", "--every", "100ms", "-o", "run.csv", "-o", "-", "--max-size", "1MB", "--no-trace")
	until(t, "two bins in the CSV file", func() bool { return strings.Count(read(dir, "run.csv"), "\n0,") >= 2 })
	_ = r.SetReadDeadline(time.Now().Add(time.Minute))
	stream, err := ipc.NewReader(r)
	if err != nil {
		t.Fatal(err)
	}
	for rows := int64(0); rows < 2; rows += stream.Record().NumRows() {
		if !stream.Next() {
			t.Fatalf("%d rows, and then %v", rows, stream.Err())
		}
	}
}

// 3072 cycles of 2.1 GHz make 2.4 GB/s. A suspension leaves the rings full, so the live analysis gives way.
func TestThereIsASummaryEvenWhenTheRecorderFallsBehind(t *testing.T) {
	for _, flags := range []string{
		"-o run.parquet --detail gpu", "-o run.spm", "-o run.spm --ring 1s", "--prometheus 0",
	} {
		t.Run(flags, func(t *testing.T) {
			args := strings.Fields("record --simulate mi300x --no-trace --interval 3072 " + flags)
			const suspend = "sleep 0.05; kill -STOP $PPID; sleep 0.1; kill -CONT $PPID; sleep 0.05"
			args = append(args, "--", "sh", "-c", suspend)
			start(t, t.TempDir(), nil, testenv.Binary(t), args...).exits(0, "The GPU was")
		})
	}
}

// The rings and buffers hold a quarter of a second at this rate.
func TestTheGapOfASuspensionThatOutlastsTheDurationIsFlagged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "--interval", "8192", "-o", "run.spm", "--duration", "1s")
	sampling(t, dir, "run.spm")
	p.signal(syscall.SIGSTOP)
	time.Sleep(1500 * time.Millisecond)
	p.signal(syscall.SIGCONT)
	p.exits(0, "were lost", "suspended")
	start(t, dir, nil, testenv.Binary(t), "convert", "run.spm", "-o", "run.csv", "--columns", "SQ_CYCLES").exits(0)
	flagged := false
	for line := range strings.Lines(read(dir, "run.csv")) {
		if fields := strings.Split(line, ","); len(fields) > 4 {
			flags, _ := strconv.Atoi(fields[4])
			flagged = flagged || flags&capture.FlagGap != 0
		}
	}
	if s := summary(dir, "run.spm"); !flagged || s.LastNs-s.FirstNs < 1.5e9 {
		t.Errorf("flagged %v: %+v", flagged, s)
	}
}
