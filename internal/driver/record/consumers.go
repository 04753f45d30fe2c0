package record

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/record/flight"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write/prom"
)

// RefreshPeriod is how often viewers get a new snapshot, and streams their finished rows.
const RefreshPeriod = 100 * time.Millisecond

// createFiles makes the outputs, and the ring if there is to be one. It can block, as on a FIFO that nobody reads.
func (r *recorder) createFiles() (err error) {
	for _, folder := range r.Folders {
		if err := os.MkdirAll(folder, 0o777); err != nil { // which lets ranks race
			return fmt.Errorf("cannot create the folder for the output: %w; choose another with -o or -d", err)
		}
	}
	r.disks = r.findDisks(r.header)
	if r.Ring > 0 {
		size := cmp.Or(r.RingSize, flight.DefaultSize*int64(len(r.header.Devices)))
		if r.ring, err = flight.New(r.header, r.Ring, size, r.Clock); err != nil {
			return err
		}
	}
	growing := r.Outputs
	if r.onlyRing() {
		growing = nil
		if r.lastSnapshot, err = r.createSnapshot(r.Outputs, r.Export.Force); err != nil {
			return r.explainCollision(err)
		}
	}
	if r.Rotate > 0 {
		growing = nil
		if r.rotation, err = newRotation(r); err != nil {
			return err
		}
	}
	r.outputs, err = createOutputs(growing, r.recovery(), r.header, r.Export)
	return r.explainCollision(err)
}

// explainCollision gives the cure for an output that another rank may have taken, which is not --force.
func (r *recorder) explainCollision(err error) error {
	if errors.Is(err, fs.ErrExist) && len(r.SharedNames) == 0 && r.role() == host.Exporting && r.Ring == 0 {
		return fmt.Errorf("%w; an exporter that is to be restarted needs --rotate, which numbers its files", err)
	}
	if err == nil || len(r.SharedNames) == 0 {
		return err
	}
	name := r.SharedNames[0]
	extension := filepath.Ext(name)
	key := "%rank%"
	if r.Job.Unranked {
		key = "%pid%"
	}
	cure := "give each its own with " + key + ", as in -o " +
		strings.TrimSuffix(name, extension) + "." + key + extension
	for _, path := range r.SharedNames {
		if _, statErr := os.Stat(path); statErr == nil && errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and every rank that records has that name: %s", path, cure)
		}
	}
	if errors.Is(err, outfile.ErrBusy) {
		return fmt.Errorf("%w; every rank that records has that name, so %s", err, cure)
	}
	return err
}

// addConsumers lists all who take the records, in the order in which they are ended. The header must be final.
func (r *recorder) addConsumers() (err error) {
	r.tally = &tally{summary: capture.NewSummary(r.header)}
	all := []*consumer{{sink: r.tally, whenLagging: waitForIt}}
	if r.ring != nil {
		all = append(all, &consumer{sink: ringSink{r.ring}, whenLagging: waitForIt})
	}
	for _, d := range r.outputs.destinations() {
		r.limit(d)
	}
	if r.onlyRing() { // the ring goes on, though its recovery capture cannot
		r.outputs.reduced.stop = func(*capture.Note) {
			r.console.Warnf("%s ends here, because its disk is short of room or has failed; the ring goes on",
				r.outputs.capture.Path())
		}
	}
	r.toDisk, r.toPipes = r.consumerOf(r.outputs.disk), r.consumerOf(r.outputs.pipes)
	if r.toDisk != nil && r.continues() {
		r.toDisk.sink = &continuation{r: r, first: r.outputs.disk}
	}
	if r.rotation != nil {
		r.toDisk = &consumer{sink: r.rotation, whenLagging: sumSamples, onOverflow: r.rotation.onOverflow}
	}
	if r.toAnalysis, err = r.analysisConsumer(); err != nil {
		return err
	}
	for _, c := range append(all, r.toDisk, r.toAnalysis, r.toPipes) {
		if c != nil && err == nil {
			err = r.records.add(c, r.header, r.SPM.BufferSize)
		}
	}
	return err
}

