// Package pass reads the samples of a recording on all cores, with the same result on any number of them.
//
// The GPUs of a recording have nothing in common until their figures are combined, so they are dealt into groups, and
// each group has a reader of its own, which passes over the others' data. Within a group, workers load and decode the
// records, and do whatever else needs no order. The rest is committed in the order of the recording.
package pass

import (
	"cmp"
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
)

// Recording is what a pass reads.
type Recording struct {
	Header *capture.Header
	// Open gives the records from the start. Several goroutines may call it at once.
	Open func() (capture.Source, error)
	// Samples outside Bounds are not read.
	Bounds capture.Bounds
	// Progress, if it is not nil, is told how many bytes the first group has passed.
	Progress func(done, total int64)
}

// Work is what a pass does. T holds what Prepare makes of a batch, and its memory is reused for later ones.
type Work[T any] struct {
	// Wants, if it is not nil, says whether the samples of a stream are to be read.
	Wants func(stream int) bool
	// Prepare runs for many batches at once, in any order.
	Prepare func(*capture.Batch, *T)
	// Commit gets the batches of each GPU in order. It runs for several GPUs at once.
	Commit func(*capture.Batch, *T) error
	// Beside, if it is not nil, is a second Commit. The two run at the same time.
	Beside func(*T) error
	// Record, if it is not nil, gets each GPU's spans, bins, readings and users, in their order among its batches.
	Record func(capture.Record) error
	// Together makes one group of all the GPUs, for a Commit that cannot keep them apart.
	Together bool
}

// Group is some of the GPUs of a recording.
type Group struct{ number, of int }

// Has reports whether the GPU at a position in the header is in the group. The zero Group has all.
func (g Group) Has(device int) bool { return g.of == 0 || device%g.of == g.number }

// Cores returns the group's share of the cores.
func (g Group) Cores() int { return (ordered.Cores()-1)/max(g.of, 1) + 1 }

// maxGroups bounds the memory of a pass, and the work of passing over the records of other groups.
const maxGroups = 16

// EachGroup deals the GPUs of a recording into groups, and runs a job for all of those at once.
func EachGroup(h *capture.Header, job func(Group) error) error {
	n := groups(h)
	return ordered.Each(n, n, func(i int) error { return job(Group{i, n}) })
}

func groups(h *capture.Header) int { return max(min(len(h.Devices), ordered.Cores(), maxGroups), 1) }

// Run makes one pass. It passes over samples that are damaged, and stops at damage to any other record. It then
// returns the first damage, once all that is sound has been committed.
func Run[T any](ctx context.Context, r Recording, w Work[T]) error {
	n := groups(r.Header)
	if w.Together {
		n = 1
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	readers := make([]*reader[T], n)
	err := ordered.Each(n, n, func(i int) error {
		readers[i] = &reader[T]{Recording: r, Work: w, group: Group{i, n}}
		err := readers[i].run(ctx)
		if err != nil {
			cancel(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return slices.MinFunc(readers, func(a, b *reader[T]) int { return a.damage.compare(b.damage) }).damage.err
}

// damage is an error, or nil, and the number of the record at which it was met.
type damage struct {
	err    error
	record int64
}

// compare puts earlier damage first, and none last.
func (d damage) compare(other damage) int {
	if d.err == nil || other.err == nil {
		return cmp.Compare(other.record, d.record)
	}
	return cmp.Compare(d.record, other.record)
}
