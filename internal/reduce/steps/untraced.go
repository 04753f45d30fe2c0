package steps

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/credit"
)

// Serve has the steps found, and corrected for untraced work, as a request is carried out.
func (f *Finder) Serve(r *credit.Request) {
	r.Observe = f.Find
	r.Audited = func(a *audit.Audit) error { return f.log.takeOutUntraced(a.UntracedOn) }
}

// takeOutUntraced rewrites the log, so that untraced work no longer counts as gaps. For a Device.Index, on returns
// a function that gives the untraced work in a stretch. That is asked about stretches in order of time.
func (l *Log) takeOutUntraced(on func(gpu int) func(fromNs, toNs int64) int64) error {
	var headers spill.List[header]
	var items spill.List[item]
	cursors := map[process]func(fromNs, toNs int64) int64{}
	err := l.each(func(h *header, own []item) error {
		of := process{l.patterns[h.Pattern].GPU, l.patterns[h.Pattern].PID}
		if cursors[of] == nil {
			cursors[of] = on(of.gpu)
		}
		own = withUntraced(own, cursors[of](h.BeginNs, h.EndNs))
		for _, i := range own {
			items.Append(i)
		}
		rewritten := *h
		rewritten.Items = int64(len(own))
		headers.Append(rewritten)
		return nil
	})
	l.Close()
	l.headers, l.items = headers, items
	return err
}

// withUntraced takes the time of untraced work out of a step's gaps, the longest first.
func withUntraced(items []item, ns int64) []item {
	if ns <= 0 {
		return items
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.use(), b.use()), cmp.Compare(b.ns, a.ns), cmp.Compare(a.slot, b.slot))
	})
	var takenNs int64
	for i := range items {
		if part := useParts[items[i].use()]; part == HostWait || part == DispatchGap {
			more := min(items[i].ns, ns-takenNs)
			items[i].ns, takenNs = items[i].ns-more, takenNs+more
		}
	}
	return append(items, item{slotOf(untraced, 0), takenNs})
}
