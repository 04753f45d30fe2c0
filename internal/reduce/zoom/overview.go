// Package zoom gives the metrics and counters of any stretch of a recording, for a GPU and for each
// XCC, in as many steps as a screen has room for.
//
// An Overview holds the whole recording as sums over a bounded number of cells. What is too narrow
// for its cells is read again from the samples, by Read. All times count from the header's StartNs.
package zoom

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

const (
	budget                = 96 << 20 // bytes of cells, over all GPUs and captures
	leastCells, mostCells = 64, 1 << 17
	// patience bounds the bins that wait for a silent XCC. Only the extremes can suffer from it.
	patience = 200 * time.Millisecond
)

// Options says what an Overview holds.
type Options struct {
	capture.Window
	Bin      time.Duration // the width of the bins whose extremes are kept; 0 for a sample's
	Length   time.Duration // of the recording, if it is known, so that no cell is wasted
	Captures int           // how many overviews share the budget of memory
}

// Overview is a capture.Sink. Frame and Series may be called while it is being written.
type Overview struct {
	header  *capture.Header
	options Options
	only    int // the one GPU that is read, or -1

	decoders []*capture.Decoder
	jobs     []*job

	mu       sync.Mutex
	gpus     map[int]*gpu // by Device.Index
	grid     grid
	fine     *bins.Binner // of whole GPUs, for the extremes
	coarse   *bins.Binner // of XCCs, for the sums
	coarseNs int64
	damage   error
}

// job is one record on its way through the workers.
type job struct {
	record capture.Record
	pieces []bins.Piece
	used   int
	damage error
}

// New returns an Overview for a valid header. It fails if a metric of the header is malformed.
func New(h *capture.Header, o Options) (*Overview, error) {
	v, err := newOverview(h, o, -1)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, g := range v.gpus {
		size += 4 * g.size
	}
	limit := min(max(budget/max(o.Captures, 1)/max(size, 1), leastCells), mostCells)
	bin := int64(v.options.Bin)
	v.start(max(bins.CeilDiv(int64(o.Length)/int64(limit-2), bin), 1)*bin, limit)
	return v, nil
}

func newOverview(h *capture.Header, o Options, only int) (*Overview, error) {
	o.Bin = cmp.Or(o.Bin, h.Resolution, sampleTime(h))
	v := &Overview{header: h, options: o, only: only, gpus: map[int]*gpu{}}
	for i := range h.Devices {
		d := &h.Devices[i]
		if only >= 0 && d.Index != only {
			continue
		}
		g, err := newGPU(h, d)
		if err != nil {
			return nil, err
		}
		v.gpus[d.Index] = g
		v.grid.gpus = append(v.grid.gpus, g)
	}
	for range ordered.Workers(0) {
		v.decoders = append(v.decoders, capture.NewDecoder(h))
		v.jobs = append(v.jobs, &job{}, &job{})
	}
	return v, nil
}

// sampleTime is the shortest interval of a recording, rounded up to whole microseconds.
func sampleTime(h *capture.Header) time.Duration {
	shortest := min(h.ShortestNs(), 1e9) / 1e3
	return time.Duration(max(math.Ceil(shortest), 1)) * time.Microsecond
}

func (v *Overview) start(width int64, limit int) {
	v.grid.width, v.grid.limit = width, limit
	o := bins.Options{Every: v.options.Bin, Detail: bins.GPU, Window: v.options.Window, Patience: patience}
	v.fine = bins.New(v.header, o, v.addExtremes)
	v.startCoarse()
}

// startCoarse bins each XCC at the width that the cells have now.
func (v *Overview) startCoarse() {
	v.coarseNs = v.grid.width
	o := bins.Options{Every: time.Duration(v.coarseNs), Detail: bins.XCC, Window: v.options.Window}
	v.coarse = bins.New(v.header, o, v.addSums)
}

// origin is the CLOCK_BOOTTIME at which cell 0 begins.
func (v *Overview) origin() int64 { return capture.ClampNs(v.header.StartNs) + int64(v.options.From) }

// Write takes records that pass Header.Check. Damaged samples are left out: see Damage.
func (v *Overview) Write(records ...capture.Record) error {
	pipe := ordered.New(len(v.decoders), v.jobs, v.prepare, v.commit)
	bounds := v.options.Bounds(v.header)
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok && !touches(v.header, s, v.only, bounds) {
			continue
		}
		if b, ok := record.(*capture.Bins); ok && v.gpus[b.GPU] == nil {
			continue
		}
		j, err := pipe.Next()
		if err != nil {
			break
		}
		j.record = record
		pipe.Put()
	}
	return pipe.Close()
}

// touches reports whether any samples may be of a GPU, or of any if that is -1, and lie in some time.
func touches(h *capture.Header, s *capture.Samples, gpu int, b capture.Bounds) bool {
	line := h.Timeline(s)
	return (gpu < 0 || h.Streams[s.Stream].GPU == gpu) && b.Touches(line.Ns(s.StartTicks), line.Ns(s.LastTicks()))
}

func (v *Overview) prepare(worker int, j *job) error {
	j.used, j.damage = 0, nil
	s, ok := j.record.(*capture.Samples)
	if !ok {
		return nil
	}
	err := v.decoders[worker].Decode(s, func(b *capture.Batch) error {
		if j.used == len(j.pieces) {
			j.pieces = append(j.pieces, bins.Piece{})
		}
		v.fine.Prepare(&j.pieces[j.used], b)
		j.used++
		return nil
	})
	if errors.Is(err, capture.ErrDamaged) {
		j.used, j.damage = 0, err
		return nil
	}
	return err
}

func (v *Overview) commit(j *job) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.damage = cmp.Or(v.damage, j.damage)
	err := errors.Join(v.fine.Record(j.record), v.coarse.Record(j.record))
	for i := range j.pieces[:j.used] {
		err = errors.Join(err, v.fine.Add(&j.pieces[i]), v.coarse.Add(&j.pieces[i]))
	}
	if v.coarseNs != v.grid.width {
		err = errors.Join(err, v.coarse.Close())
		v.startCoarse()
	}
	return err
}

// Close takes in the bins that were still waiting.
func (v *Overview) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.decoders, v.jobs = nil, nil
	return errors.Join(v.fine.Close(), v.coarse.Close())
}

// Damage returns the first damage that was met, or nil.
func (v *Overview) Damage() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.damage
}

// Cells returns the time that the cells cover, and their width, which is the finest step of Frame.
func (v *Overview) Cells() (beginNs, endNs, widthNs int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	beginNs = int64(v.options.From) + v.grid.first*v.grid.width
	return beginNs, beginNs + int64(v.grid.cells)*v.grid.width, v.grid.width
}

// Series lists what a frame of a GPU can hold.
func (v *Overview) Series(gpu int) []bins.Figure { return v.gpus[gpu].series }
