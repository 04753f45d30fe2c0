package html_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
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

// This file has the jobs that a person does with the page.

const us = time.Microsecond

// stepped is 40 steps of 1 ms, from 1 ms on, with a PyTorch trace. Each has a gemm of 400 us that keeps the matrix
// units half busy, a gemv of 300 us, and a norm of 100 us, with 20 us between them. The host launches each step late.
// In step 26 the gemv takes 2.3 ms and reads half as fast, and all that follows comes 2 ms later.
func stepped(t *testing.T) replay.Report {
	type call struct {
		name, operator string
		begin, length  time.Duration
		load           made.Load
	}
	var calls []call
	var events []map[string]any
	for step, at := 1, ms; step <= 40; step, at = step+1, at+140*us {
		launch := at - 10*us
		for _, c := range []call{
			{"gemm", "aten::mm", 0, 400 * us, made.Load{MFMA: 0.7, Read: 0.1}},
			{"gemv", "aten::mm", 0, 300 * us, made.Load{Read: 0.7, VALU: 0.1}},
			{"norm", "aten::layer_norm", 0, 100 * us, made.Load{Read: 0.2, VALU: 0.2}},
		} {
			if c.begin = at; step == 26 && c.name == "gemv" {
				c.length, c.load.Read = 2300*us, 0.35
			}
			calls, at, launch = append(calls, c), at+c.length+20*us, launch+2*us
			event := func(category, name string, begin, length time.Duration) {
				events = append(events, map[string]any{
					"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": begin / us, "dur": length / us,
					"args": map[string]any{
						"device": 0, "stream": 0, "correlation": len(calls), "External id": len(calls),
						"grid": []int{1000 + 1000*(step%2), 1, 1}, "block": []int{256, 1, 1},
					},
				})
			}
			event("cpu_op", c.operator, launch, us)
			event("cuda_runtime", "hipLaunchKernel", launch, us)
			event("kernel", c.name, c.begin, c.length)
		}
	}
	h, records := made.Recording{XCCs: 1, Length: 44 * ms, Load: func(p made.Place) made.Load {
		for _, c := range calls[min(3*max(int(p.At/ms)-4, 0), len(calls)):] {
			if p.At < c.begin {
				break
			} else if p.At < c.begin+c.length {
				return c.load
			}
		}
		return made.Load{}
	}}.Make()
	h.WallOffsetNs = 1e18
	trace, err := json.Marshal(map[string]any{
		"schemaVersion": 1, "baseTimeNanoseconds": h.StartNs + h.WallOffsetNs, "traceEvents": events,
	})
	check(t, err)
	r := replay.Report{Inputs: []string{made.Save(t, "run.spm", h, records)}}
	r.Events.KernelTraces = []string{filepath.Join(t.TempDir(), "trace.json")}
	check(t, os.WriteFile(r.Events.KernelTraces[0], trace, 0o600))
	return r
}

func testJobs(b *browser, t *testing.T) {
	r := stepped(t)
	saved, served := offlineReport(t, r), viewtest.ServeReport(t.Context(), t, r)
	for name, url := range map[string]string{"offline": saved, "served": served} {
		t.Run(name, func(t *testing.T) {
			for _, job := range []func(*browser, *testing.T){
				testSteps, testCalls, testGap, testGroups, testClipping, testControls,
			} {
				b.openIn(t, url, 1366, 680)
				job(b, t)
			}
			b.wantQuiet(t, url)
		})
	}
	r.Window.From = 2100 * us
	url := offlineReport(t, r)
	b.open(t, url+"#view=2100000,2500000", 1400)
	b.mouse(t, plot("Kernels and ranges"), 0.5, 0.25, press, release)
	b.wantText(t, "#tip", "gemm at least 300 µs")
	b.wantText(t, "#call", "This one: 400 µs from 2.000")
	b.wantQuiet(t, url)
}

// press clicks the first button within an element whose text has some words.
func (b *browser) press(t *testing.T, within, words string) {
	t.Helper()
	eval[any](b, t, fmt.Sprintf(`($("#pressed")?.removeAttribute("id"),
		[...$(%q).querySelectorAll("button")].find((b) => b.innerText.includes(%q)).id = "pressed")`, within, words))
	b.click(t, "#pressed")
}

func (b *browser) pick(t *testing.T, selector, value string) {
	t.Helper()
	eval[any](b, t, fmt.Sprintf(`($(%q).value = %q, $(%[1]q).dispatchEvent(new Event("change")))`, selector, value))
}

