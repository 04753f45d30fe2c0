package credit

import (
	"cmp"
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Wait is what a GPU did before one dispatch. It holds no pointer, so that it can be spilled.
type Wait struct {
	// Ns is the length of the gap. It is negative if an earlier dispatch was still running.
	Ns int64
	// After is the name's ID of the earlier dispatch that ends last, or events.NoID if there is none.
	After events.ID
	// cause is a position in waitCauses.
	cause int32
}

var waitCauses = []ledger.Cause{
	"", ledger.LateLaunch, ledger.Queued, ledger.Copying, ledger.Untraced, ledger.UnknownCause,
}

func causeNumber(c ledger.Cause) int32 { return int32(slices.Index(waitCauses, c)) }

// Cause returns why the GPU waited, or "" if there was no gap.
func (w Wait) Cause() ledger.Cause { return waitCauses[w.cause] }

// Dispatched is a dispatch on a recorded GPU, with its counts and the gap before it.
type Dispatched struct {
	*events.Dispatch
	*Call
	Wait
	// Range is the innermost range that launched it, or empty.
	Range string
}

// Replay reads the events and the samples of a new Listing's recording, which takes a Request.Reopen. It passes
// each dispatch that is not hidden to yield, in order, and returns the table that their IDs refer to.
func (l *Listing) Replay(ctx context.Context, yield func(Dispatched)) (*events.Table, error) {
	if _, _, err := readEvents(ctx, &l.request, l.Builder, nil); err != nil {
		return nil, err
	}
	waits := &waitList{ctx: ctx, listing: l}
	defer waits.Close()
	if _, err := l.Measure(ctx); err != nil {
		return nil, err
	}
	return l.table, waits.each(yield)
}

// waitList has the Wait of each dispatch that a Listing shows, on a recorded GPU.
type waitList struct {
	spill.List[Wait]
	ctx     context.Context
	listing *Listing
	found   bool
}

// find fills the list. untraced is nil unless the samples show work that the trace lacks.
func (w *waitList) find(untraced *audit.Audit) error {
	w.found = true
	gaps := newGapFinder(w.listing.table, nil)
	for at := 0; at < len(gaps.gpus) && untraced != nil; at++ {
		gaps.gpus[at].untraced = untraced.Untraced(at)
	}
	return w.listing.table.Dispatches(w.ctx, func(d *events.Dispatch) error {
		if d.Device == events.NoDevice {
			return nil
		}
		if wait := gaps.measure(d); !d.Hidden {
			w.Append(wait)
		}
		return nil
	})
}

func (w *waitList) each(yield func(Dispatched)) error {
	if !w.found {
		if err := w.find(nil); err != nil {
			return err
		}
	}
	var row events.KernelRow
	waits, wait := w.Read(), make([]Wait, 1)
	err := w.listing.calls.Each(w.ctx, func(d *events.Dispatch, call *Call) error {
		if d.Device != events.NoDevice && waits.Fill(wait) {
			w.listing.table.Describe(&row, d)
			yield(Dispatched{d, call, wait[0], row.Range})
		}
		return nil
	})
	return cmp.Or(err, w.Err())
}
