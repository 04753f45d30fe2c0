package plan

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func product(t *testing.T, model string) counters.Product {
	t.Helper()
	p, err := counters.Lookup(model)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func plan(t *testing.T, model string, r Request) *Plan {
	t.Helper()
	p, err := r.Plan(product(t, model), 0)
	if err != nil {
		t.Fatalf("%+v: %v", r, err)
	}
	return p
}

func events(names string) Request { return Request{Events: []string{names}} }

// groups spells a plan's counters, with " | " between groups.
func groups(p *Plan) string {
	var all []string
	for _, l := range p.Layouts {
		all = append(all, strings.ReplaceAll(namesOf(sampled(l)), ",", ""))
	}
	return strings.Join(all, " | ")
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("missing %q in: %v", part, got)
		}
	}
}

func TestNames(t *testing.T) {
	const eight = "SQ_WAVES SQ_INSTS SQ_ITEMS SQ_IFETCH SQ_WAIT_ANY SQ_INSTS_LDS SQ_INSTS_GDS SQ_INSTS_MFMA"
	for names, want := range map[string]string{
		"tcc_miss_sum,TCC_HIT TCC_MISS TCC_HIT[3] l2_hit_rate L2CacheHit": "TCC_MISS TCC_HIT SQ_CYCLES",
		"SQ_CYCLES SQ_WAVES:device=1 TCC_HIT_avr:DEVICE=0":                "SQ_CYCLES TCC_HIT",
		eight:                            eight,
		"FETCH_SIZE":                     "TCC_BUBBLE TCC_EA0_RDREQ_32B TCC_EA0_RDREQ SQ_CYCLES",
		"read_bandwidth write_bandwidth": "TCC_BUBBLE TCC_EA0_RDREQ TCC_EA0_WRREQ_64B TCC_EA0_WRREQ SQ_CYCLES",
		"LdsBankConflict":                "SQ_LDS_BANK_CONFLICT SQ_LDS_IDX_ACTIVE SQ_CYCLES",
		"LDSBankConflict":                "SQ_LDS_BANK_CONFLICT SQ_CYCLES",
	} {
		if got := groups(plan(t, "mi300x", events(names))); got != want {
			t.Errorf("%s\nrecords %s\nwant    %s", names, got, want)
		}
	}
	p := plan(t, "mi300x",
		Request{Events: []string{"write_bytes"}, Metrics: []string{"per_wave = read_bytes / SQ_WAVES"}})
	wantText(t, groups(p), "SQ_WAVES", "TCC_BUBBLE")
	wantText(t, p.Warnings, "per_wave is approximate")
}

func TestEveryCounterAndMetricCanBeAskedFor(t *testing.T) {
	for _, model := range []string{"gfx90a", "gfx942", "gfx950"} {
		p := product(t, model)
		names := counterNames(p)
		for _, m := range metrics.Builtin(deviceOf(p), counterNames(p)) {
			names = append(names, m.Name)
		}
		all := plan(t, model, Request{Events: names, Multiplex: true})
		held := map[string]bool{}
		for _, l := range all.Layouts {
			for _, c := range sampled(l) {
				held[c.Name] = true
			}
			for _, m := range all.metricsOf(l) {
				held[m.Name] = true
			}
		}
		if missing := slices.DeleteFunc(names, func(name string) bool { return held[name] }); len(missing) > 0 {
			t.Errorf("%s: no group has %v", model, missing)
		}
	}
}

func TestPresetsFitWithoutWarnings(t *testing.T) {
	for _, model := range counters.Models() {
		for _, name := range []string{"overview", "memory", "Compute", "cache", "occupancy"} {
			p := plan(t, model, Request{Presets: []string{name}})
			if p.Product.Target == "gfx90a" { // its eight shader engines make large samples
				p.Warnings = slices.DeleteFunc(p.Warnings,
					func(w string) bool { return strings.Contains(w, "driver's ring") })
			}
			if len(p.Layouts) != 1 || len(p.Warnings) > 0 {
				t.Errorf("%s on %s: %d groups, warnings %q", name, model, len(p.Layouts), p.Warnings)
			}
		}
	}
}

