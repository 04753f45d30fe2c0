package bins

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// recordValues is the number of values from which an XCC's bins make a record.
const recordValues = 4096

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

// Reducer makes the Bins of a reduced capture, from samples or from finer bins.
type Reducer struct {
	binner *Binner
	yield  func(*capture.Bins) error
	// lanes has, for each Device.Index, an element for each XCC.
	lanes map[int][]*pendingRecord
}

// pendingRecord is what has come of one XCC since its last record.
type pendingRecord struct {
	// Bins has every stream of the GPU, even those without samples.
	capture.Bins
	values int
	// begun says that FirstNs has been set.
	begun bool
}

// NewReducer returns a Reducer for a valid header. A record is lent to yield until it returns.
func NewReducer(h *capture.Header, resolution time.Duration, yield func(*capture.Bins) error) *Reducer {
	r := &Reducer{yield: yield, lanes: map[int][]*pendingRecord{}}
	r.binner = New(h, Options{Every: resolution, Detail: XCC}, r.addBlock)
	for _, d := range h.Devices {
		for xcc := range d.XCCs {
			r.lanes[d.Index] = append(r.lanes[d.Index], &pendingRecord{Bins: capture.Bins{GPU: d.Index, XCC: xcc}})
		}
	}
	for i, stream := range h.Streams {
		st := &r.binner.streams[i]
		for _, lane := range r.lanes[stream.GPU] {
			columns := make([][]uint64, capture.BinCounters+len(st.counters)+len(st.timed))
			lane.Streams = append(lane.Streams, capture.BinnedStream{Stream: i, Columns: columns})
		}
	}
	return r
}

// Record takes any record, as a Binner does.
func (r *Reducer) Record(record capture.Record) error {
	if stored, ok := record.(*capture.Bins); ok {
		lane := r.lanes[stored.GPU][stored.XCC]
		lane.Add(stored.Counts)
		if stored.Samples > 0 {
			lane.cover(stored.FirstNs, stored.LastNs)
		}
		for i := range stored.Streams {
			lane.Streams[r.binner.streams[stored.Streams[i].Stream].slot].Merge(&stored.Streams[i].Tally)
		}
	}
	return r.binner.Record(record)
}

// Batch takes samples. Those of one XCC should come in order.
func (r *Reducer) Batch(b *capture.Batch) error {
	r.binner.Prepare(&r.binner.piece, b)
	return r.Add(b, &r.binner.piece)
}

// Add is Batch for samples of which any Binner of XCC or GPU detail, without a window, has made a piece.
func (r *Reducer) Add(b *capture.Batch, piece *Piece) error {
	described, st := &r.binner.header.Streams[b.Stream], &r.binner.streams[b.Stream]
	lane := r.lanes[described.GPU][b.XCC]
	lane.Add(b.Counts())
	lane.cover(b.StartNs, b.Time[b.Rows-1])
	lane.Streams[st.slot].Add(b, described, st.clock.Column())
	return r.binner.Add(piece)
}

func (l *pendingRecord) cover(firstNs, lastNs int64) {
	if !l.begun {
		l.FirstNs, l.LastNs, l.begun = firstNs, lastNs, true
	}
	l.FirstNs, l.LastNs = min(l.FirstNs, firstNs), max(l.LastNs, lastNs)
}

func (r *Reducer) addBlock(b *Block) error {
	lane, g := r.lanes[b.GPU][b.XCC], &r.binner.grid
	for row := range b.Rows {
		number, flags := g.bin(g.since(b.Time[row])-1), b.Flags[row]
		for slot := range b.Streams {
			// The first stream also has the flags of a bin that none sampled.
			if b.Streams[slot].Sampled(row) || slot == 0 && flags != 0 && b.Coverage(row) == 0 {
				r.addRow(lane, &b.Streams[slot], row, number, flags)
			}
		}
		if lane.values >= recordValues {
			if err := r.emit(lane); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reducer) addRow(lane *pendingRecord, from *Stream, row int, number int64, flags uint8) {
	st := &r.binner.streams[from.Index]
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

func (r *Reducer) emit(lane *pendingRecord) error {
	record := lane.Bins
	record.Streams = slices.DeleteFunc(slices.Clone(lane.Streams), func(s capture.BinnedStream) bool {
		return len(s.Numbers) == 0 && s.Totals == nil
	})
	err := r.yield(&record)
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
func (r *Reducer) Flush() error {
	return r.emitAll(func(l *pendingRecord) bool { return l.values > 0 })
}

// Close gives out all that is left.
func (r *Reducer) Close() error {
	if err := r.binner.Close(); err != nil {
		return err
	}
	return r.emitAll(func(l *pendingRecord) bool { return l.values > 0 || l.Counts != capture.Counts{} })
}

func (r *Reducer) emitAll(due func(*pendingRecord) bool) error {
	for _, d := range r.binner.header.Devices {
		for _, lane := range r.lanes[d.Index] {
			if !due(lane) {
				continue
			}
			if err := r.emit(lane); err != nil {
				return err
			}
		}
	}
	return nil
}

// Waiting returns an upper bound on the bytes that Close would give out.
func (r *Reducer) Waiting() (size int64) {
	const valueSize, recordSize = 10, 128
	for _, lanes := range r.lanes {
		for _, lane := range lanes {
			values := lane.values
			for _, s := range lane.Streams {
				values += 4*len(s.Columns) + len(r.binner.header.Streams[s.Stream].Columns)
			}
			size += int64(values*valueSize + recordSize)
		}
	}
	return size
}
