package record

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

// destination is the sink of some captures and tables that take the same records, on one goroutine.
type destination struct {
	// named is the files that the user has asked for, and recovery is the recovery capture. Either may be empty.
	named, recovery *write.Files
	// quota keeps the files within their limits. It is nil for a snapshot, which is written whole.
	quota *quota
	// stop asks for the recording to end. why is nil if a file has failed.
	stop func(why *capture.Note)
	// outlasted says that the recording goes on when these files have no more room. They are then closed,
	// and ended is set.
	outlasted, ended bool

	// summary is of the records that the files have been given.
	summary *capture.Summary
	// failure is the error of the first file that has failed. Any goroutine may read it.
	failure atomic.Pointer[error]
}

// empty reports whether there are no files.
func (d *destination) empty() bool { return len(d.named.All)+len(d.recovery.All) == 0 }

// paths lists the files, those that the user has named first.
func (d *destination) paths() (paths []string) {
	for _, f := range slices.Concat(d.named.All, d.recovery.All) {
		paths = append(paths, f.Path())
	}
	return paths
}

// full reports whether the quota lets no more samples through.
func (d *destination) full() bool { return d.quota != nil && d.quota.why != nil }

// Write stores the records that the quota has room for.
func (d *destination) Write(records ...capture.Record) {
	if d.withinQuota(records, d.store); d.isLeftBehind() {
		d.endEarly()
	}
}

// isLeftBehind reports whether the files are due to be closed while the recording goes on.
func (d *destination) isLeftBehind() bool {
	return d.outlasted && !d.ended && d.full()
}

func (d *destination) endEarly() {
	d.end([]capture.Record{d.quota.why, &capture.End{Ns: d.summary.LastNs, Complete: true}})
}

// withinQuota passes on to store the records that the quota has room for, and stops the recording once it is full.
func (d *destination) withinQuota(records []capture.Record, store func(...capture.Record)) {
	if d.quota == nil {
		store(records...)
		return
	}
	wasFull := d.full()
	d.quota.pass(records, store)
	if d.full() && !wasFull {
		d.stop(d.quota.why)
	}
}

func (d *destination) store(records ...capture.Record) {
	if d.ended {
		return
	}
	d.summary.Add(records...)
	d.each(func(files *write.Files) error { return files.Write(records...) })
}

// Flush sends on the rows that the readers of streams are waiting for.
func (d *destination) Flush() { d.each((*write.Files).Flush) }

// each does something to the recovery capture, and then to the other files. When any fails, the recording stops,
// and the others still get its last records.
func (d *destination) each(do func(*write.Files) error) {
	_, _ = do(d.recovery), do(d.named) // each file keeps its error
	if err := cmp.Or(d.named.Err(), d.recovery.Err()); err != nil && d.failure.CompareAndSwap(nil, &err) {
		d.stop(nil)
	}
}

// end closes the captures and the tables of counters. The tables of kernels and ranges are left to outputs.finish.
func (d *destination) end(last []capture.Record) {
	d.store(last...)
	d.ended = true
	d.each(func(files *write.Files) (err error) {
		for _, f := range files.All {
			err = errors.Join(err, f.Close())
		}
		return err
	})
}

// summedNote explains to the user, and to whoever reads the files, why some samples are even shares of a sum.
func summedNote(paths []string) capture.Note {
	return capture.Note{GPU: -1, Code: capture.NoteSummed, Warning: true, Text: "an output fell behind, so the " +
		"samples of " + text.List(paths) + " were summed until it caught up: totals are exact, but samples " +
		"with flag 64 share their sums evenly; for every sample, use a longer --interval, fewer counters, " +
		"or a faster disk and .spm output"}
}
