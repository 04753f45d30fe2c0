package html

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/collective"
)

// maxSeats is how many calls of collectives a page has room for.
const maxSeats = 60_000

// meetings is the collectives that were found on several GPUs.
type meetings struct {
	Names []string `json:"names"`
	// Rows has one for each of the page's GPUs that takes part.
	Rows []meetingRow `json:"rows"`
	// Omitted counts those with the shortest waits, for which there was no room.
	Omitted int `json:"omitted"`
}

type meetingRow struct {
	GPU int `json:"gpu"`
	// The GPU arrived last at Last of the Matched collectives.
	Last    int64 `json:"last"`
	Matched int64 `json:"matched"`
	// Calls has five numbers for each: its beginning on the page's axis, counted from that of the one before, its
	// length, its wait, and the positions in Names of its name and of the GPU that arrived last, or -1.
	Calls []int64 `json:"calls"`
}

// newMeetings returns nil if there are none. Each is placed by the clock of its first GPU, so that its calls line up
// even if the hosts' wall clocks differ.
func newMeetings(p *Page, offsets []int64, b budget) *meetings {
	gpus, positions := make([]collective.GPU, len(p.Report.GPUs)), make([]int, len(p.Report.GPUs))
	for i, g := range p.Report.GPUs {
		gpus[i], positions[i] = collective.GPU{Header: g.Capture.Header, Log: g.Collectives}, p.position(g)
	}
	all := collective.Meetings(gpus)
	if len(all) == 0 {
		return nil
	}
	kept := longestWaits(all, maxSeats/b.join)
	out, calls := &meetings{Names: []string{}, Omitted: len(all) - len(kept)}, make([][][5]int64, len(gpus))
	name := func(s string) int64 {
		if s = term.Shorten(s, 60); !slices.Contains(out.Names, s) {
			out.Names = append(out.Names, s)
		}
		return int64(slices.Index(out.Names, s))
	}
	for _, m := range kept {
		first := slices.IndexFunc(m.Seats, func(s collective.Seat) bool { return positions[s.GPU] >= 0 })
		if first < 0 {
			continue
		}
		at, last := positions[m.Seats[first].GPU], int64(-1)
		if m.Last >= 0 {
			last = name(p.Report.GPUs[m.Seats[m.Last].GPU].Label)
		}
		for _, s := range m.Seats {
			begin := s.BeginNs + s.ShiftNs - m.Seats[first].ShiftNs - p.GPUs[at].StartNs + offsets[at]
			calls[s.GPU] = append(calls[s.GPU], [5]int64{begin, s.EndNs - s.BeginNs, s.WaitNs, name(m.Name), last})
		}
	}
	out.Rows = []meetingRow{}
	for i, g := range p.Report.GPUs {
		if c := g.Communication; positions[i] >= 0 && c != nil && c.LastArrivals != nil {
			out.Rows = append(out.Rows, meetingRow{positions[i], *c.LastArrivals, c.Matched, inOrder(calls[i])})
		}
	}
	return out
}

// longestWaits keeps the meetings with the longest waits, up to so many seats.
func longestWaits(all []collective.Meeting, seats int) []collective.Meeting {
	longest := func(m collective.Meeting) int64 {
		return slices.MaxFunc(m.Seats, func(a, b collective.Seat) int { return cmp.Compare(a.WaitNs, b.WaitNs) }).WaitNs
	}
	slices.SortStableFunc(all, func(a, b collective.Meeting) int { return cmp.Compare(longest(b), longest(a)) })
	for i, m := range all {
		if seats -= len(m.Seats); seats < 0 {
			return all[:i]
		}
	}
	return all
}

// inOrder returns meetingRow.Calls.
func inOrder(calls [][5]int64) []int64 {
	slices.SortStableFunc(calls, func(a, b [5]int64) int { return cmp.Compare(a[0], b[0]) })
	flat, before := []int64{}, int64(0)
	for _, c := range calls {
		c[0], before = c[0]-before, c[0]
		flat = append(flat, c[:]...)
	}
	return flat
}
