package view

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
	"github.com/rocspm/rocspm/internal/write/html"
)

const (
	maxPoints = 4096
	maxNs     = 1 << 59
	// maxEvents is how many are read again for a stretch. With more in sight, the page's own lanes will do.
	maxEvents = 60_000
)

var errQuestion = errors.New("not a question that the page asks")

// question is about a stretch of one GPU. Its times count from the capture's start.
type question struct {
	servedGPU
	ctx          context.Context
	values       url.Values
	fromNs, toNs int64
	// err is the error for the first value that is wrong.
	err error
}

func (q *question) number(name string, least, most int64) int64 {
	n, err := strconv.ParseInt(q.values.Get(name), 10, 64)
	if err == nil && least <= n && n <= most {
		return n
	}
	if q.err == nil {
		q.err = fmt.Errorf("%w: %s must be from %d to %d", errQuestion, name, least, most)
	}
	return least
}

func (s *session) ask(r *http.Request, answer func(*question) (any, error)) (any, error) {
	q := &question{ctx: r.Context(), values: r.URL.Query()}
	q.servedGPU = s.gpus[q.number("gpu", 0, int64(len(s.gpus)-1))]
	q.fromNs = q.number("from", -maxNs, maxNs-1)
	q.toNs = q.number("to", q.fromNs+1, maxNs)
	if q.err != nil {
		return nil, q.err
	}
	return answer(q)
}

// status is how far the reading has come.
type status struct {
	// Filled says that the overviews hold all the samples.
	Filled bool `json:"filled"`
	// Pending says that the page has no analysis yet.
	Pending bool   `json:"pending"`
	Text    string `json:"text"`
}

func (s *session) status() status {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := status{Filled: s.finished.Load(), Pending: s.pending}
	var samples int64
	for _, f := range s.files {
		samples += f.index.Summary.Samples
		if f.overview.Damage() != nil {
			st.Text = "Damaged samples are drawn as not sampled."
		}
	}
	if !st.Filled {
		share := text.WholePercent(float64(s.filled.Load()) / float64(samples))
		st.Text = "Reading: " + share + ". What is still to come is hatched, but can be zoomed into."
	} else if st.Pending {
		st.Text = "Working out the verdicts and the kernels…"
	}
	return st
}

func (s *session) frame(q *question) (any, error) {
	query := zoom.Query{
		GPU: q.device.Index, XCC: int(q.number("xcc", -1, int64(q.device.XCCs-1))), FromNs: q.fromNs, ToNs: q.toNs,
		Points: int(q.number("points", 1, maxPoints)), Lines: strings.Split(q.values.Get("lines"), ","),
		Heat: strings.Fields(q.values.Get("heat")),
	}
	if q.err != nil {
		return nil, q.err
	}
	f, err := q.overview.Read(q.ctx, q.index, query)
	if err != nil {
		return nil, err
	}
	return html.Frame(f), nil
}

// ownEvents reports whether the page's kernels and ranges are the captures', and so can be read again.
func (s *session) ownEvents() bool {
	return len(s.options.Events.KernelTraces)+len(s.options.Events.MarkerTraces) == 0
}

// lanes answers null if it has nothing finer than the page.
func (s *session) lanes(q *question) (any, error) {
	h := q.index.Header()
	window := capture.Window{From: time.Duration(q.fromNs), To: time.Duration(q.toNs)}
	src, count := q.index.Events(window.Bounds(h))
	if count > maxEvents || !s.ownEvents() {
		return nil, nil
	}
	builder := events.NewBuilder(h, events.Options{Window: window})
	defer builder.Close()
	_, err := capture.Copy(q.ctx, capture.Visitor(func(record capture.Record) error {
		if t, ok := record.(*capture.Trace); ok {
			return builder.Add(t)
		}
		return nil
	}), src, nil)
	if err != nil {
		return nil, err
	}
	table, err := builder.Build(q.ctx)
	if err != nil {
		return nil, err
	}
	lanes, err := table.Lanes(q.ctx, 4*maxEvents)
	return html.Lanes(lanes, h.StartNs), err
}

// call finds the kernel of a name that follows or precedes the beginning of the stretch, or answers null.
func (s *session) call(q *question) (any, error) {
	if !s.ownEvents() {
		return nil, nil
	}
	var named spill.Cache[string, bool]
	id, start := q.values.Get("id"), q.index.Header().StartNs
	back := q.values.Get("back") == "true"
	k, err := q.index.NearestKernel(q.ctx, start+q.fromNs, back, func(k *capture.Kernel) bool {
		wanted, known := named.Get(k.Name)
		if !known {
			wanted = html.NameID(true, symbol.Demangle(k.Name)) == id
			named.Set(k.Name, wanted, len(k.Name))
		}
		return wanted && k.GPU == q.device.Index
	})
	if k == nil {
		return nil, err
	}
	return map[string]int64{"begin": k.BeginNs - start, "end": k.EndNs - start}, nil
}
