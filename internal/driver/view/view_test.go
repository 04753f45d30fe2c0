package view_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/view"
	"github.com/rocspm/rocspm/internal/driver/view/viewtest"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/write/html"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// save returns the path and the bytes of a capture of 20 ms, with a call of "step" in each millisecond.
func save(t *testing.T) (string, []byte) {
	r := made.Recording{XCCs: 2, Length: 20 * time.Millisecond, Load: func(p made.Place) made.Load {
		return made.Load{Read: float64(p.At%7000) / 7000, VALU: 0.1}
	}}
	for ns := int64(made.StartNs); ns < made.StartNs+20e6; ns += 1e6 {
		r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{Name: "step", BeginNs: ns, EndNs: ns + 500})
	}
	h, records := r.Make()
	path := made.Save(t, "run.spm", h, records)
	content, err := os.ReadFile(path)
	check(t, err)
	return path, content
}

func request(t *testing.T, method, url, host string) (status int, body string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	check(t, err)
	r.Host = host
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(content)
}

// analysed waits for the analysis, and returns the page.
func analysed(t *testing.T, url string) string {
	t.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		if _, status := request(t, "GET", url+"status", ""); strings.Contains(status, `"pending":false`) {
			_, page := request(t, "GET", url, "")
			return page
		}
	}
}

const frame = "frame?gpu=0&from=5000000&to=5100000&points=100&xcc=-1&lines=read_bandwidth"

func TestServesOnlyItsPage(t *testing.T) {
	path, _ := save(t)
	url := viewtest.Serve(t, path)
	root := url[:strings.LastIndex(strings.TrimSuffix(url, "/"), "/")+1]
	if !strings.HasPrefix(url, "http://127.0.0.1:") || len(url)-len(root) < 26 {
		t.Fatalf("the address is %s", url)
	}
	call := url + "call?gpu=0&from=3000000&to=3000001&least=0&most=1000&ids=" + html.NameID(true, "step")
	analysed(t, url)
	for _, c := range []struct {
		method, url, host string
		status            int
		body              string
	}{
		{"GET", url, "", 200, "SIMULATED"},
		{"GET", strings.TrimSuffix(url, "/"), "", 200, "SIMULATED"},
		{"GET", url, "localhost:9999", 200, "SIMULATED"},
		{"GET", url, "[::1]:9999", 200, "SIMULATED"},
		{"GET", url + frame, "", 200, "read_bandwidth"},
		{"GET", url + "lanes?gpu=0&from=2900000&to=3100000", "", 200, `"spans":[3000000,500,0,1,0]`},
		{"GET", call, "", 200, `"begin":[4000000],"length":[500]`},
		{"GET", call + "&way=previous", "", 200, `"begin":[2000000],"length":[500]`},
		{"GET", call + "x", "", 200, "null"},
		{"GET", url, "hub.example", 200, "SIMULATED"},
		{"GET", root + "user/me/proxy/absolute/8080/" + url[len(root):] + frame, "hub.example", 200, "read_bandwidth"},
		{"GET", root + "user/me/proxy/8080/", "hub.example", 403, "whole address"},
		{"GET", root + "status?" + url[len(root):], "", 403, "whole address"},
		{"GET", root, "", 403, "whole address"},
		{"GET", root + frame, "", 403, "whole address"},
		{"GET", url[:len(url)-2] + "/", "", 403, "whole address"},
		{"POST", url, "", 405, "only be read"},
		{"GET", url + "run.spm", "", 404, ""},
		{"GET", url + ".." + path, "", 404, ""},
		{"GET", url + strings.Replace(frame, "gpu=0", "gpu=1", 1), "", 400, "gpu must be from 0 to 0"},
		{"GET", url + strings.Replace(frame, "xcc=-1", "xcc=2", 1), "", 400, "xcc must be"},
		{"GET", url + strings.Replace(frame, "points=100", "points=99999", 1), "", 400, "points must be"},
		{"GET", url + strings.Replace(frame, "to=5100000", "to=0", 1), "", 400, "to must be"},
		{"GET", url + "frame?gpu=0&from=-500000000000000000&to=500000000000000000&points=1&xcc=0", "", 200, "main"},
	} {
		if status, body := request(t, c.method, c.url, c.host); status != c.status || !strings.Contains(body, c.body) {
			t.Errorf("%+v: got %d, %.200s", c, status, body)
		}
	}
}

