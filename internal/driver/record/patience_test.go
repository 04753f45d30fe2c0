package record_test

import (
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/testenv"
)

// Each of these idles for ten seconds, so they run together however few cores there are.
func TestPatience(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	wg.Go(func() { t.Run("slow application", applicationTakesItsTimeAfterTwoSignals) })
	wg.Go(func() { t.Run("suspended recorder", statusGivesUpOnASuspendedRecorder) })
	wg.Wait()
}

func applicationTakesItsTimeAfterTwoSignals(t *testing.T) {
	dir := t.TempDir()
	p := record(t, dir, nil, append([]string{"-o", "run.spm"}, listener(t)...)...)
	for n := 1; n <= 2; n++ {
		until(t, "the listener", func() bool { return strings.Count(read(dir, "heard"), "\n") == n })
		p.signal(syscall.SIGTERM)
	}
	until(t, "the capture", func() bool { return summary(dir, "run.spm").Complete() })
	time.Sleep(10500 * time.Millisecond) // longer than a stalled output gets
	write(t, dir, "go")
	p.exits(3)
}

func statusGivesUpOnASuspendedRecorder(t *testing.T) {
	dir := t.TempDir()
	p := record(t, dir, nil, "-o", "run.spm")
	sampling(t, dir, "run.spm")
	p.signal(syscall.SIGSTOP)
	pid := strconv.Itoa(p.Process.Pid)
	until(t, "the stop", func() bool { return strings.Contains(read("/proc", pid, "stat"), ") T ") })
	start(t, dir, nil, testenv.Binary(t), "ctl", "status", "--pid", pid).exits(1, "suspended")
	p.signal(syscall.SIGCONT)
	start(t, dir, nil, testenv.Binary(t), "ctl", "stop", "--pid", pid).exits(0)
	p.exits(0)
}
