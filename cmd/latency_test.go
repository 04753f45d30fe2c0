package cmd

import (
	"encoding/json"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/driver/doctor"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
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

// On the mock, any XCC but the first that played would overwrite the stamps much later.
func TestLatencyFindsTheMocksOffset(t *testing.T) {
	for name, c := range map[string]struct {
		model  mockkfd.Model
		rounds string
	}{
		"eight XCCs, two submissions": {mockkfd.MI300X, "501"},
		"one XCC":                     {mockkfd.MI210, "50"},
	} {
		t.Run(name, func(t *testing.T) {
			m := mockkfd.New(t, mockkfd.Config{GPUs: []mockkfd.Model{c.model}})
			args := []string{"latency", "--iterations", c.rounds, "--timeout", "2m", "--format", "json"}
			out, err := m.Command(testenv.Binary(t), args...).Output()
			var r doctor.Latency
			if err != nil || json.Unmarshal(out, &r) != nil {
				t.Fatalf("%v: %s", err, out)
			}
			// rocspm reads CLOCK_BOOTTIME by way of Go's clock, which can cost a microsecond.
			off := int64(r.Ticks)*10 + r.OffsetNs - mockkfd.Ns(r.Ticks)
			if !r.Consistent || max(off, -off) > r.OffsetErrorNs+1000 || r.MinNs <= 0 {
				t.Errorf("%+v is off by %d ns", r, off)
			}
		})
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