func testSteps(b *browser, t *testing.T) {
	b.wantText(t, "#steps", "steps of", "3 kernels in each", "matrix-bound 400 us", "To gain most", "Time of each step")
	b.click(t, "#steps .shares .matrix")
	b.wantText(t, "#chosen", "matrix-bound", "its kernels", "gemm 400 us")
	b.press(t, "#steps .halves", ": gemv")
	b.wantText(t, "#chosen", "its kernels", "gemv")
	b.wantText(t, `#events tr[aria-current="true"]`, "gemv")
	b.keys(t, "Escape")

	b.mouse(t, "#steps .times canvas", 25.5/40, 0.1, press, release)
	b.wantText(t, "#step", "Slow step 26: 3 ms", "gemv", "The nearest usual step: 1 ms", "+2.00 ms")
	b.wantText(t, "#shown", "4.4 ms") // Both steps, and a twentieth on either side.
	b.press(t, "#step", "Select it")
	b.wantText(t, "#stretch", "3 ms from", "gemv", "1 2.3 ms")
}

func testCalls(b *browser, t *testing.T) {
	b.press(t, "#events tbody", "gemv")
	b.wantText(t, "#chosen .spread", "Time of each call", "300 µs", "2.3 ms")
	b.keys(t, "x")
	b.wantText(t, "#call", "This one: 2.3 ms from 26.420 ms", "Operator aten::mm", "Launched 426 µs before",
		"Ran after gemm", "20 µs (queued)", "Read bandwidth ~ 23")
	b.keys(t, ".")
	b.wantText(t, "#call", "300 µs from 29.420", "Read bandwidth ~ 46")
	b.press(t, "#call", "gemm")
	b.wantText(t, "#chosen", "gemm", "400 µs from 29.000", "MFMA utilisation 70%")

	// Next starts from what is in sight, and not from the last call.
	eval[any](b, t, `location.hash = location.hash.replace(/view=[^&]*/, "view=10100000,12000000")`)
	b.until(t, `$("#shown").textContent.startsWith("1.9 ms")`)
	b.keys(t, ".")
	b.wantText(t, "#call", "400 µs from 11.000")

	b.press(t, "#events tbody", "gemv")
	b.mouse(t, "#chosen .spread canvas", 0.99, 0.9, press, release)
	b.wantText(t, "#call", "This one: 2.3 ms")
}

func testGap(b *browser, t *testing.T) {
	eval[any](b, t, `location.hash = "view=5000000,7000000"`)
	b.until(t, `$("#shown").textContent.startsWith("2 ms")`)
	b.mouse(t, plot("Kernels and ranges"), 0.46, 0.25, press, release)
	b.wantText(t, "#gap", "A gap of 160 µs from 5.840", "Late launch", "After norm", "Before gemm",
		"152 µs into the gap", "8 µs before")
}

func testGroups(b *browser, t *testing.T) {
	b.pick(t, "#by", "grid")
	b.wantText(t, "#listed", "6 of 6")
	b.pick(t, "#by", "class")
	b.wantText(t, "#events tbody", "gemm", "80 30 ms")
	b.pick(t, "#by", "operator")
	b.press(t, "#events tbody", "aten::mm")
	b.wantText(t, "#chosen", "its kernels", "gemm 40 16.0 ms", "gemv 40 14.0 ms")
	b.keys(t, ".", ".")
	b.wantText(t, "#call", "300 µs from 1.420", "Kernel gemv")
	b.keys(t, ".")
	b.wantText(t, "#call", "400 µs from 2.000", "Kernel gemm")
}

// From 2.2 to 4.6 ms there are half a gemm and two whole ones, and two gemvs and 180 us of a third.
func testClipping(b *browser, t *testing.T) {
	eval[any](b, t, `location.hash = "select=2200000,4600000"`)
	b.until(t, `$("#stretch table")`)
	b.wantText(t, "#stretch", "Sampled 100%", "MFMA utilisation 29.2%", "gemm", "3 1 ms", "gemv", "3 780 µs",
		"norm", "2 200 µs", "--from 2.2ms --to 4.6ms")
}

func testControls(b *browser, t *testing.T) {
	b.keys(t, "/", "n", "o", "r", "m")
	b.wantText(t, "#listed", "1 of 3")
	b.keys(t, "Escape")
	b.wantText(t, "#listed", "3 of 3")

	// The middle of this stretch lies in a gemm, and in a step.
	eval[any](b, t, `(location.hash = "view=5000000,5400000&select=5100000,5300000", $("#plots").focus())`)
	b.until(t, `$("#stretch table")`)
	b.keys(t, "ArrowDown", "Enter")
	b.wantText(t, "#chosen", "gemm", "This one: 400 µs")
	b.until(t, `$("#plots").getBoundingClientRect().right <= $("aside").getBoundingClientRect().left &&
		["#stretch td.n", "#chosen h2"].every((s) => {
			const { x, y } = $(s).getBoundingClientRect();
			return $(s).contains(document.elementFromPoint(x + 2, y + 5));
		})`)
	b.wantText(t, "#roofline", "1. gemm", "Left out", "gemv and norm")
}

// In each of 20 steps, GPU 1 computes for 200 us longer than GPU 0, which waits for it in a collective.
// The samples of GPU 1 end at 12 ms.
func testRanks(b *browser, t *testing.T) {
	r := made.Recording{GPUs: 2, XCCs: 1, Length: 22 * ms, Load: made.Steady(made.Load{MFMA: 0.7, Read: 0.1})}
	for at := ms; at < 21*ms; at += ms {
		for gpu, work := range []time.Duration{400 * us, 600 * us} {
			r.Trace.Kernels = append(r.Trace.Kernels, kernel("gemm", gpu, at, work),
				kernel("ncclDevKernel_Generic", gpu, at+work, 900*us-work))
		}
	}
	h, all := r.Make()
	var records []capture.Record
	for _, record := range all {
		if s, ok := record.(*capture.Samples); !ok || s.Stream == 0 || s.StartTicks < made.Ticks(12*ms) {
			records = append(records, record)
		}
	}
	path := made.Save(t, "run.spm", h, records)
	for _, url := range []string{offline(t, []string{path}, nil), viewtest.Serve(t, path)} {
		b.open(t, url+"#view=5000000,6000000&select=10000000,20000000", 1400)
		b.wantText(t, "#ranks", "GPU 0 GPU 1", "gemm 8 ms 20 × 400 µs 12 ms 20 × 600 µs")
		b.wantText(t, "#tracks", "GPU 0: last at 0 of 20", "GPU 1: last at 20 of 20")
		b.mouse(t, plot("Collectives"), 0.5, 0.25)
		b.wantText(t, "#tip", "It waited 200 µs for GPU 1")
		b.wantText(t, "#stretch", "Sampled 100% 20%")
		b.wantText(t, "#events", "gemm", "partly sampled")
		b.wantQuiet(t, url)
	}
}

// A file with little room draws several of these calls as one span. They keep the GPU 90% busy.
func testJoinedCalls(b *browser, t *testing.T) {
	r := made.Recording{XCCs: 1, Length: 50 * ms, Load: made.Steady(made.Load{Read: 0.7})}
	for at := time.Duration(0); at < r.Length; at += us {
		r.Trace.Kernels = append(r.Trace.Kernels, kernel("tiny", 0, at, 900))
	}
	h, records := r.Make()
	path := filepath.Join(t.TempDir(), "run.html")
	file, err := os.Create(path)
	check(t, err)
	check(t, html.Write(file, report.New(made.Analyse(t, h, records, analysis.Options{})), html.Options{}))
	check(t, file.Close())

	b.open(t, "file://"+path, 1400)
	b.until(t, fmt.Sprintf(`((c) => {
		const row = c.getContext("2d").getImageData(%d, 6, c.width - %[1]d - 2, 1).data;
		return row.every((v, i) => Math.abs(v - [0x8f, 0xb8, 0xee, 255][i %% 4]) < 3);
	})($(%q))`, gutter+1, plot("Kernels and ranges")))
	b.mouse(t, plot("Kernels and ranges"), 0.5, 0.2, press, release)
	b.until(t, `$("aside").hidden && location.hash.startsWith("#view=")`)
	b.mouse(t, plot("Kernels and ranges"), 0.5, 0.2)
	b.wantText(t, "#tip", "joined: tiny", "Together they fill 9")
	b.wantQuiet(t, "file://"+path)
}

// The proxy takes its prefix off and passes its own host on, as those of JupyterHub and VS Code do.
func testProxy(b *browser, t *testing.T, path string) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served, err := url.Parse(viewtest.ServeReport(ctx, t, replay.Report{Inputs: []string{path}}))
	check(t, err)
	const prefix = "/user/me/proxy/8080"
	proxy := httptest.NewServer(http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: served.Host})
			r.Out.Host = "hub.example"
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}))
	defer proxy.Close()
	address := proxy.URL + prefix + strings.TrimSuffix(served.Path, "/")
	b.open(t, address+"#view=10000000,20000000", 1400)
	b.mouse(t, plot("Memory"), 0.5, 0.5)
	b.wantText(t, "#tip", "Read bandwidth: 13")
	b.wantQuiet(t, address)

	// What cannot be loaded from a server that has gone is not called unsampled.
	stop()
	for eval[bool](b, t, `(await fetch("status")).ok`) {
		time.Sleep(10 * time.Millisecond)
	}
	b.keys(t, "0")
	b.wantText(t, "#problem", "does not answer")
	b.mouse(t, plot("Memory"), 0.9, 0.5)
	b.wantText(t, "#tip", "Not loaded")
	if b.hatched(t, plot("Memory"), 0.9, 0.5) {
		t.Error("sampled time is hatched")
	}
	b.forget(t)
}
