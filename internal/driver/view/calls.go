package view

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/calls"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/write/html"
)

// This file answers the questions about kernels and ranges.

// maxEvents is how many are read again for a stretch. With more in sight, the page's own lanes will do.
const maxEvents = 60_000

// listOf returns the calls of a question's recording, or nil if those have not been listed.
func (s *session) listOf(q *question) (*calls.List, *html.Groups) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lists == nil {
		return nil, s.groups
	}
	return s.lists[q.recording], s.groups
}

// finerLanes is the lanes of a stretch. Kernels and Ranges say which of the page's own they take the place of.
type finerLanes struct {
	Kernels bool `json:"kernels"`
	Ranges  bool `json:"ranges"`
	Lanes   any  `json:"lanes"`
}

// lanes takes the kernels from the list of calls. The ranges are read from the capture again, and so are the
// kernels until there is a list, unless they come from a trace or a filter hides some.
func (s *session) lanes(q *question) (_ any, err error) {
	h, o := q.index.Header(), &s.options
	window := capture.Window{From: time.Duration(q.fromNs), To: time.Duration(q.toNs)}
	bounds := window.Bounds(h)
	src, count := q.index.Events(bounds)
	list, groups := s.listOf(q)
	var answer finerLanes
	var lanes []events.Lane
	if count <= maxEvents && len(o.Events.KernelTraces)+len(o.Events.MarkerTraces) == 0 {
		if lanes, err = readLanes(q.ctx, src, window); err != nil {
			return nil, err
		}
		answer.Ranges, answer.Kernels = true, list == nil && o.Events.Filter == "" && o.Range == ""
	}
	if !answer.Kernels {
		lanes = slices.DeleteFunc(lanes, func(l events.Lane) bool { return l.Kind == events.KernelLane })
	}
	if list != nil && list.About(bounds) <= maxEvents*len(h.Devices) {
		kernels, err := list.Lanes(q.device.Index, bounds, 2*maxEvents)
		if err != nil {
			return nil, err
		}
		lanes, answer.Kernels = append(kernels, lanes...), true
	}
	answer.Lanes = groups.Lanes(lanes, h.StartNs)
	return answer, nil
}

func readLanes(ctx context.Context, src capture.Source, window capture.Window) ([]events.Lane, error) {
	builder := events.NewBuilder(src.Header(), events.Options{Window: window})
	defer builder.Close()
	_, err := capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if t, ok := record.(*capture.Trace); ok {
			return builder.Add(t)
		}
		return nil
	}), src, nil)
	if err != nil {
		return nil, err
	}
	table, err := builder.Build(ctx)
	if err != nil {
		return nil, err
	}
	return table.Lanes(ctx, 4*maxEvents)
}

// call finds one that is counted in any of some rows, or in any at all if none is named. It is the slowest, or else
// the next or the previous from the beginning of the stretch that takes from least to most nanoseconds. The answer
// is null if there is none.
func (s *session) call(q *question) (any, error) {
	chosen := calls.Choice{LeastNs: q.number("least", 0, maxNs), MostNs: q.number("most", 0, maxNs)}
	if q.err != nil {
		return nil, q.err
	}
	select {
	case <-s.analysed:
	case <-q.ctx.Done():
		return nil, context.Cause(q.ctx)
	}
	list, groups := s.listOf(q)
	if list == nil {
		return nil, errors.New("there are no calls to find, since the captures could not be analysed")
	}
	ids := strings.Fields(q.values.Get("ids"))
	named := func(id string) bool { return slices.Contains(ids, id) }
	chosen.Wanted = list.OfGPU(q.device.Index)
	for id, own := range chosen.Wanted {
		chosen.Wanted[id] = own && (len(ids) == 0 || slices.ContainsFunc(groups.IDs(&list.Keys[id]), named))
	}
	var found *calls.Call
	var err error
	if way := q.values.Get("way"); way != "slowest" {
		found, err = list.Nearest(q.ctx, chosen, q.index.Header().StartNs+q.fromNs, way == "previous")
	} else if slowest := list.Slowest(chosen.Wanted); len(slowest) > 0 {
		found = &slowest[0]
	}
	if found == nil {
		return nil, err
	}
	return groups.Call(s.page().GPUs[q.position], list, found), nil
}
