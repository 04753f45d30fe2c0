package counters_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/testenv"
)

func lookup(t testing.TB, model string) counters.Product {
	t.Helper()
	p, err := counters.Lookup(model)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v, want one with %q", err, part)
	}
}

func TestTablesAreAMDs(t *testing.T) {
	for _, target := range []string{"gfx90a", "gfx942", "gfx950"} {
		data, err := os.ReadFile(testenv.Reference(t, "counters", target+".tsv"))
		if err != nil {
			t.Fatal(err)
		}
		want := strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
		var got []string
		for _, c := range lookup(t, target).Counters() {
			kind := strings.Replace(string(c.Kind), "count", "yes", 1)
			got = append(got, fmt.Sprintf("%s\t%s\t%d\t%s", c.Name, c.Block, c.ID, kind))
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%s: the table differs from AMD's", target)
		}
	}
}

func TestEveryCounterIsDescribedAndBounded(t *testing.T) {
	for _, model := range counters.Models() {
		p, seen := lookup(t, model), map[string]string{}
		for _, c := range p.Counters() {
			if other, ok := seen[c.Description]; ok || len(c.Description) < 10 {
				t.Errorf("%s: %s is described as %q, like %q", model, c.Name, c.Description, other)
			}
			seen[c.Description] = c.Name
			if _, ok := p.Block(c.Block); !ok || p.MaxPerCycle(c) < 1 {
				t.Errorf("%s: %s has block %q and rate %v", model, c.Name, c.Block, p.MaxPerCycle(c))
			}
		}
	}
}

// The wanted rates are those of a fully busy shader engine, from the published peaks.
func TestBoundsAdmitPeakWork(t *testing.T) {
	for _, c := range []struct {
		model, name string
		peak        float64
	}{
		{"mi300x", "SQ_WAVE_CYCLES", 10 * 32 / 4},
		{"mi300x", "SQ_VALU_MFMA_BUSY_CYCLES", 10 * 4},
		{"mi300x", "SQ_INSTS_VALU_MFMA_MOPS_F8", 10 * 4096 / 512},
		{"mi355x", "SQ_INSTS_VALU_MFMA_MOPS_F6F4", 8 * 16384 / 512},
		{"mi355x", "TCC_EA0_RDREQ_DRAM_32B", 128 / 32},
		{"mi250x", "SQ_THREAD_CYCLES_VALU", 14 * 64},
	} {
		if got := lookup(t, c.model).MaxPerCycle(counters.Counter{Name: c.name}); got < c.peak {
			t.Errorf("%s on %s: bound %v is under the peak of %v", c.name, c.model, got, c.peak)
		}
	}
}

func TestLookup(t *testing.T) {
	for model, want := range map[string]string{
		"MI300X":     "{mi300x gfx942 8 4 304 2.1e+09 5.3e+12}",
		"mi300x-spx": "{mi300x gfx942 8 4 304 2.1e+09 5.3e+12}",
		"mi300x-CPX": "{mi300x-cpx gfx942 1 4 38 2.1e+09 6.625e+11}",
		"mi355x-qpx": "{mi355x-qpx gfx950 2 4 64 2.4e+09 2e+12}",
		"mi308x":     "{mi308x gfx942 4 4 80 1.42e+09 5.3e+12}",
		"mi350p-cpx": "{mi350p-cpx gfx950 1 4 32 2.2e+09 1e+12}",
		"mi250x":     "{mi250x gfx90a 1 8 110 1.7e+09 1.6e+12}",
		"gfx942":     "{gfx942 gfx942 8 4 304 2.1e+09 5.3e+12}",
	} {
		if got := fmt.Sprint(lookup(t, model)); got != want {
			t.Errorf("%s is %s, want %s", model, got, want)
		}
	}
	if p := lookup(t, "mi300a-tpx"); p.XCCs != 2 || p.CUs != 76 {
		t.Errorf("mi300a-tpx is %v", p)
	}
	for model, part := range map[string]string{
		"h100":       "mi300x",
		"":           "mi300x",
		"mi300x-tpx": "qpx",
		"mi210-cpx":  "spx",
	} {
		_, err := counters.Lookup(model)
		wantError(t, err, part)
	}
}

func TestIdentify(t *testing.T) {
	for _, c := range []struct {
		target         string
		id             uint32
		xccs, ses, cus int
		name           string
		bandwidth      float64
	}{
		{"gfx942:sramecc+:xnack-", 0x74a1, 8, 4, 304, "mi300x", 5.3e12},
		{"gfx942", 0x74a5, 4, 4, 152, "mi325x-dpx", 3e12},
		{"gfx90a", 0x740c, 1, 8, 104, "mi250", 1.6e12},
		{"gfx90a", 0x740c, 1, 8, 110, "mi250x", 1.6e12},
		{"gfx942", 0x74a2, 4, 4, 80, "mi308x", 5.3e12},
		{"gfx942", 0x74bc, 1, 4, 20, "mi308x-cpx", 1.325e12},
		{"gfx950", 0x75a8, 4, 4, 128, "mi350p", 4e12},
		{"gfx950", 0x75b8, 2, 4, 64, "mi350p-dpx", 2e12},
		{"gfx942", 0x74ff, 4, 4, 80, "gfx942", 0},
	} {
		p, err := counters.Identify(c.target, c.id, c.xccs, c.ses, c.cus)
		if err != nil || p.Name != c.name || p.Bandwidth != c.bandwidth || p.CUs != c.cus {
			t.Errorf("%v is %v, %v", c, p, err)
		}
	}
	_, err := counters.Identify("gfx1100", 0x744c, 1, 6, 96)
	wantError(t, err, "gfx942")
	_, err = counters.Identify("gfx942", 0x74a1, 8, 2, 304)
	wantError(t, err, "4 shader engines")
}

func TestEvents(t *testing.T) {
	p := lookup(t, "mi300x")
	events, err := p.Events("tca_busy, SQ_WAVES\tta_ta_busy[15],", "SQ_WAVES[0]")
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprint(e.Counter.Name, e.Instance))
	}
	want := []string{"TCA_BUSY0", "TCA_BUSY1", "SQ_WAVES0", "TA_TA_BUSY15", "SQ_WAVES0"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for name, part := range map[string]string{
		"SQ_WAVS":        "did you mean SQ_WAVES?",
		"TCC_HITS":       "did you mean TCC_HIT?",
		"TCC_EA_RDREQ":   "gfx90a): did you mean TCC_EA0_RDREQ?",
		"zzzzzz":         "list-counters",
		"TCC_HIT[16]":    "0 to 15",
		"TCA_BUSY[2]":    "0 to 1",
		"TA_TA_BUSY[16]": "0 to 15",
		"TCC_HIT[-1]":    "TCC_HIT[0]",
		"TCC_HIT[1":      "TCC_HIT[0]",
	} {
		_, err := p.Events(name)
		wantError(t, err, part)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("TCC_HIT[3], sq_waves")
	p := lookup(f, "mi355x")
	f.Fuzz(func(t *testing.T, names string) {
		events, _ := p.Events(names)
		for _, e := range events {
			if e.Instance < 0 || e.Instance > 15 || !strings.Contains(strings.ToUpper(names), e.Counter.Name) {
				t.Errorf("%q gave %v", names, e)
			}
		}
	})
}
