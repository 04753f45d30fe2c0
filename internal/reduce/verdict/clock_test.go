package verdict

import (
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

func TestThrottlingIsBlamedOnlyIfItCanExplainTheClock(t *testing.T) {
	const second = 1e9
	gpu := func(power, heat float64) *ledger.Throttling {
		return &ledger.Throttling{Power: power, Heat: heat, WorkNs: second}
	}
	for _, c := range []struct {
		gpus        []*ledger.Throttling
		clock       float64
		busyNs      int64
		cause, cure string
	}{
		// An MI355X under attention held 1635 of its 2400 MHz, and was throttled for 54 to 59% of the time.
		{[]*ledger.Throttling{gpu(0.54, 0)}, 0.68, second, "the GPU was throttled by the power cap for 54%", "raise"},
		{[]*ledger.Throttling{gpu(0.06, 0)}, 0.4, second, "too little to explain it", "performance level"},
		{[]*ledger.Throttling{gpu(0, 0.06)}, 0.4, second / 10, "by heat for 6% of its time at work", "cool"},
		{[]*ledger.Throttling{gpu(0, 0)}, 0.6, second, "no throttling", "performance level"},
		{[]*ledger.Throttling{gpu(0.5, 0), gpu(0.7, 0)}, 0.7, 2 * second, "cap for 60% of their time", "raise"},
		{nil, 0.7, second, "likely", "amd-smi"},
	} {
		cause, cure, _ := clockCause(c.gpus, c.clock, c.busyNs)
		if !strings.Contains(cause, c.cause) || !strings.Contains(cure, c.cure) {
			t.Errorf("%q and %q, want %q and %q", cause, cure, c.cause, c.cure)
		}
	}
}
