package job

import (
	"math"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

func TestCaveatsOfAnEntry(t *testing.T) {
	type entry = ledger.Entry
	r := &Run{Series: []analysis.Description{
		{Name: "write_bandwidth", Unit: "B/s", HardwarePeak: 4e12}, {Name: "mfma_util", Ratio: true, HardwarePeak: 1},
	}}
	fit := func(bandwidth, util float64) func(*entry) {
		return func(e *entry) {
			e.Method, e.Short = ledger.Fitted, 10
			e.Errors = ledger.Values{"write_bandwidth": bandwidth, "mfma_util": util}
		}
	}
	for _, c := range []struct {
		change      func(*entry)
		words, text string
	}{
		{func(*entry) {}, "", ""},
		{func(e *entry) { e.SampledNs, e.Overlapped = 0, 3 }, "", ""},
		{func(e *entry) { e.SampledNs = 400 }, "partly sampled", "Only 40% of its time"},
		{func(e *entry) { e.Short = 1 }, "blurred", "1 of its calls was shorter"},
		{func(e *entry) { e.Overlapped, e.Short = 3, 2 }, "blurred, overlapped", "3 of its calls shared"},
		{func(e *entry) { e.Short, e.Inseparable = 10, []string{"norm(float*)"} }, "inseparable", "from norm, so"},
		{func(e *entry) { e.Method = ledger.Fitted }, "fitted", "errors are not known"},
		{fit(1e9, 0.009), "fitted", "under 2%"},
		{fit(8.7e9, 0.03), "fitted, uncertain", "mfma_util 50.0% ±3.0% and write_bandwidth 0 B/s ±8.70 GB/s."},
		{fit(math.NaN(), 0.03), "fitted, uncertain", ": mfma_util 50.0% ±3.0%."},
	} {
		plain := entry{
			Calls: 10, BusyNs: 1000, SampledNs: 1000, Method: ledger.Shared,
			Metrics: ledger.Values{"write_bandwidth": 0, "mfma_util": 0.5},
		}
		c.change(&plain)
		e := r.newEntries(KernelEvent, []entry{plain})[0]
		text := ""
		for _, caveat := range e.Caveats {
			text += caveat.Text
		}
		if e.CaveatWords() != c.words || !strings.Contains(text, c.text) {
			t.Errorf("got %q: %s\nwant %q, with %q", e.CaveatWords(), text, c.words, c.text)
		}
	}
}
