package html

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
)

// lanes is the kernels, ranges and marks of a capture.
type lanes struct {
	Lanes []lane     `json:"lanes"`
	Names []spanName `json:"names"`
}

type lane struct {
	Title  string `json:"title"`
	Kernel bool   `json:"kernel"`
	GPU    int    `json:"gpu"`
	PID    int    `json:"pid"`
	// Spans has five numbers for each: its distance from the end of the one before, its length, the position of its
	// name, how many events it stands for, negated if they have several names, and the time in which none ran.
	Spans []int64 `json:"spans"`
}

// Lanes returns what a served page takes, as JSON, for the events of a capture that started at startNs.
func (g *Groups) Lanes(all []events.Lane, startNs int64) any { return g.lanes(all, startNs, 1) }

// lanes joins so many spans at a time.
func (g *Groups) lanes(all []events.Lane, startNs int64, join int) lanes {
	out, names := lanes{Lanes: []lane{}}, g.newNames()
	for _, from := range all {
		l := lane{from.Title, from.Kind == events.KernelLane, from.GPU, from.PID, nil}
		l.Spans = make([]int64, 0, 5*(len(from.Spans)/join+1))
		end := startNs
		for spans := range slices.Chunk(from.Spans, join) {
			s := events.JoinSpans(spans)
			if s.Mixed {
				s.Count = -s.Count
			}
			name := names.of(l.Kernel, s.Name, s.Key)
			l.Spans = append(l.Spans, s.BeginNs-end, s.EndNs-s.BeginNs, name, s.Count, s.IdleNs)
			end = s.EndNs
		}
		out.Lanes = append(out.Lanes, l)
	}
	out.Names = names.list
	return out
}
