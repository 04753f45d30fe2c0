package html_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/driver/view/viewtest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/report"
)

const (
	ms      = time.Millisecond
	hostile = `</script><img src=x onerror="window.hacked=1"><!--<script>`
)

// offline writes the page as report does, and returns its address.
func offline(t *testing.T, inputs, baselines []string) string {
	t.Helper()
	return offlineReport(t, replay.Report{Inputs: inputs, Baselines: baselines})
}

func offlineReport(t *testing.T, r replay.Report) string {
	t.Helper()
	r.Outputs = []string{filepath.Join(t.TempDir(), "run.html")}
	r.Stdout, r.Stderr = io.Discard, io.Discard
	r.UntilSignal = func() (context.Context, func()) { return t.Context(), func() {} }
	_, err := r.Run()
	check(t, err)
	return "file://" + r.Outputs[0]
}

func kernel(name string, gpu int, begin, length time.Duration) capture.Kernel {
	begin += made.StartNs
	return capture.Kernel{Name: name, GPU: gpu, BeginNs: int64(begin), EndNs: int64(begin + length)}
}

// eventful is 100 ms of two XCCs, whose peak is 1325 GB/s. They read at 10% of that, but for one sample at
// 20 ms and from 80 ms on. There is a gap from 60 to 70 ms, and XCC 1 is lost from 40 to 50 ms too.
// A kernel with a hostile name runs until 50 ms, and "gemv" for so long at 80, 82, 84 ms and so on.
func eventful(t *testing.T, gemv time.Duration) string {
	r := made.Recording{
		XCCs: 2, Length: 100 * ms, Counters: append([]string{"TCC_HIT", "TCC_MISS"}, made.Overview...),
		Load: func(p made.Place) made.Load {
			if p.At == 20*ms || p.At >= 80*ms {
				return made.Load{Read: 0.9, MFMA: 0.1, VALU: 0.1, L2Hit: 0.2}
			}
			return made.Load{Read: 0.1, MFMA: 0.7, VALU: 0.1, L2Hit: 0.8}
		},
	}
	r.Trace.Kernels = []capture.Kernel{kernel(hostile, 0, 0, 50*ms)}
	for at := 80 * ms; at < 100*ms; at += 2 * ms {
		r.Trace.Kernels = append(r.Trace.Kernels, kernel("_Z4gemvPKfi", 0, at, gemv))
	}
	r.Trace.Markers = []capture.Marker{
		{Name: hostile, Kind: capture.ThreadRange, TID: 1, BeginNs: made.StartNs, EndNs: made.StartNs + 50e6},
	}
	h, records := r.Make()
	h.Host, h.Application, h.Devices[0].Product = hostile, []string{hostile}, hostile
	records = made.Lose(made.Lose(records, 0, 60*ms, 70*ms), 1, 60*ms, 70*ms)
	records = made.Lose(records, 1, 40*ms, 50*ms)
	return made.Save(t, "<b>&.spm", h, append(records, &capture.Note{GPU: -1, Text: hostile, Warning: true}))
}

