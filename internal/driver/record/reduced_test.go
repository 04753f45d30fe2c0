package record_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestSamplesAreSummedForAnOutputThatStallsAndForNoOther(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fifo := stalledPipe(t, dir)
	p := start(t, dir, nil, testenv.Binary(t), "record", "--simulate", "mi300x-cpx", "-e", "TCC_HIT",
		"--interval", "4096", "--no-summary", "-o", "slow.spm", "-o", "run.spm")
	until(t, "the warning", func() bool { return strings.Contains(p.output(), "an output fell behind") })
	p.signal(syscall.SIGINT)
	copied, err := os.Create(filepath.Join(dir, "copy.spm"))
	if err != nil {
		t.Fatal(err)
	}
	defer copied.Close()
	go func() { _, _ = io.Copy(copied, fifo) }()
	p.exits(130, "samples of slow.spm were summed")
	until(t, "the end of the copy", func() bool { return summary(dir, "copy.spm").Complete() })
	s, whole := summary(dir, "copy.spm"), summary(dir, "run.spm")
	if s.SummedSamples == 0 || s.SummedSamples == s.Samples || s.Summed.FromNs <= s.FirstNs {
		t.Errorf("%+v", s)
	}
	if whole.SummedSamples > 0 || whole.Samples != s.Samples {
		t.Errorf("the capture on disk has %+v, and the other %d samples", whole, s.Samples)
	}
	start(t, dir, nil, testenv.Binary(t), "report", "copy.spm").exits(0, "An output fell behind", "Totals are exact")
}

func TestAReducedCaptureSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "--resolution", "10ms", "-o", "run.spm")
	until(t, "kernels", func() bool { return summary(dir, "run.spm").Kernels > 0 })
	before := summary(dir, "run.spm")
	p.signal(syscall.SIGKILL)
	_ = p.Wait()
	if s := summary(dir, "run.spm"); !s.Cut() || s.Samples < before.Samples || s.Kernels < before.Kernels {
		t.Errorf("%+v, after %+v", s, before)
	}
	start(t, dir, nil, testenv.Binary(t), "report", "run.spm").exits(0, "cut short", "gemv_weight", "These are of")
}

func TestAPauseLeavesNoResultWaiting(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "--resolution", "1ms", "-o", "run.spm", "-P", "0:0.2:1", "-P", "600:1:1")
	until(t, "kernels", func() bool { s := summary(dir, "run.spm"); return s.Kernels > 0 && s.Samples > 0 })
	p.signal(syscall.SIGINT)
	p.exits(130)
}

func TestOneRecorderKeepsASummaryAndTakesFullSnapshots(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := record(t, dir, nil, "--resolution", "10ms", "--ring", "200ms", "-o", "run.spm")
	until(t, "a second", func() bool { s := summary(dir, "run.spm"); return s.LastNs-s.FirstNs > 1e9 })
	p.signal(syscall.SIGUSR2)
	until(t, "the snapshot", func() bool { return summary(dir, "run-1.spm").Complete() })
	p.signal(syscall.SIGINT)
	p.exits(130)
	long, last := summary(dir, "run.spm"), summary(dir, "run-2.spm")
	if !long.Complete() || !last.Complete() || last.LastNs != long.LastNs || last.FirstNs <= long.FirstNs {
		t.Errorf("the last snapshot is %+v, of %+v", last, long)
	}
	for name, version := range map[string]byte{"run.spm": 2, "run-1.spm": 1, "run-2.spm": 1} {
		if file, _ := os.ReadFile(filepath.Join(dir, name)); len(file) < 9 || file[8] != version {
			t.Errorf("%s is not of format %d", name, version)
		}
	}
	start(t, dir, nil, testenv.Binary(t), "report", "run.spm", "run-1.spm").exits(1, "same recording", "give one")
}