// limit keeps a destination within --max-size and the room on the disks. When its files can take no more, the
// recording ends, but an exporter goes on without them.
func (r *recorder) limit(d *destination) {
	d.quota, d.stop = newQuota(r.MaxSize, r.disks, r.header, d), r.stopFor
	if r.Prometheus == "" {
		return
	}
	d.outlasted = !d.empty()
	d.stop = func(why *capture.Note) {
		switch {
		case d.empty():
		case why == nil:
			r.goOnWithoutFiles(capture.NoteOutputFailed, analysis.OneLine((*d.failure.Load()).Error()))
		default:
			r.goOnWithoutFiles(why.Code, "they were closed "+strings.TrimPrefix(why.Text, endsHere)+
				"; --rotate and --keep would keep the latest samples instead")
		}
	}
}

func (r *recorder) goOnWithoutFiles(code, why string) {
	r.filesEnded.CompareAndSwap(nil, &capture.Note{GPU: -1, Code: code, Warning: true, Text: why})
	r.console.Warnf("%s", filesEndedText(why))
}

func filesEndedText(why string) string { return "the exporter goes on, but its files do not: " + why }

// consumerOf returns nil for a destination without files.
func (r *recorder) consumerOf(d *destination) *consumer {
	if d.empty() {
		return nil
	}
	return &consumer{sink: d, whenLagging: sumSamples, onOverflow: func() capture.Record {
		note := summedNote(d.paths())
		r.console.notes(note)
		return &note
	}}
}

// analysisConsumer returns nil if nothing needs the samples decoded. An analysis that is only for the summary
// and for viewers who may come gives way to the recording itself.
func (r *recorder) analysisConsumer() (_ *consumer, err error) {
	watched := len(r.Triggers) > 0 || r.Prometheus != "" || len(r.Outputs) == 0
	var monitor *live.Monitor
	if watched || !r.NoSummary {
		monitor, err = live.New(r.header, live.Triggers{
			Conditions: r.Triggers, Window: r.TriggerWindow, Rest: r.Ring,
			Fire: func(why capture.Note) { r.snapshotAside(why) },
		})
		if err != nil {
			return nil, err
		}
		monitor.Status, monitor.Endless = r.status, !r.summarizes()
		monitor.Tick(r.Clock())
	}
	c := r.consumerOf(r.outputs.reduced)
	switch {
	case c != nil:
	case watched:
		c = &consumer{whenLagging: sumSamples}
	case monitor != nil:
		c = &consumer{whenLagging: skipSamples, ration: newRation(r.Export.Workers, r.records.skipSamplesUntil)}
	default:
		return nil, nil
	}
	r.analysis, err = r.newLiveAnalysis(r.header, monitor, r.outputs.reduced)
	c.sink = r.analysis
	return c, err
}

// ringSink gives records to the ring. Memory does not fail, and a snapshot checks the records again.
type ringSink struct{ ring *flight.Ring }

func (s ringSink) Write(records ...capture.Record) { _ = s.ring.Write(records...) }
func (s ringSink) Flush()                          {}
func (s ringSink) end(last []capture.Record) {
	for _, record := range last {
		s.Write(record)
	}
}

// stopFor ends the recording for an output's sake. why is nil if the output has failed, and otherwise tells of the
// limit that it has reached. Any goroutine may call it.
func (r *recorder) stopFor(why *capture.Note) {
	if why != nil && r.limitReached.CompareAndSwap(nil, why) {
		r.console.notes(*why)
	}
	r.askStop()
}

// servePrometheus starts the exporter, if one was asked for.
func (r *recorder) servePrometheus() (err error) {
	if r.Prometheus == "" {
		return nil
	}
	r.exporter, err = prom.Serve(r.Prometheus, prom.Source{Host: r.header.Host, Job: host.JobID(), Snapshot: r.present})
	if err == nil {
		r.console.Notef("serving Prometheus at %s", r.exporter.URL)
	}
	return err
}

// present returns the latest snapshot, or nil if no metrics are being worked out. It never waits.
func (r *recorder) present() *live.Snapshot {
	if r.analysis == nil || r.analysis.monitor == nil {
		return nil
	}
	return r.analysis.monitor.Snapshot(r.Clock())
}

// every calls f now and then, on a goroutine of its own, until the GPUs have been released.
func (r *recorder) every(period time.Duration, f func()) {
	go func() {
		defer crash.Guard()
		tick := time.NewTicker(period)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				f()
			case <-r.unitsDone:
				return
			}
		}
	}()
}
