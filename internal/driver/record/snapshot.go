package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
)

// snapshots is the state of the flight recorder's snapshots, which are taken one at a time.
type snapshots struct {
	// The mutex is held while one is taken, and guards count and closed.
	sync.Mutex
	count  int
	closed bool
	// current is the files of the latest, so that a stall in them can be seen.
	current atomic.Pointer[outputs]

	// A snapshot is taken aside, on a goroutine of its own, when a signal or a trigger asks for it. turn is held
	// meanwhile, and waiting is set while another has been asked for and has yet to begin.
	turn    sync.Mutex
	waiting atomic.Bool
	aside   sync.WaitGroup
}

// snapshot writes the ring to numbered files beside the outputs. Any goroutine may call it.
func (r *recorder) snapshot() ([]string, error) {
	if r.Ring == 0 {
		return nil, errors.New("only a flight recording has snapshots: " +
			"record with --ring 10s, or read the .spm capture as it grows")
	}
	r.snapshots.Lock()
	defer r.snapshots.Unlock()
	if r.snapshots.closed {
		return nil, errors.New("the recording has ended, and its last seconds are in its output")
	}
	return r.numberedSnapshot(context.Background(), r.underWay())
}

// numberedSnapshot writes the ring, and some extra records, to the first free names such as stall-1.spm.
func (r *recorder) numberedSnapshot(ctx context.Context, extra []capture.Record) ([]string, error) {
	if d, room := tightest(r.disks); d != nil && room < r.ring.Size() {
		return nil, fmt.Errorf("the ring is not written, %s; free some space", d.whyLow())
	}
	for {
		r.snapshots.count++
		var paths []string
		for _, path := range r.Outputs {
			extension := filepath.Ext(path)
			stem := strings.TrimSuffix(path, extension)
			paths = append(paths, fmt.Sprintf("%s-%d%s", stem, r.snapshots.count, extension))
		}
		// An earlier run's snapshots are not what --force was asked about.
		files, err := r.createSnapshot(paths, false)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err == nil {
			err = r.writeSnapshot(ctx, files, extra)
		}
		return paths, err
	}
}

// createSnapshot makes the files of a snapshot, which has every sample and a header of its own.
func (r *recorder) createSnapshot(paths []string, force bool) (*outputs, error) {
	options := r.Export
	options.Force, options.Late, options.Resolution, options.MaxSize = force, true, 0, 0
	return createOutputs(paths, recoveryPlan{}, new(*r.header), options)
}

// writeSnapshot writes the ring, and some extra records, to files from createSnapshot. The context can cut short
// only what is made from the samples, once they are safe.
func (r *recorder) writeSnapshot(ctx context.Context, to *outputs, extra []capture.Record) error {
	r.snapshots.current.Store(to)
	var held *capture.Summary
	err := r.ring.Snapshot(to.header, extra, func(src capture.Source) (err error) {
		held, err = to.fill(context.WithoutCancel(ctx), src)
		return err
	})
	if held == nil {
		to.abort()
		return err
	}
	for _, note := range held.Notes {
		if note.Code == capture.NoteRingShort {
			r.console.notes(note)
		}
	}
	_, finishErr := to.finish(ctx, r.console, held.Samples > 0, to.disk, to.pipes)
	return cmp.Or(finishErr, err)
}

// snapshotAside takes a snapshot for someone who cannot be answered: a signal or a trigger.
func (r *recorder) snapshotAside(why ...capture.Note) {
	r.snapshots.aside.Go(func() {
		defer crash.Guard()
		for _, note := range why {
			r.records.note(note)
		}
		if r.snapshots.waiting.Swap(true) {
			return // the one that waits will hold this moment
		}
		r.snapshots.turn.Lock()
		defer r.snapshots.turn.Unlock()
		r.snapshots.waiting.Store(false)
		if _, err := r.snapshot(); err != nil {
			r.console.Notef("no snapshot: %v", err)
		}
	})
}

// closeRing writes its last seconds, and frees it. They go to the outputs or, if those are a reduced capture of the
// whole recording, to one more numbered snapshot.
func (r *recorder) closeRing(ctx context.Context) (err error) {
	if r.onlyRing() {
		err = r.writeSnapshot(ctx, r.lastSnapshot, nil)
	} else if _, err := r.numberedSnapshot(ctx, nil); err != nil {
		r.console.Notef("no snapshot: %v", err)
	}
	return errors.Join(err, r.ring.Close())
}

// closeSnapshots waits for those in progress, and refuses more.
func (r *recorder) closeSnapshots() {
	if len(r.Triggers) > 0 { // the last samples may yet fire one
		r.toAnalysis.queue.Sync()
	}
	r.snapshots.aside.Wait()
	r.snapshots.Lock()
	defer r.snapshots.Unlock()
	r.snapshots.closed = true
}
