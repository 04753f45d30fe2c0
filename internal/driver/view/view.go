// Package view runs the command that serves the page of some captures, and reads their detail on demand.
//
// It indexes each capture and starts serving at once. In the background it fills a zoom.Overview for the
// timeline, and makes the same report that the command report does, with a list of every call. The page polls for
// those. When the user zooms in past the overview's cells, the server reads that stretch from the capture again,
// and for a selection it makes the report on that stretch. It listens only on the loopback, and answers only under
// a random token.
package view

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/driver/replay"
)

const softMemoryLimit = 230 << 20

// View serves the captures of one run.
type View struct {
	// Report has no outputs.
	replay.Report
	// Listen is an address on the loopback, or only a port. If it is empty, any free port is used.
	Listen    string
	NoBrowser bool
}

// Run serves until a signal comes, which is no error.
func (v View) Run() error {
	address, err := loopback(v.Listen)
	if err != nil {
		return err
	}
	if err := v.Check(); err != nil {
		return err
	}
	// The overviews' cells are never freed, so the heap need not grow to twice their size.
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(softMemoryLimit))
	}
	ctx, stop := v.UntilSignal()
	defer stop()
	s, err := openSession(ctx, v.Report)
	if err != nil {
		return err
	}
	defer s.close()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: give --listen another port, or leave it out for a free one", err)
	}
	defer listener.Close()
	token, handler := s.handler()
	url := fmt.Sprintf("http://%s/%s/", listener.Addr(), token)
	if _, err := fmt.Fprintln(v.Stdout, url); err != nil {
		return err
	}
	v.tellWay(listener.Addr().(*net.TCPAddr), token)
	if !v.NoBrowser {
		forget, err := openBrowser(url)
		defer forget()
		if err != nil {
			term.Notes{W: v.Stderr}.Notef("open the address yourself, since no browser could be started: %v", err)
		}
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	panics, forget := crash.Survive()
	defer forget()
	var work sync.WaitGroup
	var failure error
	read := make(chan struct{})
	go func() {
		defer crash.Guard()
		defer close(read)
		s.read(ctx)
	}()
	work.Go(func() {
		defer crash.Guard()
		failure = server.Serve(listener)
		fail(failure)
	})
	s.outlast(ctx, panics)
	_ = server.Close() // its requests have ended with ctx
	work.Wait()
	if !crash.Failed() { // After a panic, the reading may never end.
		<-read
	}
	if errors.Is(failure, http.ErrServerClosed) {
		return nil
	}
	return failure
}

// loopback completes the value of --listen.
func loopback(listen string) (string, error) {
	if !strings.Contains(listen, ":") && net.ParseIP(listen) == nil && listen != "localhost" {
		listen = ":" + listen
	}
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		host, port = listen, ""
	}
	if port == "" {
		port = "0"
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", usage.Errorf("--listen: %q is no port: give one such as 8080 or 127.0.0.1:8080", port)
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return "", usage.Errorf("--listen: %q is not on the loopback, and the page would travel unencrypted: "+
			"give 127.0.0.1:PORT, and reach it through the ssh line that view prints", host)
	}
	return net.JoinHostPort(host, port), nil
}

// tellWay says how a remote user reaches the address.
func (v *View) tellWay(address *net.TCPAddr, token string) {
	host, err := os.Hostname()
	if err != nil {
		host = "HOST"
	}
	if user := os.Getenv("USER"); user != "" {
		host = user + "@" + host
	}
	forward := fmt.Sprintf("%d:%s", address.Port, address)
	fmt.Fprintf(v.Stderr, "Open that address in a browser. From another machine, first run there:\n  %s\n",
		text.Command([]string{"ssh", "-N", "-L", forward, host}))
	port := strconv.Itoa(address.Port)
	if prefix := os.Getenv("JUPYTERHUB_SERVICE_PREFIX"); prefix != "" {
		fmt.Fprintf(v.Stderr, "With jupyter-server-proxy, open this path on your JupyterHub:\n  %s/\n",
			text.Line(path.Join(prefix, "proxy", port, token)))
	}
	if proxy := os.Getenv("VSCODE_PROXY_URI"); proxy != "" {
		fmt.Fprintf(v.Stderr, "Through VS Code's proxy, open:\n  %s/%s/\n",
			text.Line(strings.TrimSuffix(strings.ReplaceAll(proxy, "{{port}}", port), "/")), token)
	}
	fmt.Fprintln(v.Stderr, "Whoever has the address can read these captures. Ctrl-C stops.")
}