func TestTheDefaultHasTheMetricsOfDiagnoseAtTheCostOfOverview(t *testing.T) {
	for _, model := range append(counters.Models(), "mi300x-cpx", "mi300a-tpx", "mi355x-qpx", "mi308x-dpx") {
		p := plan(t, model, Request{})
		got, overview := p.Layouts[0], plan(t, model, Request{Fallback: "overview"}).Layouts[0]
		if got.Interval != overview.Interval || got.SegmentSize() != overview.SegmentSize() || len(p.Warnings) > 0 {
			t.Errorf("%s: %d bytes in %d cycles, with warnings %q; want %d in %d", model,
				got.SegmentSize(), got.Interval, p.Warnings, overview.SegmentSize(), overview.Interval)
		}
		for _, want := range p.metricsOf(plan(t, model, Request{Presets: []string{"diagnose"}}).Layouts[0]) {
			m := metrics.Find(p.metricsOf(got), want.Name)
			if m == nil || (m.Approximate != want.Approximate) != (m.Name == "vmem_util") {
				t.Errorf("%s: %s is %+v", model, want.Name, m)
			}
		}
	}
}

func TestAskingForVMemUtilRecordsEveryCU(t *testing.T) {
	for _, r := range []Request{events("vmem_util"), {Events: []string{"vmem_util"}, Presets: []string{"verdicts"}}} {
		p := plan(t, "mi300x", r)
		if m := metrics.Find(p.metricsOf(p.Layouts[0]), "vmem_util"); m == nil || m.Approximate != "" {
			t.Errorf("%+v gives %+v", r, m)
		}
	}
}

func TestIntervals(t *testing.T) {
	for _, c := range []struct {
		model    string
		request  Request
		interval int
		warning  string
	}{
		{"mi300x", events("CPC_CPC_STAT_BUSY SQ_WAVES"), 16384, ""}, // 320 bytes of 8 XCCs at 8192 cycles is 656 MB/s
		{"mi300x-cpx", events("SQ_WAVES"), 8192, ""},
		{"mi300x", Request{MaxRate: 1}, 65504, ""},
		{"mi355x", Request{MaxRate: 1}, 16352, ""},         // its 32-byte units come 4 a cycle
		{"mi300x-cpx", events("TCP_TOTAL_READ"), 4064, ""}, // 16 a cycle
		{"mi300x-cpx", Request{Events: []string{"SQ_WAVE_CYCLES"}, SQBits: 16}, 640, ""},
		{"mi300x", Request{Events: []string{"TCC_HIT"}, Interval: "65504"}, 65504, ""},
		{
			"mi300x", Request{Events: []string{"TCP_TOTAL_READ"}, Interval: "10us"}, 20992,
			"TCP_TOTAL_READ can saturate, which reads low and is flagged: --interval 4064",
		},
		{"mi300x", Request{Events: []string{"SQ_WAVE_CYCLES"}, SQBits: 16, Interval: "8192"}, 8192, "can wrap"},
		{"mi300x", Request{Events: []string{"SQ_WAVES"}, Interval: "32"}, 32, "168 GB/s"},
		{"mi300x-cpx", events("TCC_EA0_RDREQ_LEVEL"), 8192, "unconfirmed"},
	} {
		p := plan(t, c.model, c.request)
		if p.Layouts[0].Interval != c.interval || (c.warning == "") != (p.Warnings == nil) {
			t.Errorf("%+v: interval %d, warnings %q", c, p.Layouts[0].Interval, p.Warnings)
		}
		wantText(t, p.Warnings, c.warning)
	}
}

