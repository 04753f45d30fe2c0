// Package calls keeps every dispatch of a recording, with its own counts and the gap before it, so that any one of
// them can be found again quickly. The page steps through a kernel's calls with it.
//
// The counts and the gaps come from package credit. The dispatches lie in a temporary file, in order of their
// beginnings, and in blocks of which only the times stay in memory.
package calls

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

const (
	// MaxMetrics is how many metrics a call keeps.
	MaxMetrics = 8
	// blockCalls is the number of calls in every block but the last.
	blockCalls = 1024
	// keptSlowest is how many of each key's slowest calls stay in memory.
	keptSlowest = 5
)

// Call is one dispatch. Its times are CLOCK_BOOTTIME. It holds no pointer, since it is stored as raw memory.
type Call struct {
	BeginNs, EndNs int64
	// LaunchNs is 0 unless it was measured.
	LaunchNs  int64
	SampledNs int64
	Wait      credit.Wait
	// Metrics has those of List.Metrics, with NaN where there is no value.
	Metrics [MaxMetrics]float32
	// ID is a position in List.Keys.
	ID events.ID
	// Overlapped says that it ran beside another dispatch, and so has no counts.
	Overlapped bool
	// Fitted says that its samples were divided by rates that were fitted over many calls.
	Fitted bool

	launchedIn spill.Text
}

// Ns returns how long the call took.
func (c *Call) Ns() int64 { return c.EndNs - c.BeginNs }

// List is the calls of one recording. The zero List is empty. Once it has been read, any number of goroutines
// may use it. It must be closed.
type List struct {
	// Keys is as in an events.Table.
	Keys []events.Key
	// Metrics names the values in Call.Metrics.
	Metrics []string
	Count   int

	nameIDs []events.ID
	blocks  []block
	// slowest has, for each ID, its slowest calls, the slowest first.
	slowest map[events.ID][]Call

	// mu guards the temporary files.
	mu     sync.Mutex
	file   spill.File
	ranges spill.Texts
}

// block describes consecutive calls.
type block struct {
	calls int
	// The first call begins at firstNs and the last at lastNs. All have ended at endNs.
	firstNs, lastNs, endNs int64
	longestNs              int64
}

// Lists has the List of each capture of a run.
type Lists []*List

// Close closes them all.
func (all Lists) Close() {
	for _, l := range all {
		l.Close()
	}
}

// Read fills an empty list with the dispatches of a measured listing, and keeps the first MaxMetrics of some metrics.
func (l *List) Read(ctx context.Context, listing *credit.Listing, metrics []string) error {
	l.Metrics, l.slowest = metrics[:min(len(metrics), MaxMetrics)], map[events.ID][]Call{}
	columns := l.columnsIn(listing)
	pending := make([]Call, 0, blockCalls)
	table, err := listing.Replay(ctx, func(d credit.Dispatched) {
		if pending = append(pending, l.newCall(d, columns)); len(pending) == blockCalls {
			l.addBlock(pending)
			pending = pending[:0]
		}
	})
	if err != nil {
		return err
	}
	l.addBlock(pending)
	l.Keys, l.nameIDs = table.Keys, table.NameIDs
	return cmp.Or(l.file.Err(), l.ranges.Err())
}

// columnsIn returns the position of each of Metrics among a listing's, or -1.
func (l *List) columnsIn(listing *credit.Listing) []int {
	all, _ := listing.Metrics()
	columns := make([]int, len(l.Metrics))
	for i, name := range l.Metrics {
		columns[i] = slices.Index(all, name)
	}
	return columns
}

func (l *List) newCall(d credit.Dispatched, columns []int) Call {
	c := Call{
		BeginNs: d.BeginNs, EndNs: d.EndNs, LaunchNs: d.LaunchNs, SampledNs: d.SampledNs, Wait: d.Wait, ID: d.ID,
		Overlapped: d.Overlapped, Fitted: d.Method == ledger.Fitted, launchedIn: l.ranges.Put(d.Range),
	}
	for i, column := range columns {
		if c.Metrics[i] = float32(math.NaN()); column >= 0 {
			c.Metrics[i] = float32(d.Metrics[column])
		}
	}
	return c
}

func (l *List) addBlock(calls []Call) {
	if len(calls) == 0 {
		return
	}
	b := block{calls: len(calls), firstNs: calls[0].BeginNs, lastNs: calls[len(calls)-1].BeginNs, endNs: math.MinInt64}
	for i := range calls {
		c := &calls[i]
		b.endNs, b.longestNs = max(b.endNs, c.EndNs), max(b.longestNs, c.Ns())
		kept := l.slowest[c.ID]
		at := len(kept)
		for at > 0 && kept[at-1].Ns() < c.Ns() {
			at--
		}
		if at < keptSlowest {
			l.slowest[c.ID] = slices.Insert(kept[:min(len(kept), keptSlowest-1)], at, *c)
		}
	}
	l.blocks, l.Count = append(l.blocks, b), l.Count+len(calls)
	l.file.Append(bytesOf(calls))
}

func bytesOf(calls []Call) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(calls))), len(calls)*int(unsafe.Sizeof(Call{})))
}

// readBlock returns the calls of a block, in the memory of buffer.
func (l *List) readBlock(position int, buffer *[blockCalls]Call) ([]Call, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := buffer[:l.blocks[position].calls]
	_, err := l.file.ReadAt(bytesOf(calls), int64(position)*int64(unsafe.Sizeof(*buffer)))
	return calls, err
}

// Range returns the innermost range that launched a call, or "".
func (l *List) Range(c *Call) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ranges.Get(c.launchedIn)
}

// Close frees the temporary files.
func (l *List) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file.Close()
	l.ranges.Close()
}
