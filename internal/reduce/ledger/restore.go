package ledger

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Restorer adds up the Results records of a reduced capture. A record cannot be divided, so it counts only
// if all its time lies in the window.
type Restorer struct {
	layout    *Layout
	window    capture.Bounds
	selection Selection
	sum       Ledger
	// taken is the time of the records in the window. Its end is before its beginning if there are none.
	taken capture.Bounds
	// records counts all that were given, and skipped those outside the window.
	records, skipped int
}

// NewRestorer prepares for the records of a capture. The selection can have no Range, because a ledger does
// not say which of a kernel's calls were in one.
func NewRestorer(layout *Layout, window capture.Window, s Selection) *Restorer {
	return &Restorer{
		layout: layout, window: window.Bounds(layout.Header), selection: s, sum: Ledger{Selection: s},
		taken: capture.Bounds{FromNs: math.MaxInt64, ToNs: math.MinInt64},
	}
}

// Add takes the next record. The error for a malformed one wraps capture.ErrDamaged.
func (r *Restorer) Add(record *capture.Results) error {
	r.records++
	if record.FromNs < r.window.FromNs || record.ToNs > r.window.ToNs {
		r.skipped++
		return nil
	}
	s, err := decode(r.layout, record.Data)
	if err != nil {
		return err
	}
	r.taken = capture.Bounds{FromNs: min(r.taken.FromNs, record.FromNs), ToNs: max(r.taken.ToNs, record.ToNs)}
	hidden := func(name string) bool { return r.selection.Filter != nil && !r.selection.Filter.MatchString(name) }
	for _, a := range s.Accounts {
		if a.Kind == events.Kernel && hidden(a.Name) {
			a.Hidden = events.ByFilter
		}
	}
	l := New(r.layout, s.Accounts, slices.DeleteFunc(s.Gaps, func(g *GapAccount) bool {
		return !r.selection.Gaps || hidden(g.After) && hidden(g.Before)
	}))
	l.Selection = r.selection
	l.Quality = events.Quality{
		Unrecorded: s.Unrecorded, Dropped: record.Dropped, Estimated: s.Estimated, Notes: s.Notes,
	}
	for _, w := range record.Witnesses {
		if r.layout.Header.Device(w.GPU) != nil {
			l.Witnesses.Add(w)
		}
	}
	l.AddFindings(s.Findings...)
	r.sum.Add(l)
	return nil
}

// Ledger returns the sum of the records. Unless that is of the whole recording, a note says which time it is of.
// whole is the summary of the capture.
func (r *Restorer) Ledger(whole *capture.Summary) *Ledger {
	const kept = "A reduced capture keeps kernels and ranges for whole stretches of time"
	switch start := r.layout.Header.StartNs; {
	case r.records == 0 || r.skipped == 0 && !whole.Cut():
	case r.taken.FromNs > r.taken.ToNs:
		r.sum.AddNotes(kept + ", and none lies between --from and --to. Leave those out to see them.")
	default:
		r.sum.AddNotes(fmt.Sprintf("%s. These are of %s to %s.", kept,
			text.Duration(max(r.taken.FromNs-start, 0)), text.Duration(r.taken.ToNs-start)))
	}
	return &r.sum
}
