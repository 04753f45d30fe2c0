package record

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

// withoutLibrary says what a recording lacks when the application runs without the in-app library.
const withoutLibrary = "kernels and ROCTx markers will be missing"

// listen makes the in-app library and its channel ready. Without them, counters still record.
func (r *recorder) listen() {
	if r.app == nil {
		return
	}
	if r.NoTrace {
		r.Notes = append(r.Notes,
			capture.Note{GPU: -1, Code: capture.NoteNoTrace, Text: "with --no-trace, " + withoutLibrary})
		return
	}
	if r.NoKernels {
		r.Notes = append(r.Notes, capture.Note{GPU: -1, Code: capture.NoteNoKernels,
			Text: "with --no-kernels, kernels are not listed, and ranges have only their times on the host"})
	}
	library, err := inapp.Library()
	if err == nil {
		r.server, err = inapp.Listen(inapp.Handlers{
			Trace: r.trace, GPU: r.gpuIndex, Clock: r.tickToNs, Control: r.traceControl, Notice: r.traceNotice,
		})
	}
	if err != nil {
		r.Notes = append(r.Notes,
			capture.Note{GPU: -1, Code: capture.NoteNoTrace, Text: fmt.Sprintf("%s: %v", withoutLibrary, err)})
		return
	}
	r.library = library
	r.server.Configure(func(s *inapp.Settings) { s.NoKernels = r.NoKernels })
	r.watchForUntraced()
}

// channel returns the address of the in-app library's channel, or "" if there is none.
func (r *recorder) channel() string {
	if r.server == nil {
		return ""
	}
	return r.server.Address()
}

// environ is the application's environment, leading it to a channel if it has the library.
func (r *recorder) environ(channel string) []string {
	if r.library == "" {
		return inherit.Environ()
	}
	env := inapp.Environ(inherit.Environ(), r.library, channel)
	if r.NoKernels {
		return env
	}
	return inapp.WithHostRings(env)
}

// The channel's handlers wait for the fan-out, because another rank's application can call before
// this recorder has its units.

func (r *recorder) gpuIndex(id uint32) int {
	<-r.records.ready
	for _, u := range r.units {
		if u.gpu.ID == id && !u.gpu.Simulated {
			return u.gpu.Index
		}
	}
	return -1
}

func (r *recorder) tickToNs(gpu int, ticks uint64) (ns int64, final bool) {
	for _, u := range r.units {
		if u.gpu.Index == gpu {
			return u.describer.Clock.Ns(ticks)
		}
	}
	return 0, true
}

func (r *recorder) traceControl(pause bool) {
	<-r.records.ready
	r.pause(pause)
	if !pause {
		_ = r.settle() // the application waits for a second at most
	}
}

func (r *recorder) traceNotice(code, message string) {
	r.records.note(capture.Note{GPU: -1, Code: code, Text: message})
}

// trace keeps the events, except those that began after sampling stopped: a recording that is
// paused for an hour must not grow.
func (r *recorder) trace(t *capture.Trace) {
	<-r.records.ready
	var until int64
	for _, u := range r.units {
		until = max(until, u.sampledUntil.Load())
	}
	kept := *r.withoutUnwantedKernels(t)
	if !r.wanted() {
		kept.Kernels = slices.DeleteFunc(kept.Kernels, func(k capture.Kernel) bool { return k.BeginNs > until })
		kept.Markers = slices.DeleteFunc(t.Markers, func(m capture.Marker) bool { return m.BeginNs > until })
	}
	if len(kept.Kernels)+len(kept.Markers) > 0 || kept.Dropped > 0 {
		r.records.write(&kept)
	}
}

// withoutUnwantedKernels applies --no-kernels to the events of the simulator, and of a process that gave up
// waiting for the recorder's settings.
func (c *Config) withoutUnwantedKernels(t *capture.Trace) *capture.Trace {
	if !c.NoKernels {
		return t
	}
	return &capture.Trace{Markers: t.Markers, Dropped: t.Dropped}
}

