package view

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
	"github.com/rocspm/rocspm/internal/write/html"
)

const (
	maxPoints = 4096
	maxNs     = 1 << 59
)

var errQuestion = errors.New("not a question that the page asks")

// question is about a stretch of one GPU. Its times count from the capture's start.
type question struct {
	servedGPU
	// position is that of the GPU in the page.
	position     int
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

func (s *session) ask(ctx context.Context, values url.Values, answer func(*question) (any, error)) (any, error) {
	q := &question{ctx: ctx, values: values}
	q.position = int(q.number("gpu", 0, int64(len(s.gpus)-1)))
	q.servedGPU = s.gpus[q.position]
	q.fromNs = q.number("from", -maxNs, maxNs-1)
	q.toNs = q.number("to", q.fromNs+1, maxNs)
	if q.err != nil {
		return nil, q.err
	}
	return answer(q)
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

// stretch answers with the report on a selection. Its times are on the page's axis. It is of every GPU if all is
// true.
func (s *session) stretch(q *question) (any, error) {
	page := s.page()
	offsets, shown := page.Offsets(), []int{q.position}
	if q.values.Get("all") == "true" {
		shown = shown[:0]
		for i := range s.gpus {
			shown = append(shown, i)
		}
	}
	var stretches []replay.Stretch
	positions := map[int]int{}
	for _, i := range shown {
		limit, recording := s.options.Window, s.gpus[i].recording
		w := capture.Window{From: max(time.Duration(q.fromNs-offsets[i]), limit.From)}
		if w.To = time.Duration(q.toNs - offsets[i]); limit.To > 0 {
			w.To = min(w.To, limit.To)
		}
		if _, listed := positions[recording]; !listed && w.From < w.To {
			positions[recording] = len(stretches)
			stretches = append(stretches, replay.Stretch{Capture: recording, Window: w})
		}
	}
	r, err := s.held.Within(q.ctx, stretches)
	if err != nil {
		return nil, err
	}
	gpus := make([]*analysis.GPU, len(shown))
	for n, i := range shown {
		if at, listed := positions[s.gpus[i].recording]; listed {
			gpus[n] = s.gpus[i].in(r.Captures[at])
		}
	}
	return html.Stretch(r, gpus, q.toNs-q.fromNs, q.values.Get("by")), nil
}
