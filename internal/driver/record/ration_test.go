package record

import (
	"math"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// The program repeats a step of 40 kernels without a pause, so any slow step is an artefact of the ration.
func TestARationedSummaryFollowsKernelsInTurnsAndSeesNoSlowStep(t *testing.T) {
	const perStep, recordNs, seconds = 40, int64(20 * time.Millisecond), 4
	for _, c := range []struct {
		kernelNs int64
		// least and most bound the share of the kernels that are followed.
		least, most float64
	}{
		{kernelNs: 20_000, least: 1, most: 1},
		{kernelNs: 4000, least: 0.2, most: 0.3}, // A second's worth lasts 0.67 s, and then it rests for 3 s.
	} {
		h := capturetest.Header(1, 1, 1, 1)
		follower, skipped := steps.NewFollower(h), false
		r := newRation(2, func(int64) { skipped = true })
		var made, followed int64
		for record := int64(1); record*recordNs <= seconds*1e9; record++ {
			var trace capture.Trace
			for ; (made+1)*c.kernelNs <= record*recordNs; made++ {
				begin := h.StartNs + made*c.kernelNs
				trace.Kernels = append(trace.Kernels, capture.Kernel{
					Name: string(rune('A' + made%perStep)), PID: 1, BeginNs: begin, EndNs: begin + c.kernelNs - 100,
				})
			}
			kept := r.apply(trace, h.StartNs+record*recordNs)
			followed += int64(len(kept.Kernels))
			if err := follower.Trace(kept); err != nil {
				t.Fatal(err)
			}
		}
		var longest, count int64
		if err := follower.Finish(); err != nil {
			t.Fatal(err)
		}
		err := follower.Log().Rows(steps.Judging{}, func(s *steps.Row) error {
			longest, count = max(longest, (s.EndNs-s.BeginNs)/s.Steps), count+s.Steps
			return nil
		})
		follower.Close()
		share := float64(followed) / float64(made)
		if share < c.least || share > c.most || followed+r.leftOut() != made || skipped != (c.most < 0.9) {
			t.Errorf("%+v: %d of %d kernels were followed, and %d left out", c, followed, made, r.leftOut())
		}
		if err != nil || longest > 2*perStep*c.kernelNs || math.Abs(float64(count*perStep)/float64(followed)-1) > 0.01 {
			t.Errorf("%+v: %d steps in %d kernels, the longest of %d ns (%v)", c, count, followed, longest, err)
		}
	}
}
