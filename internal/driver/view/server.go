package view

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// maxReads bounds the requests that read a capture at once, and with them memory.
const maxReads = 2

// handler answers under /TOKEN/. No request can name a file.
func (s *session) handler() (token string, _ http.Handler) {
	token = rand.Text()
	reads := make(chan struct{}, maxReads)
	questions := map[string]func(*question) (any, error){"frame": s.frame, "lanes": s.lanes, "call": s.call}
	return token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer crash.Guard()
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		given, path, inFolder := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch answer := questions[path]; {
		case !isLocal(r.Host):
			http.Error(w, "This page answers only as localhost or 127.0.0.1.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "Open the whole address that rocspm view printed.", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			http.Error(w, "This page can only be read.", http.StatusMethodNotAllowed)
		case !inFolder:
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		case path == "":
			var page bytes.Buffer
			err := s.page().Serve(&page)
			reply(w, "text/html; charset=utf-8", page.Bytes(), err)
		case path == "status":
			replyJSON(w, s.status(), nil)
		case answer != nil:
			reads <- struct{}{}
			value, err := s.ask(r, answer)
			<-reads
			replyJSON(w, value, err)
		default:
			http.NotFound(w, r)
		}
	})
}

// isLocal refuses the name of another site that has been pointed at the loopback. Any port will do,
// since ssh may forward another.
func isLocal(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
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
