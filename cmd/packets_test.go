package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestPacketsJSONIsAMDs(t *testing.T) {
	data, err := os.ReadFile(testenv.Reference(t, "packets", "gfx942-mi300x-nine-blocks.json"))
	if err != nil {
		t.Fatal(err)
	}
	var vector map[string]any
	if err := json.Unmarshal(data, &vector); err != nil {
		t.Fatal(err)
	}
	const events = "TD_TD_BUSY[0],SQ_WAVES,TCC_REQ,CPC_CPC_STAT_BUSY,TA_TA_BUSY[0]," +
		"SPI_CSN_WAVE tcp_total_read[0] CPF_CPF_STAT_BUSY"
	for bits, want := range map[int]map[string]any{16: vector, 32: vector["pr9646"].(map[string]any)} {
		out := mustRun(t, "packets", "--gpu", "mi300x", "-e", events, "-e", "TCA_CYCLE,SQ_BUSY_CYCLES",
			"--interval", "1200", "--sq-bits", fmt.Sprint(bits), "--format", "json")
		var got map[string]any
		if err := json.Unmarshal([]byte(out.stdout), &got); err != nil {
			t.Fatal(err)
		}
		for _, key := range []string{"start", "stop", "descriptor", "segment_size"} {
			if !reflect.DeepEqual(got[key], want[key]) {
				t.Errorf("%d bits: %s is %.200v, want %.200v", bits, key, got[key], want[key])
			}
		}
	}
}

func TestPacketsText(t *testing.T) {
	wantText(t, mustRun(t, "packets", "--gpu", "mi300x", "-e", "SQ_WAVES").stdout,
		"320 bytes", "SQ_WAVES_se3", "c0017900 000019c0 0f3ff004", "SQ_PERFCOUNTER0_SELECT: SQ_WAVES",
		"ffff0241", "stop SPM")
}

func TestPacketsRefusesBadRequests(t *testing.T) {
	for want, args := range map[string][]string{
		"SQ_WAVES?":   {"--gpu", "mi300x", "-e", "SQ_WAVS"},
		"block TA":    {"--gpu", "mi300x", "-e", "TA_TA_BUSY,TA_TA_BUSY,TA_TA_BUSY"},
		"32 to 65504": {"--gpu", "mi300x", "-e", "SQ_WAVES", "--interval", "0"},
		"mi355x":      {"--gpu", "a100", "-e", "SQ_WAVES"},
		`"gpu"`:       {"-e", "SQ_WAVES"},
	} {
		r := run(append([]string{"packets"}, args...)...)
		if r.status != 2 || r.stdout != "" {
			t.Errorf("%q: status %d, output %q", args, r.status, r.stdout)
		}
		wantText(t, r.stderr, want)
	}
}

func TestCounterNamesComplete(t *testing.T) {
	wantText(t, mustRun(t, "__complete", "packets", "--gpu", "mi210", "-e", "SQ_WAVES,tcc_ea_rdreq_3").stdout,
		"SQ_WAVES,TCC_EA_RDREQ_32B\t")
	wantText(t, mustRun(t, "__complete", "record", "--simulate", "mi355x:2", "-e", "matrix_flops_f6").stdout,
		"matrix_flops_f6f4\t")
}
