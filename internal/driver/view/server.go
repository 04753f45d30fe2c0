package view

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// maxReads bounds the requests that read a capture at once, and with them memory.
const maxReads = 2

// handler answers under a folder that is named by the token. A proxy may put any prefix before that, and may
// give any host. The token alone keeps others out, including another site whose name has been pointed at the
// loopback. No request can name a file.
func (s *session) handler() (token string, _ http.Handler) {
	token = rand.Text()
	reads, analyses := make(chan struct{}, maxReads), make(chan struct{}, 1)
	questions := map[string]struct {
		answer func(*question) (any, error)
		turns  chan struct{}
	}{
		"frame": {s.frame, reads}, "lanes": {s.lanes, reads}, "stretch": {s.stretch, analyses},
		// This one may have to wait for the calls to be listed, and must not hold up the timeline meanwhile.
		"call": {s.call, make(chan struct{}, maxReads)},
	}
	return token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		folders := strings.Split(r.URL.Path, "/")
		at := slices.IndexFunc(folders, func(folder string) bool {
			return subtle.ConstantTimeCompare([]byte(folder), []byte(token)) == 1
		})
		path := strings.Join(folders[at+1:], "/")
		switch q := questions[path]; {
		case at < 0:
			http.Error(w, "Open the whole address that rocspm view printed.", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			http.Error(w, "This page can only be read.", http.StatusMethodNotAllowed)
		case at == len(folders)-1:
			// http.Redirect would make the address absolute, and so drop a prefix that a proxy has taken off.
			w.Header().Set("Location", token+"/")
			w.WriteHeader(http.StatusFound)
		case path == "":
			page, err := attempt(r.Context(), reads, func(context.Context) ([]byte, error) {
				var page bytes.Buffer
				err := s.page().Serve(&page)
				return page.Bytes(), err
			})
			reply(w, "text/html; charset=utf-8", page, err)
		case path == "status":
			replyJSON(w, s.status(), nil)
		case q.answer != nil:
			value, err := attempt(r.Context(), q.turns, func(ctx context.Context) (any, error) {
				return s.ask(ctx, r.URL.Query(), q.answer)
			})
			replyJSON(w, value, err)
		default:
			http.NotFound(w, r)
		}
	})
}

// attempt does the work of one request, once there is room in turns. A panic in the work, or in any goroutine that
// it starts, is only an error. A goroutine that has panicked never returns, so the work has one of its own.
func attempt[T any](ctx context.Context, turns chan struct{}, work func(context.Context) (T, error)) (T, error) {
	var none, value T
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	panics, forget := crash.Survive()
	defer forget()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		var err error
		value, err = work(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case cause := <-panics:
		first, _, _ := strings.Cut(cause.Error(), "\n")
		return none, fmt.Errorf("rocspm view met a fault of its own here (%s), and printed the details", first)
	}
}

func replyJSON(w http.ResponseWriter, value any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(value)
	}
	reply(w, "application/json", body, err)
}

func reply(w http.ResponseWriter, kind string, body []byte, err error) {
	switch {
	case errors.Is(err, errQuestion):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", kind)
		_, _ = w.Write(body) // the browser has gone
	}
}
