// Package analysis answers what the GPUs of one recording were doing, in one pass over its samples and in
// bounded memory.
//
// The samples are summed into bins about as long as a sample, which give the peaks and percentiles. The
// bins are added into windows of WindowNs, and each window is judged to be of one Kind, such as
// memory-bound. Runs of windows make the phases. The bins are also added into the cells of a grid, which
// give the means, the timelines and the uncertainties. Whatever is wrong with the data becomes a Finding.
// The same samples go to package credit and, for a page, to package zoom.
//
// A capture's figures depend only on its records and on the window of time that was asked for. Package job
// combines captures, package verdict judges their kernels, and the packages under write lay them out.
package analysis

import (
	"math"
	"regexp"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
)

// Options says what an Analyser looks at. Only Window, Events, Step and Live bear on any figure.
type Options struct {
	capture.Window
	// Events says which kernels and ranges Read is to measure. Its own Window and Reopen are not used.
	Events credit.Request
	// Step, if it is not nil, matches the ranges that Read is to take as the steps.
	Step *regexp.Regexp
	// Overview adds Capture.Overview, which a page is drawn from.
	Overview bool
	// Captures is how many analyses will be held at once. They share the memory for drawing timelines.
	Captures int
	// Uncompared leaves out GPU.Estimates, which only a comparison with a baseline reads. That saves time
	// when there are many short captures.
	Uncompared bool

	// The rest is for the live monitor, which must keep up with the recording.

	// Live makes the bins as wide as the windows that are judged, and waits only half a second for a silent
	// XCC. Means and shares of time stay the same, but peaks and percentiles lose the detail of single samples.
	Live bool
	// Blocks, if set, is lent each GPU's bins, to spare others that work.
	Blocks func(*bins.Block)

	// samples is how many the recording holds, if that is known: see binWidth.
	samples int64
	// length is the time from its first sample in the window to its last, if that is known.
	length time.Duration
	// timely says that length is known, and that no sample lies beyond it.
	timely bool
}

// Analyser takes every record of a recording through Write, and its samples, once they are decoded, through Add.
// Its Result is ready after Close. The samples of different GPUs may be added at the same time.
type Analyser struct {
	*recordLog
	options Options
	// gpus has an analyser for each Device.Index.
	gpus map[int]*gpuAnalyser
	// streams has the totals of each of the header's streams.
	streams []*streamTotals
	// late counts the samples that came too late for their bins. Close sets it.
	late int64
	// chosen takes no samples, unless Read has found kernels that match a filter.
	chosen *chosenTime
	// overview is nil unless Options.Overview is set.
	overview *zoom.Overview
}

// New returns an Analyser for a valid header. It fails if a metric of the header is malformed.
func New(h *capture.Header, o Options) (*Analyser, error) {
	o.Window = o.Snap(h)
	return newAnalyser(newRecordLog(h, o.Window), o)
}

func newAnalyser(log *recordLog, o Options) (*Analyser, error) {
	h := log.header
	a := &Analyser{
		recordLog: log, options: o,
		gpus: map[int]*gpuAnalyser{}, streams: make([]*streamTotals, len(h.Streams)), chosen: &chosenTime{},
	}
	binning := bins.Options{Every: o.binWidth(h), Detail: bins.GPU, Window: o.Window}
	if o.Live {
		binning.Patience = time.Second / 2
	}
	for i := range h.Devices {
		g, err := newGPUAnalyser(h, &h.Devices[i], &o, int64(binning.Every))
		if err != nil {
			return nil, err
		}
		a.gpus[g.device.Index] = g
		for _, s := range g.streams {
			a.streams[s.Index] = s
		}
		g.binner = bins.NewOfGPU(h, i, binning, a.addBlock)
	}
	if !o.Overview {
		return a, nil
	}
	var err error
	a.overview, err = zoom.New(h, zoom.Options{
		Window: o.Window, Bin: binning.Every, Length: o.length, Captures: o.Captures,
	})
	return a, err
}

func (a *Analyser) addBlock(b *bins.Block) error {
	a.gpus[b.GPU].addBlock(b)
	if a.overview != nil {
		a.overview.AddBlock(b)
	}
	if a.options.Blocks != nil {
		a.options.Blocks(b)
	}
	return nil
}

// binWidth is the shortest interval of the recording, rounded up to a power of two of microseconds.
// Unless it holds many values, a bin costs more than decoding them, so the whole of a long recording of
// that kind gets bins of up to four intervals.
func (o Options) binWidth(h *capture.Header) time.Duration {
	const fewValues, manyIntervals = 1024, 50_000
	if h.Reduced() {
		return h.Resolution
	}
	if o.Live {
		return WindowNs
	}
	shortest := math.Inf(1)
	for _, s := range h.Streams {
		d, ns := h.Device(s.GPU), h.IntervalNs(&s)
		values := len(s.Columns) * d.XCCs
		if values < fewValues && o.samples/int64(d.XCCs) > manyIntervals && o.Whole() {
			ns *= min(fewValues/float64(values), 4)
		}
		shortest = min(shortest, ns)
	}
	width := time.Microsecond
	for float64(width) < shortest && width < WindowNs {
		width *= 2
	}
	return width
}

