package record_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/testenv"
)

// visible lists the files that ls would show.
func visible(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestAKilledRecordingLeavesACaptureWhateverItsOutputs(t *testing.T) {
	t.Parallel()
	for flags, c := range map[string]struct {
		// again makes the output from what is left.
		again string
		// reduced says that a full capture would be far larger than the outputs.
		reduced bool
	}{
		"-o run.parquet":                    {again: "-o run.parquet"},
		"-o run.arrow":                      {again: "-o run.arrow"},
		"-o run.html":                       {again: "-o run.html"},
		"-o run.pftrace":                    {again: "-o run.pftrace"},
		"-o run --detail gpu --every 100ms": {"-o run.parquet --detail gpu --every 100ms", true},
		"-o run --detail gpu --every 1m":    {"-o run.parquet --detail gpu --every 1m", true},
		"-o run.spm --ring 10s":             {"-o run.spm", true},
	} {
		dir := t.TempDir()
		p := record(t, dir, nil, strings.Fields(flags)...)
		var seen int64
		until(t, "fresh samples of "+flags, func() bool {
			s := summary(dir, "run.partial.spm")
			seen = s.LastNs
			return s.Samples > 0 && seen > sys.BootNs()-2e9
		})
		p.signal(syscall.SIGKILL)
		p.exits(-1)
		if names := visible(t, dir); !slices.Equal(names, []string{"run.partial.spm"}) {
			t.Errorf("%s leaves %v", flags, names)
		}
		reduced := read(dir, "run.partial.spm")[8] == 2 // the format's version
		if s := summary(dir, "run.partial.spm"); s.LastNs < seen || reduced != c.reduced {
			t.Errorf("%s: %+v", flags, s)
		}
		start(t, dir, nil, testenv.Binary(t), strings.Fields("convert run.partial.spm "+c.again)...).
			exits(0, "cut short")
		if drafts := glob(dir, ".*"); len(drafts) > 0 {
			t.Errorf("%s: the conversion leaves %v", flags, drafts)
		}
	}
}

func TestARecoveryCaptureIsRemovedAtTheEndAndReplacesNoOther(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "run.partial.spm")
	record(t, dir, nil, "-o", "run.csv", "-o", "run.html", "--force", "--duration", "50ms").exits(0)
	want := []string{"run.csv", "run.html", "run.kernels.csv", "run.partial.spm", "run.ranges.csv", "run.steps.csv"}
	if names := visible(t, dir); !slices.Equal(names, want) || read(dir, "run.partial.spm") != "x" {
		t.Errorf("%v, want %v", names, want)
	}
	if strings.Contains(read(dir, "run.html"), "partial") {
		t.Error("the page speaks of a capture that is gone")
	}
}

func TestAnOutputThatFailsLeavesTheRecoveryCapture(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Symlink("/dev/full", filepath.Join(dir, "run.html")); err != nil {
		t.Fatal(err)
	}
	record(t, dir, nil, "-o", "run.html", "--duration", "50ms").exits(125, "no space left", "kept in run.partial.spm")
	if s := summary(dir, "run.partial.spm"); !s.Complete() || s.Samples == 0 {
		t.Errorf("%+v", s)
	}
}

func TestAStalledReaderCostsTheCaptureNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stalledPipe(t, dir)
	p := record(t, dir, nil, "-o", "slow.spm", "-o", "run.spm", "--raw")
	until(t, "far more than the pipe holds", func() bool { return summary(dir, "run.spm").Samples > 20_000 })
	p.signal(syscall.SIGTERM)
	p.exits(125, "does not get the rest", "wrote run.spm")
	if s := summary(dir, "run.spm"); !s.Complete() || s.SummedSamples > 0 {
		t.Errorf("%+v", s)
	}
}

func TestARecordingNeedsNoTemporaryFolder(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--resolution 10ms -o run.spm", "-o run.html", "-o run.parquet"} {
		dir := t.TempDir()
		env := []string{"TMPDIR=" + filepath.Join(dir, "missing")}
		// So many kernels cannot be sorted in memory.
		record(t, dir, env, strings.Fields("--sim-workload decode --duration 1500ms "+flags)...).
			exits(0, "steps (decode)")
		if s := summary(dir, "run.spm"); strings.HasSuffix(flags, ".spm") && (!s.Complete() || s.Kernels < 40_000) {
			t.Errorf("%s: %+v", flags, s)
		}
	}
}

func TestForceReplacesNothingWhenNothingIsSampled(t *testing.T) {
	t.Parallel()
	old := []string{"run.csv", "run.html", "run.kernels.parquet", "run.parquet", "run.spm"}
	for _, flags := range []string{"--delay 1h", "--paused", "--paused --ring 1s", "--paused --resolution 1ms"} {
		dir := t.TempDir()
		for _, name := range old {
			write(t, dir, name)
		}
		args := strings.Fields("--force -o run.spm -o run.parquet -o run.csv -o run.html " + flags)
		record(t, dir, nil, append(args, "--", "sh", "-c", "sleep 0.3; exit 7")...).
			exits(7, "run.spm is left as it was")
		for _, name := range old {
			if read(dir, name) != "x" {
				t.Errorf("%s: %s was replaced", flags, name)
			}
		}
		if left := glob(dir, "*"); len(left) != len(old) {
			t.Errorf("%s leaves %v", flags, left)
		}
	}
}

func TestSIGTERMEndsARecordingWhoseReaderTakesNothing(t *testing.T) {
	t.Parallel()
	r, w := pipe(t)
	p := startWith(t, t.TempDir(), w, fullPipe(t), append(slices.Clone(slowly), "-o", "-")...)
	if _, err := io.ReadFull(r, make([]byte, 100_000)); err != nil { // so it has begun, and has more to write
		t.Fatal(err)
	}
	time.Sleep(500 * time.Millisecond)
	p.signal(syscall.SIGTERM)
	p.exits(125)
}
