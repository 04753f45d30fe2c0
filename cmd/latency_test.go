package cmd

import (
	"encoding/json"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/latency"
	"github.com/rocspm/rocspm/internal/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestLatencyOnTheSimulator(t *testing.T) {
	r := mustRun(t, "latency", "--simulate", "mi300x", "--iterations", "20", "--timeout", "2m")
	wantText(t, r.stdout, "Simulated", "20 rounds", "minimum", "median", "99th percentile", "error bound")
	if r := run("latency", "--simulate", "mi300x", "--iterations", "9000000", "--timeout", "10ms"); r.status != 1 {
		t.Errorf("%+v", r)
	} else {
		wantText(t, r.stderr, "timed out", "of 9000000 rounds")
	}
	if r := run("latency", "--iterations", "0"); r.status != 2 {
		t.Errorf("%+v", r)
	}
}

func TestLatencyFindsTheMocksOffset(t *testing.T) {
	out, err := mockkfd.New(t, mockkfd.Config{}).Command(testenv.Binary(t), "latency", "--iterations", "50", "--timeout", "2m", "--format", "json").Output()
	var r latency.Result
	if err != nil || json.Unmarshal(out, &r) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	// rocspm reads CLOCK_BOOTTIME by way of Go's clock, which can cost a microsecond.
	if off := int64(r.Ticks)*10 + r.OffsetNs - mockkfd.Ns(r.Ticks); !r.Consistent || max(off, -off) > r.OffsetErrorNs+1000 || r.MinNs <= 0 {
		t.Errorf("%+v is off by %d ns", r, off)
	}
}

func TestLatencyIsNeverSuspendedWithTheQueueWaiting(t *testing.T) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP) // for good, so that an early or late one stops no test
	done := make(chan result, 1)
	go func() { done <- run("latency", "--simulate", "mi300x", "--iterations", "9000000", "--timeout", "1m") }()
	for {
		select {
		case r := <-done:
			wantText(t, r.stderr, "of 9000000 rounds", "signal")
			return
		case <-time.After(10 * time.Millisecond):
			_ = syscall.Kill(os.Getpid(), syscall.SIGTSTP)
		}
	}
}
