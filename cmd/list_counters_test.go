package cmd

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestListCountersNeedsNoGPU(t *testing.T) {
	t.Setenv("ROCSPM_SYSFS", t.TempDir())
	r := mustRun(t, "list-counters")
	wantText(t, r.stdout, "mi300x (gfx942)", "16 per XCC", "TCC_HIT", "Hits in L2",
		"TCC_HIT / (TCC_HIT + TCC_MISS)", "5.30 TB/s", "overview")
	wantText(t, r.stderr, "--gpu")
}

func TestListCountersFilters(t *testing.T) {
	for want, args := range map[string][]string{
		"cache":                {"^cache"},
		"l2_hit_rate":          {"L2CacheHit"},
		"TCA_BUSY TCA_CYCLE":   {"--block", "tca"},
		"TCC_HIT":              {"--block", "TCC,TD", "hit"},
		"TCC_EA0_RDREQ_32B":    {"tcc_*req_32?"},
		"TCC_HIT TCC_MISS":     {"^tcc_(hit|miss)$"},
		"SQ_LDS_BANK_CONFLICT": {"loses to bank"},
	} {
		out := mustRun(t, append([]string{"list-counters", "--gpu", "mi300x", "--format", "csv"}, args...)...).stdout
		rows, err := csv.NewReader(strings.NewReader(out)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, row := range rows[1:] {
			got = append(got, row[0])
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q lists %v, want %s", args, got, want)
		}
	}
}

func TestListCountersJSON(t *testing.T) {
	type row struct {
		Name, Block, Scope      string
		Event, Instances, Slots int
	}
	var got struct{ Counters []row }
	r := mustRun(t, "list-counters", "--gpu", "gfx90a", "--format", "json", "TA_TA_BUSY")
	if err := json.Unmarshal([]byte(r.stdout), &got); err != nil {
		t.Fatal(err)
	}
	if want := []row{{"TA_TA_BUSY", "TA", "se", 15, 14, 2}}; !slices.Equal(got.Counters, want) {
		t.Errorf("got %v, want %v", got.Counters, want)
	}
}

func TestListCountersErrors(t *testing.T) {
	for _, c := range []struct {
		arg    string
		status int
		want   string
	}{{"SQ_WAVS", 1, "SQ_WAVES?"}, {"--block=GRBM", 2, "TCC"}, {"(", 2, "pattern"}, {"[", 2, "pattern"}} {
		r := run("list-counters", "--gpu", "mi300x", c.arg)
		if r.status != c.status {
			t.Errorf("%s: status %d, want %d", c.arg, r.status, c.status)
		}
		wantText(t, r.stderr, c.want)
	}
}