// tellOpenRanges lets the live analysis credit kernels to the ranges that have yet to end.
func (r *recorder) tellOpenRanges() {
	if open := r.server.Open(); r.wanted() {
		r.toAnalysis.queue.Add([]capture.Record{&capture.Trace{Open: open}})
	}
}

// unlocked returns why some GPU's profiler lock is not held, or nil.
func (r *recorder) unlocked() error {
	for _, u := range r.units {
		if why := u.unlocked.Load(); why != nil {
			return *why
		}
	}
	return nil
}

// countingOff says what it means to have neither the profiler lock nor the in-app library.
func countingOff(because string, unlocked error) capture.Note {
	return capture.Note{GPU: -1, Code: capture.NoteCountingOff, Warning: true, Text: fmt.Sprintf(
		"counters may read zero or too low: "+
			"counting is off in the application's queues, because %s, and there is no profiler lock: %v",
		because, unlocked)}
}

// underWay brings the ring up to date with the application, and returns what a snapshot must add:
// the ranges that are open, and a note of the kernels that are running.
func (r *recorder) underWay() []capture.Record {
	if r.server == nil {
		return nil
	}
	ranges, kernels := r.server.Sync()
	records := []capture.Record{&capture.Trace{Markers: ranges}}
	if kernels.Count > 0 {
		records = append(records, new(unfinished(kernels, "the snapshot was taken")))
	}
	return records
}

// unfinished is the note about kernels that a capture lacks because they had not ended.
func unfinished(kernels inapp.Unfinished, when string) capture.Note {
	message := fmt.Sprintf("kernels that were running or queued when %s are not listed: %s",
		when, text.Count(kernels.Count))
	if kernels.Oldest != "" {
		message += fmt.Sprintf(", from %.200s on", kernels.Oldest)
	}
	return capture.Note{GPU: -1, Code: capture.NoteKernelsUnfinished, Text: message}
}

// closeTrace takes the last events, and tells what the library could not do.
func (r *recorder) closeTrace() {
	if r.server == nil {
		return
	}
	stats, err := r.closeServer()
	if err != nil {
		r.traceNotice(capture.NoteNoTrace, fmt.Sprintf("the last kernels and markers may be missing: %v", err))
	}
	if stats.Unfinished.Count > 0 {
		r.records.note(unfinished(stats.Unfinished, "their process or the recording ended"))
	}
	if stats.Queueless > 0 && !r.NoKernels {
		r.records.note(capture.Note{GPU: -1, Code: capture.NoteNoQueues, Warning: stats.Queues == 0, Text: fmt.Sprintf(
			"rocspm saw no GPU queue in %d of the %d processes that loaded the ROCm runtime; "+
				"if they ran kernels, those are missing, and a newer rocspm or --kernel-trace can name them",
			stats.Queueless, stats.Runtimes)})
	}
	if stats.Dropped > 0 {
		r.records.note(capture.Note{GPU: -1, Code: capture.NoteEventsDropped, Warning: true, Text: fmt.Sprintf(
			"%s kernels and markers are missing: "+
				"they came faster than they could be written, were nested too deep, or could not be timed",
			text.Count(stats.Dropped))})
	}
	const unloaded = "no ROCm runtime in the application loaded rocspm's library (it used no GPU, or lost LD_PRELOAD)"
	switch unlocked := r.unlocked(); {
	case r.header.Simulated || !r.running:
	case stats.Runtimes == 0 && unlocked != nil:
		r.records.note(countingOff(unloaded, unlocked))
	case stats.Runtimes == 0 && !r.NoKernels:
		r.traceNotice(capture.NoteNoTrace, "kernels are missing: "+unloaded)
	case stats.CountingQueues < stats.Queues && unlocked != nil:
		r.records.note(countingOff(fmt.Sprintf("rocspm's library could switch it on in only %d of %d",
			stats.CountingQueues, stats.Queues), unlocked))
	}
}
