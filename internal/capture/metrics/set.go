package metrics

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// Set is the metrics of one GPU. When its counters are multiplexed, a metric has the best formula
// that any one stream allows.
type Set struct {
	metrics []Metric
	// shape has only those figures of the device that formulas depend on.
	shape capture.Device
	// streams holds the Inputs of each stream.
	streams [][]string
}

// NewSet finds the metrics that the streams of a device allow, with the user's own, which are usually
// the header's. The device may be scaled down to a part of the header's, such as one XCC.
func NewSet(h *capture.Header, d capture.Device, user []string) (*Set, error) {
	s := &Set{shape: capture.Device{Target: d.Target, XCCs: d.XCCs, SEs: d.SEs, CUs: d.CUs}}
	for i := range h.Streams {
		stream := &h.Streams[i]
		if stream.GPU != d.Index {
			continue
		}
		names := Inputs(stream)
		allowed, err := For(d, names, user)
		if err != nil {
			return nil, err
		}
		s.streams = append(s.streams, names)
		for _, m := range allowed {
			s.offer(m)
		}
	}
	return s, nil
}

func (s *Set) offer(m Metric) {
	i := slices.IndexFunc(s.metrics, func(old Metric) bool { return strings.EqualFold(old.Name, m.Name) })
	if i < 0 {
		s.metrics = append(s.metrics, m)
	} else if better(&m, &s.metrics[i]) {
		s.metrics[i] = m
	}
}

func better(a, b *Metric) bool {
	if a.Approximate == "" || b.Approximate == "" {
		return b.Approximate != ""
	}
	return len(a.Counters) > len(b.Counters)
}

// feeds reports whether a stream holds all the counters of a metric.
func feeds(stream []string, m *Metric) bool {
	return !slices.ContainsFunc(m.Counters, func(name string) bool { return !slices.Contains(stream, name) })
}
