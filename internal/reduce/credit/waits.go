package credit

import (
	"cmp"
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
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

// Replay passes to yield, in order, each dispatch of a measured Listing that is not hidden. It returns the table
// that their IDs refer to.
func (l *Listing) Replay(ctx context.Context, yield func(Dispatched)) (*events.Table, error) {
	gaps := newGapFinder(l.table, nil)
	for at := 0; at < len(gaps.gpus) && l.measurement.audit.Found(); at++ {
		gaps.gpus[at].untraced = l.measurement.audit.Untraced(at)
	}
	// A hidden dispatch ends a gap too, but Each leaves it out. So under a filter the gaps take a pass of their own.
	next := gaps.measure
	var waits spill.List[Wait]
	defer waits.Close()
	if o := &l.table.Options; o.Filter != nil || o.Range != nil {
		err := l.table.Dispatches(ctx, func(d *events.Dispatch) error {
			if d.Device == events.NoDevice {
				return nil
			}
			if wait := gaps.measure(d); !d.Hidden {
				waits.Append(wait)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		reader, wait := waits.Read(), make([]Wait, 1)
		next = func(*events.Dispatch) Wait {
			reader.Fill(wait)
			return wait[0]
		}
	}
	var row events.KernelRow
	err := l.calls.Each(ctx, func(d *events.Dispatch, call *Call) error {
		if d.Device != events.NoDevice {
			l.table.Describe(&row, d)
			yield(Dispatched{d, call, next(d), row.Range})
		}
		return nil
	})
	return l.table, cmp.Or(err, waits.Err())
}
