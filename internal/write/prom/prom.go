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

// Server answers scrapes of /metrics until it is closed.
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
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 32}))
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	s := &Server{
		URL: "http://" + listener.Addr().String() + "/metrics",
		http: &http.Server{
			Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
			ErrorLog: log.New(io.Discard, "", 0), // stderr is the application's, and may be blocked
		},
	}
	go func() {
		defer crash.Guard()
		_ = s.http.Serve(listener) // it ends when it is closed
	}()
	return s, nil
}

// Close stops at once, whatever scrapes are under way.
func (s *Server) Close() error { return s.http.Close() }
