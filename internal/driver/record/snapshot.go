package record

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

// snapshots is the state of the flight recorder's snapshots, which are taken one at a time.
type snapshots struct {
	sync.Mutex
	count  int
	closed bool

	waiting atomic.Bool // one that was asked for aside has yet to begin
	turn    sync.Mutex  // held while one is taken aside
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
	return r.writeSnapshot(r.underWay())
}

func (r *recorder) writeSnapshot(underWay []capture.Record) ([]string, error) {
	if d, room := tightest(r.writer.disks); d != nil && room < r.writer.ring.size() {
		return nil, fmt.Errorf("the ring is not written, %s; free some space", d.whyLow())
	}
	header, options := *r.header, r.Export
	options.Force = false // an earlier run's snapshots are not what --force was asked about
	options.Resolution, options.MaxSize = 0, 0
	for {
		r.snapshots.count++
		var paths []string
		for _, path := range r.Outputs {
			extension := filepath.Ext(path)
			stem := strings.TrimSuffix(path, extension)
			paths = append(paths, fmt.Sprintf("%s-%d%s", stem, r.snapshots.count, extension))
		}
		files, err := write.CreateAll(paths, &header, options)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err == nil {
			err = r.writer.snapshot(files, &header, underWay...)
			announce(r.console, files)
		}
		return paths, err
	}
}

// snapshotAside takes a snapshot for someone who cannot be answered: a signal or a trigger.
func (r *recorder) snapshotAside(why ...capture.Note) {
	r.snapshots.aside.Go(func() {
		defer crash.Guard()
		for _, note := range why {
			r.writer.note(note)
		}
		if r.snapshots.waiting.Swap(true) {
			return // that one will hold this moment, which one in progress may not
		}
		r.snapshots.turn.Lock()
		defer r.snapshots.turn.Unlock()
		r.snapshots.waiting.Store(false)
		if _, err := r.snapshot(); err != nil {
			r.console.Notef("no snapshot: %v", err)
		}
	})
}

// closeRing frees it. If the outputs are a reduced capture, its last seconds make one more snapshot.
func (r *recorder) closeRing() error {
	if !r.onlyRing() {
		if _, err := r.writeSnapshot(nil); err != nil {
			r.console.Notef("no snapshot: %v", err)
		}
	}
	return r.writer.ring.Close()
}

// closeSnapshots waits for those in progress, and refuses more.
func (r *recorder) closeSnapshots() {
	r.snapshots.aside.Wait()
	r.snapshots.Lock()
	defer r.snapshots.Unlock()
	r.snapshots.closed = true
}
