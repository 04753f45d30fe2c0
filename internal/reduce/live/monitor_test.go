package live

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// For an hour, each minute brings new kernels, as a compiler's would be.
func TestKernelTotalsAreBoundedAndMissNothing(t *testing.T) {
	h := capturetest.Header(1, 1, 16, 4)
	m, err := New(h, Triggers{})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var ran, gained int64
	var before map[string]Usage
	for second := 1; second <= 3600; second++ {
		trace := &capture.Trace{}
		for range 10 {
			name := fmt.Sprintf("kernel_%d_%d\xff", second/60, random.IntN(8))
			k := capture.Kernel{Name: name, GPU: h.Devices[0].Index, EndNs: random.Int64N(1e6)}
			trace.Kernels = append(trace.Kernels, k)
			ran += k.EndNs
		}
		if err := m.Write(trace); err != nil {
			t.Fatal(err)
		}
		now := h.StartNs + int64(second)*1e9
		m.Tick(now)
		totals := m.Snapshot(now).GPUs[0].Totals.Kernels
		for name, usage := range totals {
			if usage.Ns < before[name].Ns || !utf8.ValidString(name) || len(totals) > MaxKernels+1 {
				t.Fatalf("at %d s, %q went from %v to %v among %d", second, name, before[name], usage, len(totals))
			}
			gained += usage.Ns - before[name].Ns
		}
		before = totals
	}
	if gained != ran {
		t.Errorf("the totals gained %d ns, of %d", gained, ran)
	}
	for name := range before {
		if strings.HasPrefix(name, "kernel_0_") {
			t.Errorf("%s still has a place", name)
		}
	}
	if g := m.gpus[h.Devices[0].Index]; len(g.recent) > 1 || len(g.peaks) > 62 {
		t.Errorf("%d frames and %d peaks are kept", len(g.recent), len(g.peaks))
	}
	stale := m.Snapshot(h.StartNs + int64(2*time.Hour)).GPUs[0]
	if len(stale.Kernels) > 0 || len(stale.Totals.Kernels) == 0 {
		t.Errorf("an hour after the last tick: %+v", stale)
	}
}
