package queue

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/offheap"
)

// arena lends parts of some memory, each from the lowest place that has room, which is likeliest to be
// resident and in the cache.
type arena struct {
	memory []byte
	// lent is the parts that are in use, in order of address.
	lent []extent
	// resident is how far the memory has been used since it was last discarded, and recent how far since the last trim.
	resident, recent int
}

type extent struct{ from, to int }

// take returns room for size bytes, or an empty extent if there is none.
func (a *arena) take(size int) extent {
	const unit = 64 << 10 // rounding up keeps the list short
	size = (size + unit - 1) / unit * unit
	from, at := 0, 0
	for ; at < len(a.lent) && a.lent[at].from-from < size; at++ {
		from = a.lent[at].to
	}
	if size == 0 || from+size > len(a.memory) {
		return extent{}
	}
	a.lent = slices.Insert(a.lent, at, extent{from, from + size})
	a.resident, a.recent = max(a.resident, from+size), max(a.recent, from+size)
	return a.lent[at]
}

func (a *arena) give(e extent) {
	at := slices.Index(a.lent, e)
	a.lent = slices.Delete(a.lent, at, at+1)
}

// trim discards the memory that has not been used since its last call. Otherwise a service would keep, for weeks,
// all that it needed in its worst moment.
func (a *arena) trim() {
	if a.recent < a.resident {
		offheap.Discard(a.memory, a.recent)
	}
	a.resident, a.recent = a.recent, 0
	if n := len(a.lent); n > 0 {
		a.recent = a.lent[n-1].to
	}
}
