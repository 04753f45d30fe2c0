package html

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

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
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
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
		if !strings.HasPrefix(e.Request.URL, "data:") {
			b.requests = append(b.requests, e.Request.URL)
		}
	case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled, *log.EventEntryAdded:
		problem, _ := json.Marshal(e)
		b.problems = append(b.problems, string(problem))
	}
}

func (b *browser) open(t *testing.T, path string) {
	t.Helper()
	check(t, chromedp.Do(b.ctx, chromedp.Navigate("file://"+path)))
}

// eval returns the value of an expression, once the page has been drawn.
func eval[T any](b *browser, t *testing.T, expression string) T {
	t.Helper()
	drawn := "new Promise(r => requestAnimationFrame(() => setTimeout(r))).then(() => " + expression + ")"
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](drawn, chromedp.EvalAwaitPromise))
	check(t, err)
	return value
}

type mouseEvent = input.DispatchMouseEventParams

// mouse acts at a share of the width of a track.
func (b *browser) mouse(t *testing.T, track int, share float64, event mouseEvent) {
	t.Helper()
	box := eval[map[string]float64](b, t, fmt.Sprintf("tracks[%d].plot.over.getBoundingClientRect().toJSON()", track))
	event.X = box["x"] + share*box["width"]
	event.Y = box["y"] + min(box["height"]/2, 10)
	_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, event)
	check(t, err)
}

// wantQuiet fails if, since the last call, the page has logged anything or asked for anything but itself.
func (b *browser) wantQuiet(t *testing.T) {
	t.Helper()
	eval[bool](b, t, "true")
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.problems) > 0 || len(b.requests) != 1 {
		t.Errorf("the console has %q, and the requests were %q", b.problems, b.requests)
	}
	b.requests, b.problems = nil, nil
}