// Write takes records that pass Header.Check.
func (a *Analyser) Write(records ...capture.Record) error {
	for _, record := range records {
		if err := a.addToGPU(record); err != nil {
			return err
		}
		a.add(record)
	}
	return nil
}

// addToGPU takes the records that must keep their place among a GPU's samples, and ignores the others.
func (a *Analyser) addToGPU(record capture.Record) error {
	var g *gpuAnalyser
	switch r := record.(type) {
	case *capture.Span:
		g = a.gpuOf(r.Stream)
	case *capture.Bins:
		g = a.gpus[r.GPU]
		a.addBins(g, r)
	case *capture.Reading:
		g = a.gpus[r.GPU]
		g.sensors.add(r)
	case *capture.Users:
		a.gpus[r.GPU].users.add(r, a.options.Bounds(a.header))
		return nil
	default:
		return nil
	}
	if err := g.binner.Record(record); err != nil || a.overview == nil {
		return err
	}
	return a.overview.Record(record)
}

func (a *Analyser) gpuOf(stream int) *gpuAnalyser { return a.gpus[a.header.Streams[stream].GPU] }

// Add takes a batch and its piece, from a bins.Decoder with the same Window.
func (a *Analyser) Add(b *capture.Batch, piece *bins.Piece) error {
	g := a.gpuOf(b.Stream)
	g.times.addBatch(b)
	if err := g.binner.Add(piece); err != nil {
		return err
	}
	if a.overview != nil {
		if err := a.overview.Add(piece); err != nil {
			return err
		}
	}
	from, to := a.options.Bounds(a.header).Rows(b)
	if from == to {
		return nil
	}
	b = b.Slice(&g.slice, from, to)
	a.streams[b.Stream].addBatch(b)
	a.chosen.add(a.header, a.streams[b.Stream], b)
	return nil
}

func (a *Analyser) addBins(g *gpuAnalyser, r *capture.Bins) {
	if sampled := &g.sampled; r.Samples > 0 {
		sampled.FromNs, sampled.ToNs = min(sampled.FromNs, r.FirstNs), max(sampled.ToNs, r.LastNs)
		g.times.cover(r.FirstNs, r.LastNs)
	}
	for i := range r.Streams {
		a.streams[r.Streams[i].Stream].addBins(a.header, r.XCC, &r.Streams[i], a.options.Bounds(a.header))
	}
}

// KindTimes returns the nanoseconds of each Kind that a GPU has had so far.
func (a *Analyser) KindTimes(gpu int) [Kinds]int64 { return a.gpus[gpu].tracker.timeNs }

// Close takes in the samples that were still waiting for those of other XCCs.
func (a *Analyser) Close() error {
	for _, d := range a.header.Devices {
		g := a.gpus[d.Index]
		if err := g.binner.Close(); err != nil {
			return err
		}
		a.times.cover(g.times.first, g.times.last)
		a.times.backwards += g.times.backwards
		a.late += g.binner.Late()
		g.binner = nil
	}
	if a.overview != nil {
		if err := a.overview.Close(); err != nil {
			return err
		}
	}
	for _, g := range a.gpus {
		g.judgeWindows(true)
	}
	return nil
}

// Result returns the analysis of a closed Analyser. name is what the recording is called, and accounts is what its
// kernels and ranges were credited with.
func (a *Analyser) Result(name string, accounts *ledger.Ledger) *Capture {
	h, s := a.header, a.summary
	c := &Capture{
		Name: name, Host: h.Host, Rank: h.Rank, Application: append([]string{}, h.Application...),
		Simulated: h.Simulated, Complete: s.Complete(), Samples: s.Samples, LostSamples: s.LostSamples,
		StartNs: h.StartNs, WallOffsetNs: h.WallOffsetNs, From: a.options.From, To: a.options.To,
		Header: h, Overview: a.overview,
	}
	a.withdrawUncounted(accounts)
	c.Events = accounts.Result()
	kernelTimes := timesByGPU(accounts)
	if s.End != nil {
		c.ExitStatus = s.End.Status
		c.LengthNs = s.End.Ns - h.StartNs
	}
	analysedNs := a.analysedNs()
	for _, d := range h.Devices {
		g := a.gpus[d.Index].result(analysedNs)
		g.Capture, g.CaptureName, g.KernelTimes = c, name, kernelTimes[d.Index]
		if !a.options.Uncompared {
			g.Estimates = g.source.estimates()
		}
		g.KernelImbalance = a.chosen.imbalance(g.source.streams)
		g.Lossy = lossy(s, d.Index)
		if a.times.useless(h.StartNs, g) || a.late > s.Samples/2 {
			g.Untimed = true
		}
		if g.Untimed || g.source.dead {
			g.dropPhases()
		}
		g.source.sensors.describe(g)
		accounts.SetThrottling(d.Index, g.Throttling)
		c.GPUs = append(c.GPUs, g)
	}
	c.Findings = append(a.findings(c), traceFindings(accounts.Findings)...)
	for _, g := range a.gpus {
		g.shrink()
	}
	return c
}
