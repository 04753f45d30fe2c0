package html

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/testenv"
)

// browser is a tab of a headless Chromium, driven by the DevTools protocol over two pipes.
type browser struct {
	t        *testing.T
	in       *bufio.Reader
	out      *os.File
	id       int
	session  string
	loaded   bool
	requests []string
	problems []string // whatever reached the console
}

type object = map[string]any

func startBrowser(t *testing.T) *browser {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe", "--window-size=1400,1200",
	}
	if os.Geteuid() == 0 { // Chromium refuses to start otherwise
		args = append(args, "--no-sandbox")
	}
	program := testenv.Program(t, "chromium")
	profile, err := os.MkdirTemp("", "chromium")
	check(t, err)
	theirIn, out, err := os.Pipe()
	check(t, err)
	in, theirOut, err := os.Pipe()
	check(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	chromium := exec.CommandContext(ctx, program, append(args, "--user-data-dir="+profile)...)
	chromium.ExtraFiles = []*os.File{theirIn, theirOut}
	check(t, chromium.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		out.Close() // ends the browser
		_ = chromium.Wait()
		cancel()
		in.Close()
		os.RemoveAll(profile)
	})

	b := &browser{t: t, in: bufio.NewReader(in), out: out}
	target := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{})
	}
	return b
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// next reads one message, and notes it if it is an event.
func (b *browser) next() (id int, result object) {
	raw, err := b.in.ReadBytes(0)
	check(b.t, err)
	var m struct {
		ID            int
		Method        string
		Result, Error object
		Params        struct{ Request struct{ URL string } }
	}
	check(b.t, json.Unmarshal(raw[:len(raw)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		if !strings.HasPrefix(m.Params.Request.URL, "data:") {
			b.requests = append(b.requests, m.Params.Request.URL)
		}
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
		b.problems = append(b.problems, string(raw))
	}
	if m.Error != nil {
		b.t.Fatalf("Chromium: %v", m.Error)
	}
	return m.ID, m.Result
}

func (b *browser) call(method string, params object) object {
	b.id++
	message := object{"id": b.id, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	encoded, _ := json.Marshal(message)
	_, err := b.out.Write(append(encoded, 0))
	check(b.t, err)
	for {
		if id, result := b.next(); id == b.id {
			return result
		}
	}
}

func (b *browser) open(path string) {
	b.loaded, b.requests, b.problems = false, nil, nil
	b.call("Page.navigate", object{"url": "file://" + path})
	for !b.loaded {
		b.next()
	}
}

// eval returns the value of an expression, once the page has been drawn.
func eval[T any](b *browser, t *testing.T, expression string) (value T) {
	t.Helper()
	drawn := "new Promise(r => requestAnimationFrame(() => setTimeout(r))).then(() => " + expression + ")"
	reply := b.call("Runtime.evaluate", object{"expression": drawn, "returnByValue": true, "awaitPromise": true})
	if reply["exceptionDetails"] != nil {
		t.Fatalf("%s: %v", expression, reply)
	}
	encoded, _ := json.Marshal(reply["result"].(object)["value"])
	check(t, json.Unmarshal(encoded, &value))
	return value
}

// mouse acts at a share of the width of a track.
func (b *browser) mouse(t *testing.T, action string, track int, share float64, more object) {
	encoded, _ := json.Marshal(track)
	box := eval[struct{ X, Y, Width, Height float64 }](b, t, "tracks["+string(encoded)+"].plot.over.getBoundingClientRect().toJSON()")
	more["type"], more["x"], more["y"] = action, box.X+share*box.Width, box.Y+min(box.Height/2, 10)
	b.call("Input.dispatchMouseEvent", more)
}

// wantQuiet fails if the page has logged anything, or asked for anything but itself.
func (b *browser) wantQuiet(t *testing.T) {
	t.Helper()
	eval[bool](b, t, "true")
	if len(b.problems) > 0 || len(b.requests) != 1 {
		t.Errorf("the console has %q, and the requests were %q", b.problems, b.requests)
	}
}
