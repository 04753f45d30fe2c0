// Package recorder runs a whole recording: GPUs, application, outputs and signals.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/app"
	"github.com/rocspm/rocspm/internal/boottime"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/claim"
	"github.com/rocspm/rocspm/internal/cluster"
	"github.com/rocspm/rocspm/internal/describe"
	"github.com/rocspm/rocspm/internal/export"
	"github.com/rocspm/rocspm/internal/machine"
	"github.com/rocspm/rocspm/internal/schedule"
	"github.com/rocspm/rocspm/spm"
)

// Config is everything about a recording that was decided before it.
type Config struct {
	GPUs    []machine.GPU
	Layouts map[int][]*aqlprofile.Layout // by GPU index; several take turns
	SPM     spm.Options
	Notes   []capture.Note // from planning; they have not been printed

	Job         cluster.Job
	CommandLine []string // rocspm's own
	Command     []string // the application; empty to record whatever runs
	Stdin       io.Reader
	Stdout      io.Writer
	Stderr      io.Writer

	Outputs []string
	Export  export.Options

	Schedule schedule.Schedule
}

// recorder is the state of Run. Its fields belong to Run's goroutine unless they say otherwise.
type recorder struct {
	Config
	console *console
	signals *signals
	app     *app.App // nil without a command
	running bool     // the application has been started

	claim  *claim.Claim
	header *capture.Header
	writer *writer
	units  []*unit

	sampling  atomic.Bool // what the units are to be doing
	stopUnits context.CancelFunc
	unitsDone chan struct{}
}

// Run records, and returns the status to exit with unless there is an error.
// A command that cannot be run gives an *app.LaunchError.
func Run(config Config) (int, error) {
	r := &recorder{Config: config, console: newConsole(config.Stderr), signals: catchSignals()}
	defer r.signals.release()
	if len(r.Command) > 0 {
		var err error
		if r.app, err = app.Find(r.Command, r.Stdin, r.Stdout, r.console.forApp()); err != nil {
			return 0, err
		}
		defer r.app.Close()
	}
	var err error
	if r.claim, err = claim.Take(r.GPUs, r.Job, ""); err != nil {
		return 0, err
	}
	defer r.claim.Release()
	if err := r.record(); err != nil && !r.running {
		return 0, err
	} else if err != nil {
		r.console.printf("%v", err) // now, because the application may run on for hours
		r.awaitApp()
		return 0, ErrReported
	}
	return r.awaitApp(), nil
}

// ErrReported is the error of a recording whose failure has been printed.
var ErrReported = errors.New("the recording failed")

func (r *recorder) record() error {
	r.header = describe.Header()
	r.header.CommandLine, r.header.Application, r.header.Rank = r.CommandLine, r.Command, r.Job.Rank
	r.writer = newWriter(r.console)
	if err := r.prepare(); err != nil {
		// The units have no goroutines yet, and nothing has been written.
		r.writer.abort()
		r.eachUnit(func(u *unit) error { return u.close() })
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r.stopUnits, r.unitsDone = cancel, make(chan struct{})
	go func() {
		defer close(r.unitsDone)
		r.eachUnit(func(u *unit) error { return u.run(ctx) })
	}()
	r.watch()
	return r.finish()
}

// prepare does all that can be refused, and then starts the application. The writer holds back
// the first samples until then, so that a refusal leaves no file and replaces none.
func (r *recorder) prepare() error {
	for _, gpu := range r.claim.GPUs {
		device, err := gpu.Open()
		if err != nil {
			return err
		}
		r.units = append(r.units, newUnit(r, gpu, device))
	}
	if err := r.writer.create(r.header, r.Outputs, r.Export); err != nil {
		return err
	}
	if err := errors.Join(r.eachUnit((*unit).acquire)...); err != nil {
		return err
	}
	notes := append(r.Notes, r.lockNotes()...)
	r.console.notes(notes...)

	r.header.StartNs = boottime.Now()
	on, _, _ := r.Schedule.At(0)
	r.sampling.Store(on)
	if err := errors.Join(r.eachUnit(func(u *unit) error { return u.obey(context.Background()) })...); err != nil {
		return err
	}
	if r.app != nil && !r.signals.pending() {
		if err := r.app.Start(os.Environ()); err != nil {
			return err
		}
		r.running = true
	}
	r.writer.open(notes)
	return nil
}

// lockNotes says what it means that a GPU's profiler lock could not be had.
func (r *recorder) lockNotes() []capture.Note {
	for _, u := range r.units {
		if why := u.recording.Unlocked(); why != nil {
			return []capture.Note{{GPU: -1, Code: "counting_off", Warning: true, Text: fmt.Sprintf(
				"counting is not switched on in the application's queues, so counters may read zero or too low while it works: %v", why)}}
		}
	}
	return nil
}

// eachUnit runs f on all units at once, so that a GPU that does not answer delays no other.
func (r *recorder) eachUnit(f func(*unit) error) []error {
	errs := make([]error, len(r.units))
	var wg sync.WaitGroup
	for i, u := range r.units {
		wg.Go(func() {
			if err := f(u); err != nil {
				errs[i] = fmt.Errorf("%v: %w", u.gpu, err)
			}
		})
	}
	wg.Wait()
	return errs
}

// elapsed is the time on the schedule.
func (r *recorder) elapsed() time.Duration { return time.Duration(boottime.Now() - r.header.StartNs) }
