package perfetto

import (
	"context"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/write/report"
)

// Options says what a Stream shows of a capture.
type Options struct {
	// Every is the time between the points of a track. Zero asks for the sampling interval.
	Every time.Duration
	// Metrics is all of the user's, as name=expression.
	Metrics []string
	// Events has the window, and any imported events.
	Events credit.Request
	// Report is the finished report on all the captures of the stream, and Capture is this one's part of it.
	// The kernels are those of its Listing.
	Report  *report.Report
	Capture *analysis.Capture
}

// Sink is the capture.Sink that adds one capture to a Stream. Counters are written as they come, and
// events at the end.
type Sink struct {
	*Stream
	header  *capture.Header
	options Options
	// shift lines the capture up with the first by wall time, since one boot's clock says nothing of another's.
	shift   int64
	summary *capture.Summary

	binner *bins.Binner
	decode capture.Visitor
	// gpus has the tracks of each Device.Index.
	gpus map[int]*gpuTracks
	// host is the track of the host's process, or 0 until there is one.
	host uint64

	// judgements has what the report says of each kernel's name.
	judgements map[string]judgement
	others     otherEvents
	lanes      map[laneKey]*lane
}

// Add begins a capture with a valid header. The one before must have been closed.
func (s *Stream) Add(h *capture.Header, o Options) (*Sink, error) {
	if !s.begun {
		s.wallOffset, s.begun = h.WallOffsetNs, true
	}
	h = new(*h)
	h.Metrics = o.Metrics
	if o.Every == 0 {
		o.Every = interval(h)
	}
	if h.Reduced() {
		o.Every = max(o.Every.Truncate(h.Resolution), h.Resolution)
		o.Events.Window = o.Events.Window.Snap(h)
	}
	k := &Sink{
		Stream: s, header: h, options: o, shift: h.WallOffsetNs - s.wallOffset, summary: capture.NewSummary(h),
		gpus: map[int]*gpuTracks{}, lanes: map[laneKey]*lane{},
	}
	for i := range h.Devices {
		if err := k.addGPU(&h.Devices[i]); err != nil {
			return nil, err
		}
	}
	k.binner = bins.New(h, bins.Options{Every: o.Every, Detail: bins.GPU, Window: o.Events.Window}, k.addBlock)
	k.decode = capture.Batches(h, k.binner.Batch)
	k.judgements = judgements(o.Report)
	k.others.spans.Tie = outerFirst
	return k, nil
}

// interval returns the least time between samples.
func interval(h *capture.Header) time.Duration {
	return max(time.Duration(min(h.ShortestNs(), 1e9)), bins.MinEvery)
}

func (k *Sink) group(name string) uint64 {
	if k.header.Simulated {
		name = "SIMULATED " + name
	}
	return k.process(strings.TrimSpace(name))
}

// Write takes records in order.
func (k *Sink) Write(records ...capture.Record) error {
	for _, record := range records {
		k.summary.Add(record)
		var err error
		switch r := record.(type) {
		case *capture.Samples:
			err = k.decode(r)
		case *capture.Trace:
			k.addOthers(r, !k.options.Events.Imported.Markers)
		case *capture.Reading:
			k.addReading(r)
		default:
			err = k.binner.Record(r)
		}
		if err != nil {
			return err
		}
	}
	return k.err
}

// Close writes the rest of the counters, and the events.
func (k *Sink) Close() error { return k.CloseContext(context.Background()) }

// CloseContext is Close with a context that can cut the events short.
func (k *Sink) CloseContext(ctx context.Context) error {
	defer k.others.close()
	err := k.binner.Close()
	for _, d := range k.header.Devices {
		k.gpus[d.Index].end(k.Stream)
	}
	k.writeCaveats()
	k.writeSteps()
	if err == nil {
		err = k.writeEvents(ctx)
	}
	k.flush()
	if err != nil {
		return err
	}
	return k.err
}

// writeCaveats writes those of the report, with the first capture.
func (k *Sink) writeCaveats() {
	r := k.options.Report
	if k.options.Capture != r.Captures[0] {
		return
	}
	for n := range notices(r) {
		track := k.lane(laneKey{gpu: onHost, kind: caveatLane}).rows[0].track
		k.label(n.category(), n.title)
		k.argument("code", n.Code)
		k.argument("text", n.Text)
		k.event(instant, track, n.ns)
	}
}
