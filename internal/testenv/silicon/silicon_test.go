package silicon

import (
	"math"
	"testing"
)

// Every call of known_fixed has known bytes, so the samples must add up to them.
func TestTheSamplesHoldTheKnownBytes(t *testing.T) {
	r := Load(t, "known_fixed").Summed(16)
	var known, counted float64
	for _, c := range r.Calls {
		known += c.ReadBytes
	}
	for _, count := range r.Counts["read"] {
		counted += count
	}
	if len(r.Calls) != 21_504 || !(math.Abs(counted/known-1) < 0.01) || math.Round(r.sampleNs()/1e3) != 16 {
		t.Errorf("%d calls read %g bytes, and samples of %g ns have %g", len(r.Calls), known, r.sampleNs(), counted)
	}
	r.WriteCapture(t, r.Trace())
}
