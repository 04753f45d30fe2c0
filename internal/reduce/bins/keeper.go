package bins

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// keptValues is the number of values from which an XCC's bins make a record.
const keptValues = 4096

// ReducedHeader describes a recording as it will be at a resolution.
func ReducedHeader(h *capture.Header, resolution time.Duration) *capture.Header {
	reduced := *h
	reduced.Resolution, reduced.Streams = resolution, slices.Clone(h.Streams)
	for i := range reduced.Streams {
		s := &reduced.Streams[i]
		s.Timed = append([]int{}, metrics.ClockOf(s).Timed...)
	}
	return &reduced
}

// Keeper makes the Bins of a reduced capture, from samples or from finer bins.
type Keeper struct {
	binner *Binner
	yield  func(*capture.Bins) error
	lanes  map[int][]*kept // by GPU and XCC
}

// kept is what has come of one XCC since its last record.
type kept struct {
	capture.Bins // with every stream of the GPU
	values       int
	begun        bool // FirstNs is set
}

// NewKeeper returns a Keeper for a valid header. A record is lent to yield until it returns.
func NewKeeper(h *capture.Header, resolution time.Duration, yield func(*capture.Bins) error) *Keeper {
	k := &Keeper{yield: yield, lanes: map[int][]*kept{}}
	k.binner = New(h, Options{Every: resolution, Detail: XCC}, k.addBlock)
	for _, d := range h.Devices {
		for xcc := range d.XCCs {
			k.lanes[d.Index] = append(k.lanes[d.Index], &kept{Bins: capture.Bins{GPU: d.Index, XCC: xcc}})
		}
	}
	for i, stream := range h.Streams {
		st := &k.binner.streams[i]
		for _, lane := range k.lanes[stream.GPU] {
			columns := make([][]uint64, capture.BinCounters+len(st.counters)+len(st.timed))
			lane.Streams = append(lane.Streams, capture.BinnedStream{Stream: i, Columns: columns})
		}
	}
	return k
}

// Record takes any record, as a Binner does.
func (k *Keeper) Record(record capture.Record) error {
	if r, ok := record.(*capture.Bins); ok {
		lane := k.lanes[r.GPU][r.XCC]
		lane.Add(r.Counts)
		if r.Samples > 0 {
			lane.cover(r.FirstNs, r.LastNs)
		}
		for i := range r.Streams {
			lane.Streams[k.binner.streams[r.Streams[i].Stream].slot].Merge(&r.Streams[i].Tally)
		}
	}
	return k.binner.Record(record)
}

// Batch takes samples. Those of one XCC should come in order.
func (k *Keeper) Batch(b *capture.Batch) error {
	k.binner.Prepare(&k.binner.piece, b)
	return k.Add(b, &k.binner.piece)
}

// Add is Batch for samples of which any Binner of XCC or GPU detail, without a window, has made a piece.
func (k *Keeper) Add(b *capture.Batch, piece *Piece) error {
	described, st := &k.binner.header.Streams[b.Stream], &k.binner.streams[b.Stream]
	lane := k.lanes[described.GPU][b.XCC]
	lane.Add(b.Counts())
	lane.cover(b.StartNs, b.Time[b.Rows-1])
	lane.Streams[st.slot].Add(b, described, st.clock.Column())
	return k.binner.Add(piece)
}

// Piece returns the last batch, summed.
func (k *Keeper) Piece() *Piece { return &k.binner.piece }

func (l *kept) cover(firstNs, lastNs int64) {
	if !l.begun {
		l.FirstNs, l.LastNs, l.begun = firstNs, lastNs, true
	}
	l.FirstNs, l.LastNs = min(l.FirstNs, firstNs), max(l.LastNs, lastNs)
}

func (k *Keeper) addBlock(b *Block) error {
	lane, g := k.lanes[b.GPU][b.XCC], &k.binner.grid
	for row := range b.Rows {
		number, flags := g.bin(g.since(b.Time[row])-1), b.Flags[row]
		for slot := range b.Streams {
			// The first stream also has the flags of a bin that none sampled.
			if b.Streams[slot].Sampled(row) || slot == 0 && flags != 0 && b.Coverage(row) == 0 {
				k.addRow(lane, &b.Streams[slot], row, number, flags)
			}
		}
		if lane.values >= keptValues {
			if err := k.emit(lane); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Keeper) addRow(lane *kept, from *Stream, row int, number int64, flags uint8) {
	st := &k.binner.streams[from.Index]
	to := &lane.Streams[st.slot]
	put := func(column int, v uint64) { to.Columns[column] = append(to.Columns[column], v) }
	to.Numbers = append(to.Numbers, number)
	put(capture.BinNs, uint64(math.Round(from.Seconds[row]*1e9)))
	if st.cycles < 0 {
		put(capture.BinCycles, uint64(from.Cycles[row]))
	} else {
		put(capture.BinCycles, 0)
	}
	put(capture.BinSamples, from.Samples[row])
	put(capture.BinFlags, uint64(flags))
	for i, sums := range from.Sums {
		put(capture.BinCounters+i, sums[row])
	}
	for i, sums := range from.Timed {
		put(capture.BinCounters+len(from.Sums)+i, sums[row])
	}
	lane.values += len(to.Columns)
}

func (k *Keeper) emit(lane *kept) error {
	record := lane.Bins
	record.Streams = slices.DeleteFunc(slices.Clone(lane.Streams), func(s capture.BinnedStream) bool {
		return len(s.Numbers) == 0 && s.Totals == nil
	})
	err := k.yield(&record)
	lane.Counts, lane.values, lane.begun = capture.Counts{}, 0, false
	for i := range lane.Streams {
		s := &lane.Streams[i]
		s.Numbers, s.Tally = s.Numbers[:0], capture.Tally{}
		for c := range s.Columns {
			s.Columns[c] = s.Columns[c][:0]
		}
	}
	return err
}

// Flush gives out the bins that are finished, though they do not fill a record.
func (k *Keeper) Flush() error { return k.emitAll(func(l *kept) bool { return l.values > 0 }) }

// Close gives out all that is left.
func (k *Keeper) Close() error {
	if err := k.binner.Close(); err != nil {
		return err
	}
	return k.emitAll(func(l *kept) bool { return l.values > 0 || l.Counts != capture.Counts{} })
}

func (k *Keeper) emitAll(due func(*kept) bool) error {
	for _, d := range k.binner.header.Devices {
		for _, lane := range k.lanes[d.Index] {
			if !due(lane) {
				continue
			}
			if err := k.emit(lane); err != nil {
				return err
			}
		}
	}
	return nil
}

// Waiting returns more than the bytes that Close would give out.
func (k *Keeper) Waiting() (size int64) {
	const valueSize, recordSize = 10, 128
	for _, lanes := range k.lanes {
		for _, lane := range lanes {
			values := lane.values
			for _, s := range lane.Streams {
				values += 4*len(s.Columns) + len(k.binner.header.Streams[s.Stream].Columns)
			}
			size += int64(values*valueSize + recordSize)
		}
	}
	return size
}
