package live

import (
	"math"
	"testing"
)

func TestParseCondition(t *testing.T) {
	for s, want := range map[string]float64{"a>3TB/s": 3e12, " a < 10 % ": 0.1,
		"a>=1.5e3": 1500, "a<=2 GHz": 2e9, "a>-1": -1} {
		if c, err := ParseCondition(s); err != nil || c.Figure != "a" || math.Abs(c.Limit/want-1) > 1e-12 {
			t.Errorf("%q: got %+v, %v", s, c, err)
		}
	}
	for _, bad := range []string{"", "a", "a=1", "a>", "a>1.2.3", "a>1e999", "a>1 GiB", "a>1,5", "a>+5%"} {
		if _, err := ParseCondition(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzParseCondition(f *testing.F) {
	f.Add("gpu_busy <= 12.5%")
	f.Fuzz(func(t *testing.T, s string) {
		if c, err := ParseCondition(s); err == nil && c.Holds(c.Limit) != (len(c.Operator) == 2) {
			t.Errorf("%q: %+v is wrong about its own threshold", s, c)
		}
	})
}
