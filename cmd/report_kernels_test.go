package cmd

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

// stepping saves a capture of so many steps, each 1 ms times slowness. In fifths of that:
//
//	range prefill: a GEMM for 2, at 80% of the matrix units
//	range decode:  gemv for 0.5 at a small grid, then for 1.5 at a large one, reading at 80% of the peak
//	               nothing for 1, since the next GEMM is launched late
func stepping(t *testing.T, steps int, slowness float64) string {
	fifth := time.Duration(slowness * float64(200*time.Microsecond))
	r := made.Recording{XCCs: 1, Length: time.Duration(5*steps) * fifth, Load: func(p made.Place) made.Load {
		gemm, gemv := made.Load{MFMA: 0.8, VALU: 0.1}, made.Load{Read: 0.8, VALU: 0.1}
		return []made.Load{gemm, gemm, gemv, gemv, {}}[p.At/fifth%5]
	}}
	for step := range steps {
		at := func(fifths float64) int64 { return made.StartNs + int64((float64(5*step)+fifths)*float64(fifth)) }
		for _, k := range []struct {
			name     string
			grid     uint32
			from, to float64
		}{
			{"Cijk_Alik_Bljk_BBS_BH_MT128x64x128_MI16", 1 << 20, 0, 2},
			{"void gemv<8>(float*)", 1 << 18, 2, 2.5},
			{"void gemv<8>(float*)", 1 << 19, 2.5, 4},
		} {
			r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{
				Name: k.name, Grid: [3]uint32{k.grid, 1, 1}, Workgroup: [3]uint32{256, 1, 1},
				LaunchNs: at(k.from), BeginNs: at(k.from), EndNs: at(k.to),
			})
		}
		r.Trace.Markers = append(r.Trace.Markers,
			capture.Marker{Name: "prefill", Kind: capture.ThreadRange, BeginNs: at(0), EndNs: at(1.9)},
			capture.Marker{Name: "decode", Kind: capture.ThreadRange, BeginNs: at(2), EndNs: at(4)})
	}
	h, records := r.Make()
	return made.Save(t, "steps.spm", h, records)
}

func wantPatterns(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("missing %q in:\n%s", pattern, out)
		}
	}
}

func TestReportLeadsWithVerdicts(t *testing.T) {
	wantPatterns(t, reportAsText(t, stepping(t, 10, 1)),
		`(?s)Kernels that matter most.*Evidence: .*Advice: .*\nMetrics\n`,
		`Cijk_Alik_Bljk_BBS MT128x64x128: limited by the matrix units\n +50% of kernel time: 10 x 400 us\.`,
		`gemv: limited by memory bandwidth\n +50% of kernel time: 20 x 200 us\.`,
		`Reaching the limit would save (79|80)\d us`,
		`gemv +20 .* 50\.0% +(100|99\.\d) us +(299|300|301) us +bandwidth +530 GB/s`)
}

func TestKernelTableTakesShape(t *testing.T) {
	path := stepping(t, 10, 1)
	for flags, patterns := range map[string][]string{
		"--kernel gemv": {
			`Filtered: only kernels that match --kernel 'gemv', with 50% of`, `gemv +20 +4\.00 ms +50\.0%`,
		},
		"--range decode":             {`launched in --range 'decode'`, `kernel +calls.*\n +gemv +20 .*\n +[^C ]`},
		"--by class --columns calls": {`Kernels by class\n +class +calls\n +gemm +30\n`},
		"--by grid --sort calls --columns each,mfma_util --kernel gemv": {
			`gemv +524288x1x1/256x1x1 +300 us +0\.0% +10\n +gemv +262144x1x1/256x1x1 +100 us`,
		},
		// Together the two are at 40% of either peak.
		"--by operator": {
			`\(no operator\): limited by (the matrix|memory band).*\n.*\n.*That holds for 50% of its time`,
		},
		"--sort memory_bandwidth --columns name,p99_ns": {`p99 +memory ~\n +gemv .*\n +Cijk`},
		"--gaps": {`gemv +Cijk_Alik_Bljk_BBS MT128x64x128 +9 +1\.80 ms .* late launch`},
		"--kernel gemv --fold --columns read_bandwidth": {`spread\n +read_bandwidth .*\n\n`},
		"--kernel Cijk --fold": {
			`Inside Cijk`, `10 calls laid over`, `mfma_util .* 80\.0% `, `%.│.*●{40}`,
		},
	} {
		wantPatterns(t, reportAsText(t, append(strings.Fields(flags), path)...), patterns...)
	}
}

