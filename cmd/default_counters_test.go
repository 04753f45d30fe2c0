package cmd

import (
	"encoding/json"
	"math"
	"path/filepath"
	"strings"
	"testing"
)

// judgedKernel is a kernel in the JSON of report.
type judgedKernel struct {
	Name    string
	Verdict string
	Metrics map[string]float64
}

func judgeDecode(t *testing.T, model string, flags ...string) (report string, kernels []judgedKernel) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.spm")
	mustRun(t, append([]string{
		"record", "--simulate", model, "--sim-workload", "decode", "--duration", "150ms", "--no-summary", "-o", path,
	}, flags...)...)
	report = mustRun(t, "report", path, "--format", "json").stdout
	var parsed struct{ Kernels []judgedKernel }
	if err := json.Unmarshal([]byte(report), &parsed); err != nil || len(parsed.Kernels) == 0 {
		t.Fatalf("the report has no kernels (%v)", err)
	}
	return report, parsed.Kernels
}

func TestTheDefaultRecordingGivesEveryVerdict(t *testing.T) {
	for _, model := range []string{"mi300x-qpx", "mi355x-cpx", "mi308x-cpx", "mi210"} {
		report, kernels := judgeDecode(t, model)
		if strings.Contains(report, "Record with --preset") {
			t.Errorf("%s: the advice is to record again", model)
		}
		wantText(t, report, "is estimated from 8 CUs")
		_, everyCU := judgeDecode(t, model, "--preset", "diagnose")
		verdicts := map[string]bool{}
		for _, k := range kernels {
			verdicts[k.Verdict] = true
			for _, exact := range everyCU {
				got, want := k.Metrics["vmem_util"], exact.Metrics["vmem_util"]
				if k.Name == exact.Name && k.Verdict != "too_short" && (got == 0 || math.Abs(got-want) > 0.03) {
					t.Errorf("%s: vmem_util of %s is %.3f, and %.3f on every CU", model, k.Name, got, want)
				}
			}
		}
		for _, verdict := range strings.Fields("matrix vector lds bandwidth memory_path latency small_grid") {
			if !verdicts[verdict] || verdicts[""] {
				t.Errorf("%s: the verdicts are %v, want %s and no empty one", model, verdicts, verdict)
			}
		}
	}
}

func TestTheExporterKeepsItsMatrixOperations(t *testing.T) {
	dryRun := []string{"record", "--simulate", "mi300x", "--dry-run", "--prometheus", "0"}
	wantText(t, mustRun(t, dryRun...).stdout, "matrix_flops_f16", "matrix_flops_bf16", "matrix_flops_f8")
	wantText(t, mustRun(t, append(dryRun, "--preset", "verdicts")...).stdout, "vmem_util")
}
