package gate

import (
	"math"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

func TestParseRule(t *testing.T) {
	for _, c := range []struct {
		text, kind, names, figure, operator string
		limit                               float64
		relative                            bool
	}{
		{"kernel:gemv:time>+5%", "kernel", "gemv", "time", ">", 0.05, true},
		{"memory_bandwidth<3TB/s", "", "", "memory_bandwidth", "<", 3e12, false},
		{" memory_bandwidth <= 2.5e3 GB/s ", "", "", "memory_bandwidth", "<=", 2.5e12, false},
		{"mfma_util<-10 %", "", "", "mfma_util", "<", -0.1, true},
		{"range:^decode$:gpu_busy<90%", "range", "^decode$", "gpu_busy", "<", 0.9, false},
		{"Kernel:ck::gemm<128>:p99>1.5µs", "kernel", "ck::gemm<128>", "p99", ">", 1500, false},
		{"kernel:(?:a|b)>1:time>2ms", "kernel", "(?:a|b)>1", "time", ">", 2e6, false},
		{"time>+5%", "kernel", "", "time", ">", 0.05, true},
		{"step:time>+3%", "step", "", "time", ">", 0.03, true},
		{"Step:de:code:host_wait>20%", "step", "de:code", "host_wait", ">", 0.2, false},
		{"step:p99>2ms", "step", "", "p99", ">", 2e6, false},
		{"mine<-3", "", "", "mine", "<", -3, false},
	} {
		r, err := ParseRule(c.text)
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		if r.kind != c.kind || r.names.String() != c.names || r.Figure != c.figure || r.Operator != c.operator ||
			math.Abs(r.Limit/c.limit-1) > 1e-12 || r.Relative != c.relative {
			t.Errorf("%s is read as %+v", c.text, r)
		}
	}
}

func TestParseRuleSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "FIGURE",
		"kernel:gemv:time":      "quotes",
		"kernel:time>1us":       "REGEX",
		"gemv:time>1us":         "REGEX",
		"gpu_busy=5%":           "< or >",
		"kernel:f(:time>1us":    `f\(`,
		"time>5%":               "signed percentage",
		"step:time>5%":          "signed percentage",
		"step:copy>5":           "share of the step",
		"step:host_wiat>+5%":    "did you mean host_wait",
		"time>5":                "unit of time",
		"time>+5us":             "only a percentage",
		"read_bytes>1,5GB":      "not a value",
		"read_bytes>3GiB":       "not a value",
		"read_bytes>1e999":      "not a value",
		"read_bandwidth>NaN":    "not a value",
		"read_bandwidth>1e305T": "not a value",
	} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want an error with %q, got %v", text, want, err)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	f.Add("kernel:a::b<1>:time>+5%")
	f.Add("memory_bandwidth <= 3.5e2 GB/s")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRule(text)
		if err != nil {
			return
		}
		above, below := math.Inf(1), math.Inf(-1)
		if !analysis.Value(r.Limit).Known() || r.Figure == "" || r.Holds(math.NaN()) ||
			r.Holds(above) == r.Holds(below) || r.Relative && !strings.HasSuffix(r.Text, "%") {
			t.Errorf("%q is read as %+v", text, r)
		}
	})
}
