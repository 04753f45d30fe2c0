package html_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/rocspm/rocspm/internal/testenv"
)

// browser is a tab of a headless Chromium.
type browser struct {
	ctx context.Context

	mu       sync.Mutex
	requests []string
	problems []string // whatever reached the console
}

func startBrowser(t *testing.T) *browser {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.WindowSize(1400, 1200),
		chromedp.StartTimeout(2*time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, Chromium refuses to start otherwise
	)...)
	t.Cleanup(cancel)
	b := &browser{}
	b.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	check(t, chromedp.Listen(b.ctx, b.note))
	return b
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *browser) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") && e.Request.URL != "about:blank" {
			b.requests = append(b.requests, e.Request.URL)
		}
	case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled, *log.EventEntryAdded:
		problem, _ := json.Marshal(e)
		b.problems = append(b.problems, string(problem))
	}
}

// open loads a page afresh, in a window so wide, and waits until it has all that there is to show.
func (b *browser) open(t *testing.T, url string, width int64) {
	t.Helper()
	b.openIn(t, url, width, 1200)
}

func (b *browser) openIn(t *testing.T, url string, width, height int64) {
	t.Helper()
	check(t, chromedp.Do(b.ctx, chromedp.Navigate("about:blank")))
	_, err := chromedp.Call(b.ctx, emulation.SetDeviceMetricsOverride,
		emulation.SetDeviceMetricsOverrideParams{Width: width, Height: height, DeviceScaleFactor: 1})
	check(t, err)
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(url)))
	b.until(t, `$("#events h2").textContent && !$("#reading").textContent.includes("ing")`)
}

// eval returns the value of an expression, once the page is at rest. $ is querySelector.
func eval[T any](b *browser, t *testing.T, expression string) T {
	t.Helper()
	script := `(async ($) => {
		const busy = () => $("main").ariaBusy == "true" && $("#problem").hidden;
		for (let frames = 0; frames == 0 || busy(); frames++) {
			if (frames > 1000) throw new Error("the page never came to rest");
			await new Promise((r) => requestAnimationFrame(() => setTimeout(r)));
		}
		return ` + expression + `})((s) => document.querySelector(s))`
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		t.Fatalf("%s: %v; the console has %q", expression, err, b.problems)
	}
	return value
}

// until waits for a condition of the page.
func (b *browser) until(t *testing.T, condition string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !eval[bool](b, t, "Boolean("+condition+")"); {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s, at %s", condition, eval[string](b, t, `location.hash + $("#problem").innerText`))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// wantText fails unless an element shows some parts, in that order.
func (b *browser) wantText(t *testing.T, selector string, parts ...string) {
	t.Helper()
	text := eval[string](b, t, fmt.Sprintf("$(%q).checkVisibility() ? $(%[1]q).innerText : ''", selector))
	rest := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("%q is missing or out of order in %s:\n%.3000s", part, selector, text)
			return
		}
	}
}

// plot is the selector of the first track with a title.
func plot(title string) string { return fmt.Sprintf("#tracks canvas[aria-label=%q]", title) }

// mouse acts at a point of an element. x and y are shares of its size, less a plot's scale.
func (b *browser) mouse(t *testing.T, selector string, x, y float64, events ...input.DispatchMouseEventParams) {
	t.Helper()
	box := eval[map[string]float64](b, t, fmt.Sprintf(
		`($(%q).scrollIntoView({block: "center"}), $(%[1]q).getBoundingClientRect().toJSON())`, selector))
	if strings.Contains(selector, "canvas") {
		box["x"] += gutter
		box["width"] -= gutter
	}
	for _, event := range append([]input.DispatchMouseEventParams{{Type: "mouseMoved"}}, events...) {
		event.X, event.Y = box["x"]+x*box["width"], box["y"]+y*box["height"]
		_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, event)
		check(t, err)
	}
}

const gutter = 62

var (
	press   = input.DispatchMouseEventParams{Type: "mousePressed", Button: "left", ClickCount: 1}
	release = input.DispatchMouseEventParams{Type: "mouseReleased", Button: "left", ClickCount: 1}
)

func (b *browser) click(t *testing.T, selector string) {
	t.Helper()
	b.mouse(t, selector, 0.5, 0.5, press, release)
}

// keys presses each in turn. A letter is typed too.
func (b *browser) keys(t *testing.T, keys ...string) {
	t.Helper()
	for _, key := range keys {
		event := input.DispatchKeyEventParams{Type: "keyDown", Key: key, Code: key}
		if len(key) == 1 {
			event.Text, event.Code = key, "Key"+strings.ToUpper(key)
		}
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
		check(t, err)
	}
}

// hatched reports whether the pixels around a point of a plot are hatching: grey and white by turns.
func (b *browser) hatched(t *testing.T, selector string, x, y float64) bool {
	t.Helper()
	return eval[bool](b, t, fmt.Sprintf(`((c) => {
		const copy = new OffscreenCanvas(12, 1).getContext("2d");
		copy.drawImage(c, -Math.round(%[1]d + %[2]v * (c.width - %[1]d)), -Math.round(%[3]v * c.height));
		const reds = copy.getImageData(0, 0, 12, 1).data.filter((_, i) => i %% 4 == 0);
		return reds.filter((r) => r == 0x9a).length == 2 && reds.includes(255);
	})($(%[4]q))`, gutter, x, y, selector))
}

// wantQuiet fails if, since the last call, the page has logged anything or asked for anything outside a place.
func (b *browser) wantQuiet(t *testing.T, place string) {
	t.Helper()
	if !eval[bool](b, t, `$("#problem").hidden`) {
		t.Error(eval[string](b, t, `$("#problem").textContent`))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	elsewhere := slices.DeleteFunc(b.requests, func(url string) bool { return strings.HasPrefix(url, place) })
	if len(b.problems)+len(elsewhere) > 0 {
		t.Errorf("the console has %q, and the page asked for %q", b.problems, elsewhere)
	}
	b.requests, b.problems = nil, nil
}

// forget leaves the page, and drops what it has logged and asked for.
func (b *browser) forget(t *testing.T) {
	t.Helper()
	check(t, chromedp.Do(b.ctx, chromedp.Navigate("about:blank")))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests, b.problems = nil, nil
}
