package record

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

// Every sample of one GPU fills a disk in minutes, and an application may run for days. When the files have taken
// their room they are closed, and the rest of the run goes to a reduced capture beside them, such as run.rest.spm.

const (
	restResolution = 100 * time.Millisecond
	// An eighth of a disk's room is kept for the rest of the run, or mostForRest if that is less.
	restPart    = 8
	mostForRest = 4e9
)

// continues reports whether the recording can go on once its files are full. A limit that the user has set ends it,
// and so does one that a pipe or a reduced output shares with the files.
func (c *Config) continues() bool {
	return c.MaxSize == 0 && c.Ring == 0 && c.Rotate == 0 && c.Export.Resolution == 0 &&
		c.recovery().resolution == 0 && !slices.ContainsFunc(c.Outputs, write.IsStream)
}

// growing returns the outputs that take the latest samples. Any goroutine may call it.
func (r *recorder) growing() *outputs {
	if rest := r.rest.Load(); rest != nil {
		return rest
	}
	if r.rotation != nil {
		if piece := r.rotation.writing.Load(); piece != nil {
			return piece
		}
	}
	return r.outputs
}

// continuation is the sink that gives records to the files on disk until they are full, and then to the rest's capture.
type continuation struct {
	r     *recorder
	first *destination
	// begun holds the beginning of each stream's open span.
	begun []capture.Span
	users capture.CurrentUsers
	// rest is nil until the first files have been closed.
	rest *liveAnalysis
}

func (c *continuation) Write(records ...capture.Record) {
	if c.rest != nil {
		c.rest.Write(records...)
		return
	}
	for _, record := range records {
		c.users = c.users.With(record)
		if span, ok := record.(*capture.Span); ok {
			c.begun = slices.DeleteFunc(c.begun, func(s capture.Span) bool { return s.Stream == span.Stream })
			if span.Begin {
				c.begun = append(c.begun, *span)
			}
		}
	}
	wasFull := c.first.full()
	refused := c.first.quota.pass(records, c.first.store)
	if wasFull || !c.first.full() {
		return
	}
	if !c.openRest() {
		if c.first.stop(c.first.quota.why); c.first.isLeftBehind() {
			c.first.endEarly()
		}
		return
	}
	c.handOver()
	c.rest.Write(refused...)
}

// openRest reports false if the disk has no room even for a reduced capture, or refuses the file.
func (c *continuation) openRest() bool {
	r := c.r
	for _, d := range r.disks {
		d.forRest.Store(0)
	}
	if _, room := tightest(r.disks); room < MinMaxSize || c.first.summary.Samples == 0 {
		return false
	}
	path := r.outputs.disk.paths()[0]
	path = strings.TrimSuffix(path, filepath.Ext(path)) + ".rest.spm"
	rest, err := createOutputs(nil, recoveryPlan{path: path, resolution: restResolution}, r.header, r.Export)
	if err == nil {
		r.limit(rest.reduced)
		if c.rest, err = r.newLiveAnalysis(r.header, nil, rest.reduced); err != nil {
			c.rest = nil
			rest.abort()
		}
	}
	if err != nil {
		r.console.Warnf("the rest of the run cannot be recorded: %v", err)
		return false
	}
	r.rest.Store(rest)
	return true
}

// handOver closes the first files, and begins the rest's capture with what it must know of the time before.
func (c *continuation) handOver() {
	r, endNs := c.r, c.first.summary.LastNs
	for _, note := range c.first.summary.Notes {
		c.rest.Write(&note)
	}
	note := capture.Note{GPU: -1, Code: capture.NoteDiskLow, Warning: true, Text: fmt.Sprintf(
		"for want of disk space, single samples were kept only until %s into the run; "+
			"%s has the rest, as sums over %s",
		text.Duration(endNs-r.header.StartNs), r.growing().capture.Path(), text.Duration(int64(restResolution)))}
	r.console.notes(note)
	c.rest.Write(append(c.users.Records(), &note)...)
	last := []capture.Record{&note}
	for _, span := range c.begun {
		last = append(last, &capture.Span{Stream: span.Stream, Ns: max(endNs, span.Ns)})
		c.rest.Write(&span)
	}
	c.first.end(append(last, &capture.End{Ns: endNs, Complete: true}))
}

func (c *continuation) Flush() { c.current().Flush() }

func (c *continuation) end(last []capture.Record) { c.current().end(last) }

func (c *continuation) current() sink {
	if c.rest != nil {
		return c.rest
	}
	return c.first
}

// finishRest tells the user of the rest's capture, if there is one.
func (r *recorder) finishRest() error {
	rest := r.rest.Load()
	if rest == nil {
		return nil
	}
	defer announce(r.console, rest.reduced.recovery)
	return rest.reduced.recovery.Close()
}