func TestPageInChromium(t *testing.T) {
	b := startBrowser(t)
	path := eventful(t, ms)
	saved, served := offline(t, []string{path}, nil), viewtest.Serve(t, path)
	for name, url := range map[string]string{"offline": saved, "served": served} {
		t.Run(name, func(t *testing.T) {
			b.open(t, url, 1400)
			b.wantText(t, "body", "SIMULATED", "Data quality", "To gain most", "Timeline", "Each XCC",
				"Kernels of GPU 0", "compute-bound", "Kernels that matter", "Advice", "Roofline", "Metrics", "Phases")
			testValues(b, t)
			testStretch(b, t)
			testKernels(b, t)
			testAddress(b, t, url)
			b.wantQuiet(t, url)
		})
	}
	t.Run("the file names the command for more", func(t *testing.T) {
		b.open(t, saved+"#view=20000000,20010000", 1400)
		b.wantText(t, "#finer.reached", "points down to 4 µs", "rocspm view '", "<b>&.spm'")
		b.wantQuiet(t, saved)
	})
	t.Run("single samples", func(t *testing.T) {
		b.open(t, served+"#view=19990000,20010000&xcc=1&counters=true", 1400)
		b.wantText(t, "#shown", "single samples")
		b.mouse(t, plot("SQ_CYCLES"), 0.6, 0.5)
		b.wantText(t, "#tip", "4 µs from 20.00000 ms", "SQ_CYCLES: 33,600") // 8400 in each of four engines
		b.mouse(t, plot("Each XCC"), 0.6, 0.25)
		b.wantText(t, "#tip", "XCC 0: 596 GB/s")
		b.wantQuiet(t, served)
	})
	t.Run("narrow", func(t *testing.T) {
		b.open(t, saved, 400)
		b.mouse(t, plot("Memory"), 0.9, 0.5)
		b.wantText(t, "#tracks", "Read bandwidth", "1.19 TB/s")
		b.until(t, `$("#axis canvas").ariaLabel.split(",").length >= 3 && document.body.scrollWidth <= 400`)
		b.mouse(t, plot("Shader clock"), 0.9, 0.5)
		b.until(t, `$("#axis").contains(document.elementFromPoint(200, $("#axis").getBoundingClientRect().bottom - 9))`)
		b.wantQuiet(t, saved)
	})
	t.Run("a regression comes first", func(t *testing.T) {
		url := offline(t, []string{eventful(t, 1500*time.Microsecond)}, []string{path})
		b.open(t, url, 1400)
		b.wantText(t, "#answer", "gemv", "+50", "To gain most")
		b.wantText(t, "#events", "change", "gemv", "+50.0% ±")
		b.wantQuiet(t, url)
	})
	t.Run("several GPUs", func(t *testing.T) { testGPUs(b, t) })
	t.Run("from the step to a call", func(t *testing.T) { testJobs(b, t) })
	t.Run("ranks", func(t *testing.T) { testRanks(b, t) })
	t.Run("joined calls", func(t *testing.T) { testJoinedCalls(b, t) })
	t.Run("behind a proxy", func(t *testing.T) { testProxy(b, t, path) })
	t.Run("no samples", func(t *testing.T) {
		var page bytes.Buffer
		check(t, html.Write(&page, made.Recording{}.Report(t), html.Options{}))
		path := filepath.Join(t.TempDir(), "empty.html")
		check(t, os.WriteFile(path, page.Bytes(), 0o600))
		b.open(t, "file://"+path, 1400)
		b.wantQuiet(t, "file://"+path)
	})
}

func testValues(b *browser, t *testing.T) {
	b.mouse(t, plot("Memory"), 0.9, 0.5)
	b.wantText(t, "#tip", "Read bandwidth: 1.19 TB/s")
	b.mouse(t, plot("Memory"), 0.65, 0.5)
	b.wantText(t, "#tip", "not sampled")
	b.mouse(t, plot("Each XCC"), 0.45, 0.75)
	b.wantText(t, "#tip", "XCC 1: not sampled")
	for _, c := range []struct {
		title   string
		x, y    float64
		hatched bool
	}{
		{"Memory", 0.65, 0.75, true}, {"Memory", 0.3, 0.75, false}, {"Phases", 0.65, 0.5, true},
		{"Memory", 0.45, 0.15, true}, {"Memory", 0.45, 0.75, false},
		{"Each XCC", 0.45, 0.75, true}, {"Each XCC", 0.45, 0.25, false},
	} {
		if b.hatched(t, plot(c.title), c.x, c.y) != c.hatched {
			t.Errorf("the hatching is not as in %+v", c)
		}
	}
	b.mouse(t, plot("Kernels and ranges"), 0.25, 0.75)
	b.wantText(t, "#tip", hostile)
	b.wantText(t, "body", hostile, hostile, hostile, hostile)
	b.until(t, `!window.hacked && !$("img") && document.scripts.length == 2`)
}

// From 70 to 90 ms there are 1 × 4 + 9 × 0.25 hits to 1 + 9 misses. A mean over time would make that 50%.
func testStretch(b *browser, t *testing.T) {
	b.mouse(t, plot("Memory"), 0.7, 0.5, press)
	b.mouse(t, plot("Memory"), 0.899, 0.5, release)
	b.wantText(t, "#stretch", "19.9 ms from 70", "Read bandwidth ~ 66", "L2 hit rate 38.", "gemv", "5 5 ms", "--from")
	b.keys(t, "f")
	b.wantText(t, "#shown", "19.9 ms, at")
	b.keys(t, "Escape", "0")
	b.until(t, `$("#stretch").hidden && $("#reset").disabled`)
}

