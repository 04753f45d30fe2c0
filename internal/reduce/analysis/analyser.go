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
}

// Analyser takes every record of a recording through Write, and its samples, once they are decoded, through Add.
// Its Result is ready after Close.
type Analyser struct {
	header  *capture.Header
	options Options
	summary *capture.Summary
	binner  *bins.Binner
	// gpus has an analyser for each Device.Index.
	gpus map[int]*gpuAnalyser
	// streams has the totals of each of the header's streams.
	streams []*streamTotals
	times   timeCheck
	// dispatches shows when kernels ran.
	dispatches dispatchLogs
	slice      capture.Batch
	// chosen takes no samples, unless Read has found kernels that match a filter.
	chosen *chosenTime
	// overview is nil unless Options.Overview is set.
	overview *zoom.Overview
}

// New returns an Analyser for a valid header. It fails if a metric of the header is malformed.
func New(h *capture.Header, o Options) (*Analyser, error) {
	o.Window = o.Snap(h)
	a := &Analyser{
		header: h, options: o, summary: capture.NewSummary(h), times: newTimeCheck(), dispatches: dispatchLogs{},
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
	}
	a.binner = bins.New(h, binning, func(b *bins.Block) error {
		a.gpus[b.GPU].addBlock(b)
		if a.overview != nil {
			a.overview.AddBlock(b)
		}
		if o.Blocks != nil {
			o.Blocks(b)
		}
		return nil
	})
	if !o.Overview {
		return a, nil
	}
	var err error
	a.overview, err = zoom.New(h, zoom.Options{Window: o.Window, Bin: binning.Every, Captures: o.Captures})
	return a, err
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
		var err error
		switch r := record.(type) {
		case *capture.Samples: // which are only counted here
		case *capture.Trace:
			a.dispatches.add(a.options.Window.Events(a.header, r).Kernels)
		case *capture.Bins:
			err = a.addBins(r)
		case *capture.Reading:
			a.gpus[r.GPU].sensors.add(r)
			err = a.binRecord(r)
		case *capture.Users:
			a.gpus[r.GPU].users.add(r, a.options.Bounds(a.header))
		case *capture.Results:
			a.dispatches.addStored(r.Witnesses, a.options.Bounds(a.header))
		default:
			a.times.addRecord(record)
			err = a.binRecord(record)
		}
		if err != nil {
			return err
		}
		a.summary.Add(record)
	}
	return nil
}

// binRecord passes on a record that is not of samples or events.
func (a *Analyser) binRecord(record capture.Record) error {
	if err := a.binner.Record(record); err != nil || a.overview == nil {
		return err
	}
	return a.overview.Record(record)
}

// Add takes a batch and its piece, from a bins.Decoder with the same Window.
func (a *Analyser) Add(b *capture.Batch, piece *bins.Piece) error {
	a.times.addBatch(b)
	if err := a.binner.Add(piece); err != nil {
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
	b = b.Slice(&a.slice, from, to)
	a.streams[b.Stream].addBatch(b)
	a.chosen.add(a.header, a.streams[b.Stream], b)
	return nil
}

func (a *Analyser) addBins(r *capture.Bins) error {
	if sampled := &a.gpus[r.GPU].sampled; r.Samples > 0 {
		sampled.FromNs, sampled.ToNs = min(sampled.FromNs, r.FirstNs), max(sampled.ToNs, r.LastNs)
		a.times.cover(r.FirstNs, r.LastNs)
	}
	for i := range r.Streams {
		a.streams[r.Streams[i].Stream].addBins(a.header, r.XCC, &r.Streams[i], a.options.Bounds(a.header))
	}
	return a.binRecord(r)
}

// KindTimes returns the nanoseconds of each Kind that a GPU has had so far.
func (a *Analyser) KindTimes(gpu int) [Kinds]int64 { return a.gpus[gpu].tracker.timeNs }

// Close takes in the samples that were still waiting for those of other XCCs.
func (a *Analyser) Close() error {
	if err := a.binner.Close(); err != nil {
		return err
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
		if a.times.useless(h.StartNs, g) || a.binner.Late() > s.Samples/2 {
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
