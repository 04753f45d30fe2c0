package record

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// mapMemory returns memory outside the Go heap, where the collector would double it. Only as much
// becomes resident as is ever used. flag names what makes it smaller.
func mapMemory(size int, purpose, flag string) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("cannot set aside %d bytes for %s: %w; use a smaller %s", size, purpose, err, flag)
	}
	return memory, nil
}

// arena lends parts of some memory, each from the lowest place that has room, which is likeliest to be
// resident and in the cache.
type arena struct {
	memory []byte
	lent   []extent // in order
}

type extent struct{ from, to int }

// take returns an empty extent if there is no room.
func (a *arena) take(size int) extent {
	const grain = 64 << 10 // which keeps the list short
	size = (size + grain - 1) / grain * grain
	from, at := 0, 0
	for ; at < len(a.lent) && a.lent[at].from-from < size; at++ {
		from = a.lent[at].to
	}
	if size == 0 || from+size > len(a.memory) {
		return extent{}
	}
	a.lent = slices.Insert(a.lent, at, extent{from, from + size})
	return a.lent[at]
}

func (a *arena) give(e extent) {
	at := slices.Index(a.lent, e)
	a.lent = slices.Delete(a.lent, at, at+1)
}
