package perfetto

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Options says what a Stream shows of a capture.
type Options struct {
	Every   time.Duration // between the points of a track; 0 for the sampling interval
	Metrics []string      // all of the user's, as name=expression
	// Events has the window too. Without its Reopen, kernels get no metrics and no verdict.
	Events kernels.Options
}

// Sink is the capture.Sink that adds one capture to a Stream. Counters are written as they come, and
// events at the end.
type Sink struct {
	*Stream
	header  *capture.Header
	options Options
	shift   int64 // one boot's clock says nothing of another's, so wall time lines a capture up with the first
	summary *capture.Summary

	binner *bins.Binner
	decode capture.Visitor
	gpus   map[int]*gpu // by Device.Index
	host   uint64       // the process's track, once there is one

	kernels *kernels.Events
	others  others
	lanes   map[laneKey]*lane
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
		gpus: map[int]*gpu{}, lanes: map[laneKey]*lane{},
	}
	for i := range h.Devices {
		if err := k.addGPU(&h.Devices[i]); err != nil {
			return nil, err
		}
	}
	k.binner = bins.New(h, bins.Options{Every: o.Every, Detail: bins.GPU, Window: o.Events.Window}, k.addBlock)
	k.decode = capture.Batches(h, k.binner.Batch)
	k.kernels = kernels.NewEvents(h, k.eventOptions())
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
			err = k.kernels.Add(r)
		default:
			err = k.binner.Record(r)
		}
		if err != nil {
			return err
		}
	}
	return k.err
}

// Room returns how many more samples keep the file within limit bytes. It counts on no compression, and
// on a shader clock of at least half its peak.
func (k *Sink) Room(limit int64) int64 {
	const pointSize, eventSize = 32, 256
	events := k.summary.Kernels + k.summary.Markers
	free := limit - k.written - int64(len(k.chunk)) - events*eventSize
	perSample := 0.0
	for _, g := range k.gpus {
		points := float64(len(g.series)+1) * float64(2*interval(k.header)) / float64(k.options.Every)
		perSample = max(perSample, points*pointSize/float64(g.xccs))
	}
	return int64(min(float64(free)/perSample, 1<<62))
}

// Close writes the rest of the counters, and the events.
func (k *Sink) Close() error { return k.CloseContext(context.Background()) }

// CloseContext is Close with a context that can cut the events short.
func (k *Sink) CloseContext(ctx context.Context) error {
	defer k.kernels.Close()
	defer k.others.close()
	err := k.binner.Close()
	for _, d := range k.header.Devices {
		k.gpus[d.Index].end(k.Stream)
	}
	k.writeFlaws()
	if err == nil {
		err = k.writeEvents(ctx)
	}
	k.flush()
	if err != nil {
		return err
	}
	return k.err
}

// writeFlaws puts the capture's warnings where they will be seen.
func (k *Sink) writeFlaws() {
	var flaws []string
	if !k.summary.Complete() {
		flaws = append(flaws, "The recording is incomplete.")
	}
	if lost := k.summary.LostSamples; lost > 0 {
		flaws = append(flaws, fmt.Sprintf(`%d samples were lost: see the track "sampled".`, lost))
	}
	for _, note := range k.summary.Notes {
		if note.Warning || note.Code == capture.NoteReduced {
			flaws = append(flaws, note.Text)
		}
	}
	for _, flaw := range flaws {
		track := k.lane(laneKey{gpu: onHost, kind: warningLane}).rows[0].track
		k.label("warning", flaw)
		k.event(instant, track, k.header.StartNs+k.shift)
	}
}
