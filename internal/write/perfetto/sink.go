package perfetto

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/pass"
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

// sink adds one capture to a Stream: first its counters, and then its events.
type sink struct {
	*Stream
	header  *capture.Header
	options Options
	// shift lines the capture up with the first by wall time, since one boot's clock says nothing of another's.
	shift   int64
	summary *capture.Summary

	binner *bins.Binner
	// gpus has the tracks of each Device.Index.
	gpus map[int]*gpuTracks
	// host is the track of the host's process, or 0 until there is one.
	host uint64

	// judgements has what the report says of each kernel's name.
	judgements map[string]judgement
	others     otherEvents
	lanes      map[laneKey]*lane
}

// Add writes the capture that o.Events.Reopen gives. It passes over damage, which the analysis has reported.
func (s *Stream) Add(ctx context.Context, o Options) error {
	src, err := o.Events.Reopen()
	if err != nil {
		return err
	}
	defer src.Close()
	k, err := s.newSink(src.Header(), o)
	if err != nil {
		return err
	}
	defer k.others.close()
	if err = k.readEvents(ctx, src); err == nil {
		err = k.writeCounters(ctx)
	}
	if err == nil {
		k.writeCaveats()
		k.writeSteps()
		err = k.writeEvents(ctx)
	}
	k.flush()
	return cmp.Or(err, k.err)
}

func (s *Stream) newSink(h *capture.Header, o Options) (*sink, error) {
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
	k := &sink{
		Stream: s, header: h, options: o, shift: h.WallOffsetNs - s.wallOffset,
		gpus: map[int]*gpuTracks{}, lanes: map[laneKey]*lane{},
	}
	for i := range h.Devices {
		if err := k.addGPU(&h.Devices[i]); err != nil {
			return nil, err
		}
	}
	k.binner = bins.New(h, bins.Options{Every: o.Every, Detail: bins.GPU, Window: o.Events.Window}, k.addBlock)
	k.judgements = judgements(o.Report)
	k.others.spans.Tie = outerFirst
	return k, nil
}

// interval returns the least time between samples.
func interval(h *capture.Header) time.Duration {
	return max(time.Duration(min(h.ShortestNs(), 1e9)), bins.MinEvery)
}

func (k *sink) group(name string) uint64 {
	if k.header.Simulated {
		name = "SIMULATED " + name
	}
	return k.process(strings.TrimSpace(name))
}

// readEvents keeps those that are not kernels. It reads no samples.
func (k *sink) readEvents(ctx context.Context, src capture.Source) (err error) {
	k.summary, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if t, ok := record.(*capture.Trace); ok {
			k.addOthers(t, !k.options.Events.Imported.Markers)
		}
		return nil
	}), src, nil)
	return capture.UnlessDamage(err)
}

func (k *sink) writeCounters(ctx context.Context) error {
	request := &k.options.Events
	recording := pass.Recording{Header: k.header, Open: request.Reopen, Bounds: request.Window.Bounds(k.header)}
	err := pass.Run(ctx, recording, pass.Work[bins.Piece]{
		Prepare: func(b *capture.Batch, p *bins.Piece) { k.binner.Prepare(p, b) },
		Commit:  func(_ *capture.Batch, p *bins.Piece) error { return k.binner.Add(p) },
		Record: func(record capture.Record) error {
			if r, ok := record.(*capture.Reading); ok {
				k.addReading(r)
				return k.err
			}
			return k.binner.Record(record)
		},
		Together: true,
	})
	err = cmp.Or(capture.UnlessDamage(err), k.binner.Close())
	for _, d := range k.header.Devices {
		k.gpus[d.Index].end(k.Stream)
	}
	return err
}

// writeCaveats writes those of the report, with the first capture.
func (k *sink) writeCaveats() {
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
