// Package prom serves a running recording to Prometheus.
//
// Each scrape reads the latest live.Snapshot, so it never waits for the recorder. Most series are totals since
// the start, each with the time for which it was sampled, so that a query can take the exact mean over any
// interval despite pauses and multiplexing.
package prom

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// ParseAddress returns the HOST:PORT that a user's words mean. Without a host it is the loopback.
func ParseAddress(s string) (string, error) {
	whole := strings.TrimSpace(s)
	if !strings.Contains(whole, ":") {
		whole = ":" + whole
	}
	host, port, err := net.SplitHostPort(whole)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("%q is not an address to serve on: "+
			"write a port, such as 9464, or HOST:PORT, such as 0.0.0.0:9464 for other hosts to reach it", s)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

// Source is what a Server exports.
type Source struct {
	// Host and Job become labels. Job may be empty.
	Host, Job string
	Snapshot  func() *live.Snapshot
}

// Server answers /metrics and /healthz until it is closed.
type Server struct {
	URL  string
	http *http.Server
}

// Serve listens on an address from ParseAddress.
func Serve(address string, source Source) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve Prometheus: %w; "+
			"give --prometheus an address of this host, with a port that no other program or rank has", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector(source), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	// One series that cannot be made costs only itself, and is counted in promhttp_metric_handler_errors_total.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, Registry: registry,
	}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { serveHealth(w, source.Snapshot()) })
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	s := &Server{
		URL: "http://" + listener.Addr().String() + "/metrics",
		http: &http.Server{
			Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
			MaxHeaderBytes: 64 << 10, ConnState: new(connections).follow,
			ErrorLog: log.New(io.Discard, "", 0), // stderr is the application's, and may be blocked
		},
	}
	go func() {
		defer crash.Guard()
		_ = s.http.Serve(persistent{listener}) // it ends when it is closed
	}()
	return s, nil
}

// serveHealth answers 503 while there is a fault, and otherwise 200. The body lists the findings.
func serveHealth(w http.ResponseWriter, s *live.Snapshot) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	lines := []string{"ok"}
	if !s.Healthy() {
		w.WriteHeader(http.StatusServiceUnavailable)
		lines[0] = "unhealthy"
	}
	for _, f := range s.Findings {
		lines = append(lines, text.Line(f.Code+": "+f.String()))
	}
	for _, g := range s.GPUs {
		lines = append(lines, fmt.Sprintf("GPU %d: %s", g.Index, g.Health))
	}
	_, _ = io.WriteString(w, strings.Join(lines, "\n")+"\n") // a client that has left needs no answer
}

// Close stops at once, whatever scrapes are under way.
func (s *Server) Close() error { return s.http.Close() }
