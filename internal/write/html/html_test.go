package html

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

const (
	ms      = time.Millisecond
	hostile = `</script><img src=x onerror="window.hacked=1"><!--<script>`
)

func save(t *testing.T, r *analysis.Report) string {
	t.Helper()
	var page bytes.Buffer
	check(t, Write(&page, r, 0))
	if page.Len() >= 10e6 {
		t.Errorf("the page has %d bytes", page.Len())
	}
	path := filepath.Join(t.TempDir(), "run.html")
	check(t, os.WriteFile(path, page.Bytes(), 0o600))
	return path
}

// eventful is 100 ms with one spike at 20 ms, a gap from 60 to 70 ms, and hostile names.
func eventful(t *testing.T) *analysis.Report {
	h, records := made.Recording{XCCs: 2, Length: 100 * ms, Trace: capture.Trace{
		Kernels: []capture.Kernel{{Name: hostile, BeginNs: made.StartNs, EndNs: made.StartNs + 50e6}},
		Markers: []capture.Marker{
			{Name: hostile, Kind: capture.ThreadRange, TID: 1, BeginNs: made.StartNs, EndNs: made.StartNs + 50e6},
		},
	}, Load: func(p made.Place) made.Load {
		if p.At == 20*ms {
			return made.Load{Read: 0.9, MFMA: 0.6, VALU: 0.1}
		}
		return made.Load{Read: 0.1, MFMA: 0.6, VALU: 0.1}
	}}.Make()
	h.Host, h.Application, h.Devices[0].Product = hostile, []string{hostile}, hostile
	records = made.Lose(made.Lose(records, 0, 60*ms, 70*ms), 1, 60*ms, 70*ms)
	c := made.Analyse(t, h, append(records, &capture.Note{GPU: -1, Text: hostile, Warning: true}), analysis.Options{})
	c.Name = hostile
	return analysis.Combine(c)
}

func TestPageInChromium(t *testing.T) {
	b := startBrowser(t)
	b.open(t, save(t, eventful(t)))
	const lanes, memory = 2, 3 // tracks
	wantRanges := func(t *testing.T, from, to float64) {
		t.Helper()
		ranges := eval[[][2]float64](b, t, "tracks.map(({plot}) => [plot.scales.x.min, plot.scales.x.max])")
		for i, r := range ranges {
			if len(ranges) < 8 || math.Abs(r[0]-from) > 0.3e6 || math.Abs(r[1]-to) > 0.3e6 {
				t.Errorf("track %d of %d shows %v, want %v to %v", i, len(ranges), r, from, to)
			}
		}
	}

	t.Run("content", func(t *testing.T) {
		text := eval[string](b, t, "document.body.innerText")
		order := []string{
			"SIMULATED", "Data quality", "compute-bound 100%", "Timeline", "Each XCC", "Roofline",
			"Matrix FP16", "Metrics", "Phases", "Kernels", "Ranges",
		}
		for rest := text; len(order) > 0; order = order[1:] {
			var found bool
			if _, rest, found = strings.Cut(rest, order[0]); !found {
				t.Fatalf("%q is missing or out of order in:\n%s", order[0], text)
			}
		}
	})
	t.Run("spikes and gaps", func(t *testing.T) {
		columns := eval[[][]*float64](b, t, "tracks[3].plot.data")
		if len(columns[0]) > 1001 {
			t.Errorf("%d points are drawn", len(columns[0]))
		}
		var most float64
		for i, ns := range columns[0] {
			inGap, nearGap := *ns > 60e6 && *ns < 69e6, *ns > 59e6 && *ns < 70e6
			if v := columns[1][i]; v == nil && !nearGap || v != nil && inGap {
				t.Fatalf("at %v ns the value is %v", *ns, v)
			} else if v != nil {
				most = max(most, *v)
			}
		}
		if want := 0.9 * made.Bandwidth / 4; math.Abs(most/want-1) > 0.005 {
			t.Errorf("the spike is drawn as %v, want %v", most, want)
		}
		const coloured = `(ns => { const u = tracks[3].plot,
				copy = new OffscreenCanvas(1, u.bbox.height).getContext("2d");
			copy.drawImage(u.ctx.canvas, -Math.round(u.valToPos(ns, "x", true)), -u.bbox.top);
			const p = copy.getImageData(0, 0, 1, u.bbox.height).data;
			return p.some((v, i) => i % 4 == 3 && v > 100 && Math.abs(p[i-1] - p[i-3]) > 60) })`
		if !eval[bool](b, t, coloured+"(40e6)") || eval[bool](b, t, coloured+"(65e6)") {
			t.Error("want lines on the canvas at 40 ms, and none in the gap")
		}
	})
	t.Run("names stay text", func(t *testing.T) {
		b.mouse(t, lanes, 0.25, mouseEvent{Type: "mouseMoved"})
		if tip := eval[string](b, t, `$("#tip").innerText`); !strings.HasPrefix(tip, hostile) {
			t.Errorf("the tip is %q", tip)
		}
		if n := strings.Count(eval[string](b, t, "document.body.innerText"), hostile); n < 5 {
			t.Errorf("the name shows %d times", n)
		}
		if eval[bool](b, t, `!!window.hacked || document.images.length > 0 || document.scripts.length != 2`) {
			t.Error("a name became markup")
		}
	})
	t.Run("zoom is linked", func(t *testing.T) {
		wantRanges(t, 0, 100e6)
		b.mouse(t, memory, 0.1, mouseEvent{Type: "mouseMoved"})
		b.mouse(t, memory, 0.1, mouseEvent{Type: "mousePressed", Button: "left", ClickCount: 1})
		b.mouse(t, memory, 0.3, mouseEvent{Type: "mouseMoved", Button: "left", Buttons: 1})
		b.mouse(t, memory, 0.3, mouseEvent{Type: "mouseReleased", Button: "left", ClickCount: 1})
		wantRanges(t, 10e6, 30e6)
		if step := eval[float64](b, t, "view.level.step"); step > 100e3 {
			t.Errorf("zoomed in, steps are still %v ns", step)
		}
		// Chromium wants both deltas, and a zero one is not sent.
		b.mouse(t, lanes, 0.5, mouseEvent{Type: "mouseWheel", DeltaX: 500, DeltaY: 1e-9})
		wantRanges(t, 20e6, 40e6)
		eval[any](b, t, `$("#reset").click()`)
		wantRanges(t, 0, 100e6)
	})
	b.wantQuiet(t)

	t.Run("many GPUs", func(t *testing.T) {
		r := made.Recording{GPUs: 70, XCCs: 1, Length: 2 * ms, Load: made.Steady(made.Load{Read: 0.5, VALU: 0.1})}
		for i := range int64(10_000) {
			name := fmt.Sprint(i%2000, strings.Repeat("<", 300))
			r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{
				Name: name, GPU: int(i % 70), BeginNs: made.StartNs + 200*i, EndNs: made.StartNs + 200*i + 30,
			})
		}
		b.open(t, save(t, r.Report(t)))
		eval[any](b, t, `($("#gpu").selectedIndex = 63, $("#gpu").dispatchEvent(new Event("change")))`)
		text := eval[string](b, t, "document.body.innerText")
		if !strings.Contains(text, "Metrics of GPU 63") || strings.Contains(text, "Metrics of GPU 0") ||
			!strings.Contains(text, "6 more GPUs") {
			t.Errorf("after choosing GPU 63 the page reads:\n%s", text)
		}
		b.wantQuiet(t)
	})
	t.Run("no samples", func(t *testing.T) {
		b.open(t, save(t, made.Recording{}.Report(t)))
		b.wantQuiet(t)
	})
}