func testKernels(b *browser, t *testing.T) {
	b.click(t, `#events th button[data-key="calls"]`)
	b.wantText(t, "#events tbody", "gemv bandwidth", "10 10 ms", "script")
	b.keys(t, "/", "g", "e", "m", "v", "Enter")
	b.wantText(t, "#listed", "1 of 2")
	b.wantText(t, "#chosen", "gemv, on GPU 0", "limited by memory bandwidth", "Advice", "gemv(float const*, int)",
		"Folded profile")
	b.keys(t, ".", ".", ".", ",")
	b.until(t, `location.hash.includes("call=82000000,83000000")`)
	b.keys(t, "Escape", "0")
	b.mouse(t, plot("Kernels and ranges"), 0.865, 0.25, press, release)
	b.wantText(t, "#chosen", "gemv", "1 ms from 86.000 ms")
	b.click(t, "#roofline circle.kernel")
	b.wantText(t, "#chosen", "limited by the matrix units", hostile)
	b.keys(t, "Escape")
}

func testAddress(b *browser, t *testing.T, url string) {
	b.open(t, url+"#view=nonsense&gpu=9&chosen=&xcc=99", 1400)
	b.click(t, `.key[title^="write_bandwidth"]`)
	b.keys(t, "w", "d")
	b.until(t, `location.hash.startsWith("#view=26666667,93333334")`)
	link := eval[string](b, t, "location.href")
	b.keys(t, "0")
	b.wantText(t, "#shown", "100 ms")
	eval[any](b, t, "(history.back(), 0)")
	b.until(t, `$("#shown").textContent.startsWith("66.7 ms")`)
	b.open(t, link, 1400)
	b.wantText(t, "#shown", "66.7 ms")
	b.wantText(t, `.key[aria-pressed="false"]`, "Write bandwidth")
	eval[any](b, t, `($("#plots").focus(), 0)`)
	b.keys(t, "ArrowLeft", "ArrowDown", "ArrowDown")
	b.wantText(t, "#tip", "Read bandwidth: 13")
}

func testGPUs(b *browser, t *testing.T) {
	load := made.Steady(made.Load{Read: 0.7, VALU: 0.1})
	long := made.Recording{GPUs: 2, XCCs: 1, Length: 10 * ms, Load: load}
	long.Trace.Kernels = []capture.Kernel{
		kernel("both", 0, 0, ms), kernel("both", 1, 0, 2*ms), kernel("one", 1, 3*ms, ms),
	}
	h, records := long.Make()
	first := made.Save(t, "long.spm", h, records)
	h, records = made.Recording{XCCs: 1, Length: 2 * ms, Load: load}.Make()
	h.Host, h.Rank = "other", 1
	url := offline(t, []string{first, made.Save(t, "short.spm", h, records)}, nil)

	b.open(t, url, 1400)
	b.wantText(t, "#tracks", "node GPU 0", "Memory", "node GPU 1", "Memory", "other GPU 0", "Memory")
	b.wantText(t, "#events", "all 3 GPUs", "both", "2 3 ms", "one")
	if !b.hatched(t, plot("other GPU 0"), 0.3, 0.5) || b.hatched(t, plot("node GPU 0"), 0.3, 0.5) {
		t.Error("want the short GPU alone to end at a fifth of the axis")
	}
	b.click(t, `.key[title^="write_bandwidth"]`)
	eval[any](b, t, `($("#gpu").value = 0, $("#gpu").dispatchEvent(new Event("change")))`)
	b.wantText(t, "#events", "Kernels of node GPU 0", "1 of 1", "both", "1 1 ms")
	b.wantText(t, "#beside", "Metrics of node GPU 0")
	b.wantText(t, `.key[aria-pressed="false"]`, "Write bandwidth")
	b.wantQuiet(t, url)
}

func TestPageSpendsItsSizeOnDetail(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := made.Recording{XCCs: 1, Length: 200 * ms, Load: func(made.Place) made.Load {
		return made.Load{Read: random.Float64(), MFMA: random.Float64(), VALU: random.Float64()}
	}}
	for i := range 3000 {
		name := fmt.Sprint(random.Uint64(), strings.Repeat("<", 300))
		r.Trace.Kernels = append(r.Trace.Kernels, kernel(name, 0, time.Duration(i)*50e3, 30e3))
	}
	h, records := r.Make()
	report := report.New(made.Analyse(t, h, records, analysis.Options{}))
	for _, limit := range []int{200e3, 700e3} {
		var page bytes.Buffer
		check(t, html.Write(&page, report, html.Options{Limit: int64(limit)}))
		if page.Len() > limit || page.Len() < limit/2 {
			t.Errorf("a page that may have %d bytes has %d", limit, page.Len())
		}
	}
}