func TestKernelColumnsFollowTheRecording(t *testing.T) {
	out := reportAsText(t,
		recordSimulated(t, "--duration", "20ms", "--sim-workload", "gemm", "--preset", "compute"))
	_, table, _ := strings.Cut(out, "\nKernels\n")
	if strings.Contains(table, " 0 FLOP/s") || !strings.Contains(table, "TFLOP/s") {
		t.Errorf("want the GEMM's rate in:\n%s", table)
	}
}

func TestLikeNamesDifferAtAnyWidth(t *testing.T) {
	r := made.Recording{XCCs: 1, Length: 2 * time.Millisecond, Load: made.Steady(made.Load{Read: 0.7, VALU: 0.1})}
	for i := range int64(12) {
		name := fmt.Sprintf("a_kernel_with_a_long_name_%d_that_ends_in_the_same_way<%d>()", i/2, i)
		at := made.StartNs + i*100e3
		r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{Name: name, BeginNs: at, EndNs: at + 100e3})
	}
	h, records := r.Make()
	path := made.Save(t, "names.spm", h, records)
	for _, width := range []int{60, 80, 100, 200} {
		t.Setenv("COLUMNS", strconv.Itoa(width))
		out := mustRun(t, "report", path, "--full").stdout
		widest := 0
		for line := range strings.SplitSeq(out, "\n") {
			widest = max(widest, utf8.RuneCountInString(line))
		}
		_, table, _ := strings.Cut(out, "\nKernels\n")
		labels := map[string]bool{}
		for _, row := range strings.Split(table, "\n")[1:13] {
			label, _, _ := strings.Cut(strings.TrimSpace(row), "  ")
			labels[label] = true
		}
		if len(labels) != 12 || widest > width || widest < width*3/4 {
			t.Errorf("%d labels differ, in %d of %d columns:\n%s", len(labels), widest, width, out)
		}
	}
}

func TestFailIf(t *testing.T) {
	before, longer, slower := stepping(t, 6, 1), stepping(t, 15, 1), stepping(t, 6, 1.5)
	for _, c := range []struct {
		input, rule string
		status      int
		text        string
	}{
		{longer, "time>+5%", 0, "passed: time>+5%"},
		{longer, "read_bytes>+5%", 0, "The runs differ in length"},
		{longer, "range:decode:read_bytes>+5%", 0, "Nothing changed"},
		{slower, "kernel:gemv:time>+5%", 3, "gemv at 524288x1x1/256x1x1: time is 450 us, and was 300 us: +50.0%"},
		{slower, "kernel:BBS MT128:time>+5%", 3, "FAILED"},
		{slower, "range:decode:time>500us", 3, "decode: time is 600 us"},
		{slower, "kernel:gemv:memory_bandwidth<500GB/s", 0, "is 530 GB/s"},
		{slower, "kernel:attention:time>+5%", 2, "matches no kernel"},
		{slower, "l2_hit_rate<50%", 2, "no figure"},
		{slower, "time>5%", 2, "signed percentage"},
	} {
		r := run("report", c.input, "--baseline", before, "--fail-if", c.rule)
		if r.status != c.status || !strings.Contains(r.stdout+r.stderr, c.text) {
			t.Errorf("%s: want status %d and %q, got %+v", c.rule, c.status, c.text, r)
		}
	}
	r := run("report", slower, "--baseline", before, "--fail-if", "time>+5%", "--format", "json", "--by", "class")
	if r.status != 3 || !strings.Contains(r.stdout, `"failed": true`) || !strings.Contains(r.stderr, "time>+5%") {
		t.Errorf("as JSON, a failure gives status %d and %q", r.status, r.stderr)
	}
	wantPatterns(t, reportAsText(t, slower, "--baseline", before),
		`What changed most.*\n.*\n +Cijk.* 400 us +600 us +\+50\.0% ±0\.0% +\+1\.20 ms\n`)
}