func TestErrors(t *testing.T) {
	for want, r := range map[string]Request{
		"did you mean SQ_WAVES?":       events("SQ_WAVS_sum"),
		"did you mean l2_hit_rate?":    events("l2_hitrate"),
		"use CPF_CPF_STAT_BUSY":        events("grbm_gui_active"),
		"rest of block GRBM":           events("GRBM_GDS_BUSY"),
		"use --preset memory":          events("memory"),
		":device=N":                    events("SQ_WAVES:gpu=1"),
		"for another GPU":              events("SQ_WAVES:device=1"),
		"names nothing":                events(" ,"),
		"verdicts, overview, diagnose": {Presets: []string{"all"}},
		"32 to 65504":                  {Interval: "1ms"},
		"column 1: unknown name":       {Metrics: []string{"x=y"}},
		"metric x needs 3 at once":     {Metrics: []string{"x=TD_TD_BUSY+TD_TC_STALL+TD_SPI_STALL"}, Multiplex: true},
		"a.txt:3: unknown counter":     {Passes: [][]Name{{{"NOPE", "a.txt:3"}}}},
		"runs:\n  --preset overview\n": {Events: []string{"l2_hit_rate"}, Presets: []string{"overview"}},
		"block TCC: it has 4 slots, and the request needs 5. " +
			"Add --multiplex to take turns within one run, or split it over 2 runs:\n" +
			"  -e TCC_REQ,TCC_READ,l2_hit_rate\n  -e TCC_WRITE": events("TCC_REQ TCC_READ TCC_WRITE l2_hit_rate"),
	} {
		_, err := r.Plan(product(t, "mi300x"), 0)
		wantText(t, err, want)
		if errors.Is(err, ErrOtherDevices) != (want == "for another GPU") {
			t.Errorf("%v is mistaken for ErrOtherDevices, or not taken for it", err)
		}
	}
}

func TestPassesStayTogetherAndTakeTurns(t *testing.T) {
	pass := func(names string) (p []Name) {
		for name := range strings.FieldsSeq(names) {
			p = append(p, Name{name, "in.txt:2"})
		}
		return p
	}
	p := plan(t, "mi300x",
		Request{Passes: [][]Name{pass("TCC_HIT TCC_MISS TCC_REQ"), pass("TCC_READ_sum TCC_WRITE GRBM_GUI_ACTIVE")}})
	got, want := groups(p), "TCC_HIT TCC_MISS TCC_REQ SQ_CYCLES | TCC_READ TCC_WRITE CPF_CPF_STAT_BUSY SQ_CYCLES"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	wantText(t, p.Warnings, "in.txt:2: SPM cannot sample GRBM_GUI_ACTIVE", "take turns")
}

// fewestByTrial tries every assignment of sets of TCC counters to groups of four slots.
func fewestByTrial(sets [][]string) int {
	var fits func(groups [][]string, rest [][]string) bool
	fits = func(groups [][]string, rest [][]string) bool {
		for i := 0; i < len(groups) && len(rest) > 0; i++ {
			next := slices.Clone(groups)
			next[i] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(groups[i], rest[0]))))
			if len(next[i]) <= 4 && fits(next, rest[1:]) {
				return true
			}
		}
		return len(rest) == 0
	}
	n := 1
	for !fits(make([][]string, n), sets) {
		n++
	}
	return n
}

func TestMultiplexUsesTheFewestGroups(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	pool := strings.Fields("TCC_HIT TCC_MISS TCC_REQ TCC_READ TCC_WRITE TCC_ATOMIC TCC_BUSY TCC_CYCLE TCC_PROBE")
	for range 60 {
		request := Request{Multiplex: true}
		var sets [][]string
		for i := range 2 + r.IntN(6) {
			r.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
			sets = append(sets, slices.Clone(pool[:1+r.IntN(3)]))
			request.Metrics = append(request.Metrics, fmt.Sprintf("m%d=%s", i, strings.Join(sets[i], "+")))
		}
		p := plan(t, "mi300x", request)
		var available []metrics.Metric
		for _, l := range p.Layouts {
			available = append(available, p.metricsOf(l)...)
		}
		for i := range sets {
			if metrics.Find(available, fmt.Sprint("m", i)) == nil {
				t.Fatalf("%v is spread over %s", sets[i], groups(p))
			}
		}
		if want := fewestByTrial(sets); len(p.Layouts) != want {
			t.Fatalf("%v takes %s, and %d groups would do", sets, groups(p), want)
		}
	}
}

func TestPrint(t *testing.T) {
	var b strings.Builder
	err := plan(t, "mi300x", Request{Events: []string{"l2_hit_rate TD_TD_BUSY[2]"}, Interval: "4096"}).Print(&b)
	if err != nil {
		t.Fatal(err)
	}
	// 4 global lines and 2 for each of 4 SEs make 384 bytes, from 8 XCCs, 512,695 times a second.
	wantText(t, b.String(), "4096 cycles (1.95 us at 2.10 GHz)", "1575 MB/s",
		"SQ 1/8, TCC 2/4, TD 1/2", "TD_TD_BUSY[2]", "TCC_HIT / (TCC_HIT + TCC_MISS)")
}