func TestFlawedCaptures(t *testing.T) {
	path, whole := save(t)
	_, want := request(t, "GET", viewtest.Serve(t, path)+frame, "")
	damaged := []byte(string(whole))
	damaged[len(whole)*3/4] ^= 0xff
	for flaw, content := range map[string][]byte{"cut short": whole[:len(whole)*3/4], "is damaged": damaged} {
		path := filepath.Join(t.TempDir(), "flawed.spm")
		check(t, os.WriteFile(path, content, 0o600))
		url := viewtest.Serve(t, path)
		check(t, os.Remove(path)) // what was opened is served, whatever has the name now
		if page := analysed(t, url); !strings.Contains(page, flaw) {
			t.Errorf("the page does not say %q", flaw)
		}
		if _, got := request(t, "GET", url+frame, ""); got != want {
			t.Errorf("%s: the sound part is %s, want %s", flaw, got, want)
		}
	}
}

func TestGrowingCaptureStaysAsItWasOpened(t *testing.T) {
	path, whole := save(t)
	check(t, os.Truncate(path, int64(len(whole)/2)))
	url := viewtest.Serve(t, path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	defer file.Close()
	_, err = file.Write(whole[len(whole)/2:])
	check(t, err)
	_, late := request(t, "GET", url+"frame?gpu=0&from=19000000&to=19100000&points=10&xcc=-1", "")
	if !strings.Contains(analysed(t, url), "cut short") || !strings.Contains(late, `"points":0`) {
		t.Errorf("want a capture that is cut short, and nothing of its end: %s", late)
	}
}

func TestReleasedCaptures(t *testing.T) {
	paths, err := filepath.Glob("../../capture/testdata/v1-*.spm")
	if len(paths) == 0 {
		t.Fatal("no captures", err)
	}
	for _, path := range paths {
		if page := analysed(t, viewtest.Serve(t, path)); !strings.Contains(page, "<h1>") {
			t.Errorf("%s has no verdict", path)
		}
	}
}

func TestRefusals(t *testing.T) {
	path, _ := save(t)
	h, records := made.Recording{}.Make()
	for _, c := range []struct{ input, listen, want string }{
		{path, "0.0.0.0:0", "not on the loopback"},
		{path, "127.0.0.1:http", "no port"},
		{path, "70000", "no port"},
		{"view_test.go", "", "not a rocspm capture"},
		{made.Save(t, "empty.spm", h, records), "", "holds no samples"},
	} {
		v := view.View{Listen: c.listen, NoBrowser: true}
		v.Inputs, v.Stdout, v.Stderr = []string{c.input}, io.Discard, io.Discard
		v.UntilSignal = func() (context.Context, func()) { return context.WithTimeout(t.Context(), time.Minute) }
		if err := v.Run(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestTellsTheAddressBehindAProxy(t *testing.T) {
	t.Setenv("JUPYTERHUB_SERVICE_PREFIX", "/user/me/")
	t.Setenv("VSCODE_PROXY_URI", "https://code.example/proxy/{{port}}/")
	path, _ := save(t)
	ctx, stop := context.WithCancel(t.Context())
	var stdout, stderr strings.Builder
	v := view.View{NoBrowser: true}
	v.Inputs, v.Stderr = []string{path}, &stderr
	v.Stdout = writerFunc(func(b []byte) (int, error) {
		stop()
		return stdout.Write(b)
	})
	v.UntilSignal = func() (context.Context, func()) { return ctx, stop }
	check(t, v.Run())
	rest := strings.TrimPrefix(stdout.String(), "http://127.0.0.1:")
	for _, want := range []string{"  /user/me/proxy/" + rest, "  https://code.example/proxy/" + rest} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &stderr)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }
