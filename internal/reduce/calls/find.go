package calls

import (
	"cmp"
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Choice is some of a list's calls.
type Choice struct {
	// Wanted has an element for each of List.Keys.
	Wanted []bool
	// Only the calls that take from LeastNs to MostNs are chosen.
	LeastNs, MostNs int64
}

// Nearest returns the chosen call that begins first after a time or, if back, last before it. It returns nil if
// there is none.
func (l *List) Nearest(ctx context.Context, chosen Choice, ns int64, back bool) (*Call, error) {
	if !slices.Contains(chosen.Wanted, true) {
		return nil, nil
	}
	blocks, buffer := slices.All(l.blocks), new([blockCalls]Call)
	if back {
		blocks = slices.Backward(l.blocks)
	}
	beyond := func(beginNs int64) bool { return back && beginNs < ns || !back && beginNs > ns }
	for at, b := range blocks {
		if !beyond(b.firstNs) && !beyond(b.lastNs) || b.longestNs < chosen.LeastNs {
			continue
		}
		calls, err := l.readBlock(at, buffer)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		if back {
			slices.Reverse(calls)
		}
		for i := range calls {
			c := &calls[i]
			if chosen.Wanted[c.ID] && beyond(c.BeginNs) && chosen.LeastNs <= c.Ns() && c.Ns() <= chosen.MostNs {
				return c, nil
			}
		}
	}
	return nil, nil
}

// Slowest returns a few of the slowest calls of each key that is wanted, the slowest first. wanted has an element
// for each of Keys.
func (l *List) Slowest(wanted []bool) (all []Call) {
	for id := range wanted {
		if wanted[id] {
			all = append(all, l.slowest[events.ID(id)]...)
		}
	}
	slices.SortStableFunc(all, func(a, b Call) int {
		return cmp.Or(cmp.Compare(b.Ns(), a.Ns()), cmp.Compare(a.BeginNs, b.BeginNs))
	})
	return all
}

// OfGPU returns, for each of Keys, whether it is of the GPU with some Device.Index.
func (l *List) OfGPU(index int) []bool {
	own := make([]bool, len(l.Keys))
	for id := range own {
		own[id] = l.Keys[id].Kind == events.Kernel && l.Keys[id].GPU == index
	}
	return own
}

// Each passes to yield, in order, the calls of one GPU that touch some time. A call is valid until yield returns.
func (l *List) Each(gpu int, inside capture.Bounds, yield func(*Call)) error {
	own, buffer := l.OfGPU(gpu), new([blockCalls]Call)
	for at, b := range l.blocks {
		if !inside.Touches(b.firstNs, b.endNs) {
			continue
		}
		calls, err := l.readBlock(at, buffer)
		if err != nil {
			return err
		}
		for i := range calls {
			if c := &calls[i]; own[c.ID] && inside.Touches(c.BeginNs, c.EndNs) {
				yield(c)
			}
		}
	}
	return nil
}

// About returns how many calls of all GPUs touch some time, rounded up to whole blocks.
func (l *List) About(inside capture.Bounds) (count int) {
	for _, b := range l.blocks {
		if inside.Touches(b.firstNs, b.endNs) {
			count += b.calls
		}
	}
	return count
}

// Lanes returns the calls of one GPU that touch some time, as a timeline of at most maxSpans spans.
func (l *List) Lanes(gpu int, inside capture.Bounds, maxSpans int) (lanes []events.Lane, err error) {
	lanes = events.KernelLanes(l.Keys, l.nameIDs, maxSpans, func(add func(events.ID, int64, int64)) {
		err = l.Each(gpu, inside, func(c *Call) { add(c.ID, c.BeginNs, c.EndNs) })
	})
	return lanes, err
}
