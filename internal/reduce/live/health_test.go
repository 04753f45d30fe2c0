package live

import (
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// Each case is five seconds of one GPU with two XCCs, with a fault that lasts, and then three without it.
func TestAFaultIsFoundAndClears(t *testing.T) {
	const tick = int64(100 * time.Millisecond)
	for want, fault := range map[string]struct {
		// xccs is how many send samples, skew is how far ahead their times are, and lag is how late they are analysed.
		xccs      int
		skew, lag time.Duration
		flags     uint8
	}{
		"":           {xccs: 2},
		"silent_gpu": {},
		"silent_xcc": {xccs: 1},
		"timestamps": {xccs: 2, skew: time.Minute},
		"doubtful":   {xccs: 2, flags: capture.FlagDoubtful},
		"saturated":  {xccs: 2, flags: capture.FlagSaturated},
		"behind":     {xccs: 2, lag: 10 * time.Second},
	} {
		h := capturetest.Header(1, 2, 1, 0)
		c, now := newChecker(h, &h.Devices[0]), h.StartNs+int64(fault.lag)
		c.addSpan(&capture.Span{Begin: true, Ns: h.StartNs})
		run := func(ticks int) (codes []string) {
			for range ticks {
				now += tick
				taken := now - int64(fault.lag)
				c.addClock(taken)
				for xcc := range fault.xccs {
					times := []int64{taken + int64(fault.skew)}
					c.addBatch(&capture.Batch{XCC: xcc, Rows: 1, Time: times, Flags: []uint8{fault.flags}})
				}
				c.tick(now, DeviceStatus{})
			}
			_, findings := c.judge(0)
			for _, f := range findings {
				codes = append(codes, f.Code)
			}
			return codes
		}
		if got := run(50); !slices.Equal(got, []string{want}[:min(len(want), 1)]) {
			t.Errorf("%q is found as %q", want, got)
		}
		fault.xccs, fault.skew, fault.lag, fault.flags = 2, 0, 0, 0
		if got := run(30); got != nil {
			t.Errorf("after %q has ended, there is still %q", want, got)
		}
	}
}
