// Package zoom gives the metrics and counters of any stretch of a recording, for a GPU and for each
// XCC, in as many steps as a screen has room for.
//
// An Overview holds the whole recording as sums over a bounded number of cells, with the greatest and
// least bin of each cell so that a spike shows at any zoom. An analysis feeds it the samples that it has
// decoded anyway, or Fill reads them for it. Frame answers a query from the cells, and Read goes back to
// the samples for a stretch that is too narrow for them. All times count from the header's StartNs.
package zoom

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/grid"
)

const (
	// budget is the bytes of cells, over all GPUs and captures.
	budget                = 96 << 20
	leastCells, mostCells = 64, 1 << 17
	// allGPUs stands in place of a Device.Index.
	allGPUs = -1
)

// Options says what an Overview holds.
type Options struct {
	capture.Window
	// Bin is the width of the bins whose extremes are kept. Zero asks for the length of a sample.
	Bin time.Duration
	// Length is that of the recording, if it is known, so that the cells begin as wide as they would end.
	Length time.Duration
	// Captures is how many overviews share the budget of memory.
	Captures int
}

// Overview is the cells of one recording. Frame, Read and Series may be called while it is being fed.
// Different GPUs may be fed at the same time. That has no bearing on the result, unless the samples outlast Length.
type Overview struct {
	header  *capture.Header
	options Options
	// only is the one GPU that is held, or allGPUs.
	only int
	// gpus has the layer of each Device.Index.
	gpus   map[int]*gpuLayer
	shapes []grid.Shape

	mu     sync.RWMutex
	grid   *grid.Grid[float32]
	damage error
	// begin and end enclose the sampled bins of all GPUs, in the time of the grid.
	begin, end int64
}

// New returns an empty Overview for a valid header. It fails if a metric of the header is malformed.
// Either call Fill, or else call Record, Add and AddBlock for all of the recording, and then Close.
func New(h *capture.Header, o Options) (*Overview, error) {
	v, err := newOverview(h, o, allGPUs)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, shape := range v.shapes {
		size += 4 * shape.Size()
	}
	limit := min(max(budget/max(o.Captures, 1)/max(size, 1), leastCells), mostCells)
	width := v.options.Bin
	for o.Length/width > time.Duration(limit-2) {
		width *= 2
	}
	v.start(int64(width), limit)
	return v, nil
}

func newOverview(h *capture.Header, o Options, only int) (*Overview, error) {
	o.Bin = cmp.Or(o.Bin, h.Resolution, sampleTime(h))
	v := &Overview{header: h, options: o, only: only, gpus: map[int]*gpuLayer{}}
	v.begin, v.end = math.MaxInt64, math.MinInt64
	for i := range h.Devices {
		d := &h.Devices[i]
		if only != allGPUs && d.Index != only {
			continue
		}
		g, err := newLayer(h, d, len(v.shapes))
		if err != nil {
			return nil, err
		}
		g.device = i
		g.addSensed(h, d, &o)
		v.gpus[d.Index] = g
		v.shapes = append(v.shapes, g.shape)
	}
	return v, nil
}

// sampleTime is the shortest interval of a recording, rounded up to whole microseconds.
func sampleTime(h *capture.Header) time.Duration {
	shortest := min(h.ShortestNs(), 1e9) / 1e3
	return time.Duration(max(math.Ceil(shortest), 1)) * time.Microsecond
}

func (v *Overview) start(widthNs int64, limit int) {
	v.grid = grid.New[float32](widthNs, limit, v.shapes...)
	for _, g := range v.gpus {
		v.startXCCBinner(g, widthNs)
	}
}

func (v *Overview) startXCCBinner(g *gpuLayer, widthNs int64) {
	o := bins.Options{Every: time.Duration(widthNs), Detail: bins.XCC, Window: v.options.Window}
	g.xccBinner, g.xccBinNs = bins.NewOfGPU(v.header, g.device, o, v.addSums), widthNs
}

// origin is the CLOCK_BOOTTIME from which the grid counts.
func (v *Overview) origin() int64 { return capture.ClampNs(v.header.StartNs) + int64(v.options.From) }

// Record takes a record other than samples, as a Binner does.
func (v *Overview) Record(record capture.Record) error {
	var g *gpuLayer
	switch r := record.(type) {
	case *capture.Span:
		g = v.gpus[v.header.Streams[r.Stream].GPU]
	case *capture.Bins:
		g = v.gpus[r.GPU]
	case *capture.Reading:
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.only == allGPUs {
			v.gpus[r.GPU].readings.Add(r)
		}
	}
	if g == nil {
		return nil
	}
	return errors.Join(g.xccBinner.Record(record), v.followCells(g))
}

// Add takes samples of a GPU that is held, which a Binner with the same Window and a detail of XCCs or GPUs has
// prepared.
func (v *Overview) Add(piece *bins.Piece) error {
	g := v.gpus[v.header.Streams[piece.Stream()].GPU]
	return errors.Join(g.xccBinner.Add(piece), v.followCells(g))
}

// followCells widens the bins of a GPU's XCCs once the cells have doubled, because fewer bins cost less.
func (v *Overview) followCells(g *gpuLayer) error {
	_, _, widthNs := v.Cells()
	if g.xccBinNs == widthNs {
		return nil
	}
	defer v.startXCCBinner(g, widthNs)
	return g.xccBinner.Close()
}

// Close takes in the bins that were still waiting.
func (v *Overview) Close() (err error) {
	for _, d := range v.header.Devices {
		if g := v.gpus[d.Index]; g != nil {
			err, g.xccBinner = errors.Join(err, g.xccBinner.Close()), nil
		}
	}
	return err
}

// Damage returns the first damage that Fill met, or nil.
func (v *Overview) Damage() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.damage
}

// Cells returns the time that the cells cover, and their width, which is the finest step of Frame.
func (v *Overview) Cells() (beginNs, endNs, widthNs int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	cells, offset := v.grid.Axis(), int64(v.options.From)
	return offset + cells.BeginNs, offset + cells.EndNs(), cells.StepNs
}

// Coarser returns the overview of one GPU of a closed one, in cells of a multiple of their width. Its frames of such
// steps are the same, and cost less.
func (v *Overview) Coarser(gpu int, widthNs int64) *Overview {
	return &Overview{
		header: v.header, options: v.options, only: v.only, gpus: v.gpus, begin: v.begin, end: v.end,
		grid: v.grid.Coarser(v.gpus[gpu].position, widthNs),
	}
}

// Series lists what a frame of a GPU can hold.
func (v *Overview) Series(gpu int) []bins.Figure {
	return slices.Concat(v.gpus[gpu].series, v.gpus[gpu].sensed)
}
