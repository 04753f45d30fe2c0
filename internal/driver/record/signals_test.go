package record_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/testenv"
)

// listener logs each signal that it gets. Unlike a shell, it does not fold two into one.
func listener(t *testing.T) []string {
	return []string{"--", testenv.Program(t, "perl"), "-e", `
		sub note { open my $f, ">>", "heard"; print $f "$_[0]\n"; close $f }
		$SIG{$_} = \&note for qw(INT TERM HUP);
		note("ready");
		select undef, undef, undef, 0.01 until -e "go";
		exit 3`}
}

func parquetRows(t *testing.T, elem ...string) int64 {
	t.Helper()
	table, err := file.OpenParquetFile(filepath.Join(elem...), false)
	if err != nil {
		t.Fatal(err)
	}
	defer table.Close()
	return table.NumRows()
}

func TestEachSignalReachesTheApplicationOnce(t *testing.T) {
	endings := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP}
	for name, sig := range endings {
		for target, sign := range map[string]int{"process": 1, "group": -1} {
			t.Run(name+" to the "+target, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				p := record(t, dir, nil, append([]string{"-o", "run.spm", "-o", "run.parquet"}, listener(t)...)...)
				sampling(t, dir, "run.spm")
				want := "ready\n"
				for range 2 { // the second comes while rocspm is closing down
					until(t, want, func() bool { return len(read(dir, "heard")) >= len(want) })
					time.Sleep(200 * time.Millisecond) // for a repeat to arrive
					_ = syscall.Kill(sign*p.Process.Pid, sig)
					want += name + "\n"
				}
				until(t, want, func() bool { return len(read(dir, "heard")) >= len(want) })
				time.Sleep(200 * time.Millisecond)
				write(t, dir, "go")
				p.exits(3)
				s := summary(dir, "run.spm")
				if read(dir, "heard") != want || !s.Complete() || parquetRows(t, dir, "run.parquet") != s.Samples {
					t.Errorf("heard %q; %+v", read(dir, "heard"), s)
				}
			})
		}
	}
}

func TestSignalsControlARecordingWithoutACommand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "-o", "run.spm", "--ring", "1s")
	for _, step := range []struct {
		sig  syscall.Signal
		want string
	}{{0, "Ctrl-C"}, {syscall.SIGUSR1, "rocspm: paused"}, {syscall.SIGUSR2, "wrote run-1.spm"},
		{syscall.SIGUSR1, "rocspm: recording\n"}} {
		p.signal(step.sig)
		until(t, step.want, func() bool { return strings.Contains(p.output(), step.want) })
	}
	p.signal(syscall.SIGINT)
	p.exits(130)
	s := summary(dir, "run.spm")
	if !s.Complete() || s.Samples == 0 || s.LostSamples != 0 || !summary(dir, "run-1.spm").Complete() {
		t.Errorf("%+v", s)
	}
}

// A script that steers by signal cannot know that the recording has ended, or which rank records.
func TestSignalsThatAreKeptForSteeringNeverReachTheApplication(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--duration=1ms", "--ranks=1"} {
		dir := t.TempDir()
		p := record(t, dir, nil, flag, "--pass-signals=false", "--", "sh", "-c", "echo >started; "+untilGo+"; exit 5")
		until(t, "the end of any recording", func() bool {
			return read(dir, "started") != "" && (flag == "--ranks=1" || strings.Contains(p.output(), "wrote"))
		})
		p.signal(syscall.SIGUSR1)
		p.signal(syscall.SIGUSR2)
		time.Sleep(300 * time.Millisecond) // for them to be passed on
		write(t, dir, "go")
		p.exits(5)
	}
}

func TestSignalEndsTheWaitForAFIFOsReader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "unread.spm"), 0o600); err != nil {
		t.Fatal(err)
	}
	p := record(t, dir, nil, "-o", "first.spm", "-o", "unread.spm", "--", "touch", "started")
	until(t, "the first output", func() bool { return len(glob(dir, "first.spm")) == 1 })
	p.signal(syscall.SIGINT)
	p.exits(130)
	if len(glob(dir, "started")) > 0 {
		t.Error("the application was started")
	}
}

func TestSignalBeforeTheRecordingReplacesNoFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "old.spm")
	// The compiler for the in-app library runs while rocspm gets ready.
	const compiler = "#!/bin/sh\nkill -TERM $PPID; sleep 1; exit 1\n"
	if err := os.WriteFile(filepath.Join(dir, "cc"), []byte(compiler), 0o755); err != nil {
		t.Fatal(err)
	}
	env := []string{"CC=" + filepath.Join(dir, "cc"), "ROCSPM_CACHE_DIR=" + t.TempDir()}
	record(t, dir, env, "-o", "old.spm", "--force", "--", "true").exits(143)
	if old := read(dir, "old.spm"); old != "x" {
		t.Errorf("the file now has %d bytes", len(old))
	}
}

func TestKilledRecorderLeavesItsSamplesAndItsChild(t *testing.T) {
	t.Parallel()
	dir, env := t.TempDir(), []string{"ROCSPM_SIM_MACHINE=" + t.Name()}
	p := record(t, dir, env, "-o", "run.spm", "--", "sh", "-c", untilGo+"; echo >survived")
	// The file keeps up with the GPU by itself: nothing is flushed on the way out.
	var seen int64
	until(t, "fresh samples", func() bool {
		seen = summary(dir, "run.spm").LastNs
		return seen > sys.BootNs()-500e6
	})
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	if s := summary(dir, "run.spm"); !s.Cut() || s.LastNs < seen {
		t.Errorf("%+v", s)
	}
	record(t, dir, env, "--", "true").exits(0) // the child has not inherited the claim
	write(t, dir, "go")
	until(t, "the child", func() bool { return read(dir, "survived") != "" })
}

func TestChildThatOutlivesTheApplicationIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record(t, dir, nil, "-o", "run.spm", "--", "sh", "-c", "("+untilGo+"; echo >survived) & exit 4").exits(4)
	write(t, dir, "go")
	until(t, "the child", func() bool { return read(dir, "survived") != "" })
	if !summary(dir, "run.spm").Complete() {
		t.Error("the capture is incomplete")
	}
}

// stalledPipe is an output that takes nothing until it is read.
func stalledPipe(t *testing.T, dir string) *os.File {
	path := filepath.Join(dir, "slow.spm")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = fifo.Close() })
	return fifo
}

func TestDiskStallsAndThenFills(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fifo := stalledPipe(t, dir)
	// No file may pass 30 MB, in blocks of 512 bytes.
	p := start(t, dir, nil, "sh", "-c", `ulimit -f 60000; exec "$@"`, "sh",
		testenv.Binary(t), "record", "--simulate", "mi300x-cpx", "-e", "TCC_HIT",
		"--interval", "2048", "--raw", "-o", "slow.spm", "-o", "run.spm", "-o", "run.parquet",
		"--", "sh", "-c", "echo >started; "+untilGo)
	until(t, "the application", func() bool { return read(dir, "started") != "" })
	time.Sleep(500 * time.Millisecond)
	go func() { _, _ = io.Copy(io.Discard, fifo) }()
	until(t, "the failure", func() bool { return strings.Contains(p.output(), "too large") })
	write(t, dir, "go") // the application was left to run
	p.exits(125, "run.spm")
	s := summary(dir, "run.spm")
	if !s.Cut() || s.Samples == 0 || parquetRows(t, dir, "run.parquet") < s.Samples {
		t.Errorf("%+v", s)
	}
}
