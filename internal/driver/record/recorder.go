// Package record runs a whole recording: GPUs, application, outputs and signals.
package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/prom"
	"github.com/rocspm/rocspm/spm"
)

// Config is everything about a recording that was decided before it.
type Config struct {
	GPUs    []host.GPU
	Layouts map[int][]*aqlprofile.Layout // by GPU index; several take turns
	SPM     spm.Options
	Notes   []capture.Note // from planning; they have not been printed

	Job         host.Job
	CommandLine []string // rocspm's own
	Command     []string // the application; empty to record whatever runs
	Stdin       io.Reader
	Stdout      io.Writer
	Stderr      io.Writer
	NoSummary   bool
	NoTrace     bool // leave the in-app library out
	PassSignals bool // SIGUSR1 and SIGUSR2 are the application's

	Outputs       []string
	SharedNames   []string // those of them that other ranks may have too
	Folders       []string // to create for them
	Export        write.Options
	MaxSize       int64         // of any output; 0 for no limit
	Ring          time.Duration // keep only so much of the end; 0 keeps all
	RingSize      int64         // 0 for the default
	Triggers      []live.Condition
	TriggerWindow time.Duration
	Metrics       []string // the user's own
	Prometheus    string   // HOST:PORT to serve on; empty for none

	Schedule Schedule
	Paused   bool          // at the start
	Turn     time.Duration // how long each of several layouts samples

	started func() // if set, is called when the recording has begun
}

// onlyRing reports whether the outputs get only the last seconds. A reduced capture is kept beside a ring.
func (c *Config) onlyRing() bool { return c.Ring > 0 && c.Export.Resolution == 0 }

// recorder is the state of Run. Its fields are set before the writer opens, and only read after
// that, unless they have their own means of being shared.
type recorder struct {
	Config
	console *console
	signals *relay
	app     *app.App // nil without a command
	running bool     // the application has been started

	library  string        // the in-app library, if there is one
	server   *inapp.Server // its channel
	commands io.Closer     // the listener for rocspm ctl, if there is one
	claim    *host.Claim
	held     atomic.Pointer[host.Claim] // the same, for after a panic
	header   *capture.Header
	writer   *writer
	exporter *prom.Server // nil without one
	units    []*unit
	slice    int   // of a buffer, for each XCC; 0 if the user has chosen their size
	began    int64 // when the schedule did

	scheduled, paused atomic.Bool
	snapshots         snapshots
	serving           sync.RWMutex // read-held while a command is being served

	askStop   func()
	stopAsked chan struct{}
	unitsDone chan struct{} // closed when every GPU has been released
	finished  chan struct{} // closed when the files are, and failure is set
	failure   error
}

// spareThreads are for a producer and the summary.
const spareThreads = 2

// sliceFor shares a budget for buffers among all XCCs. Up to 24 of them get the 5 MiB that package spm would give.
func sliceFor(gpus []host.GPU) int {
	const budget, buffers = 384 << 20, 3
	xccs := 0
	for _, g := range gpus {
		xccs += g.Product.XCCs
	}
	return min(max(budget/buffers/max(xccs, 1), 1<<20), 5<<20) &^ 4095
}

// ErrReported is the error of a recording whose failure has been printed.
var ErrReported = errors.New("the recording failed")

// Run records, and returns the status to exit with unless there is an error. Without GPUs it only
// runs the command. A command that cannot be run gives an *app.LaunchError.
func Run(config Config) (int, error) {
	relay, err := newRelay(config.PassSignals)
	if err != nil {
		return 0, err
	}
	r := &recorder{
		Config: config, console: newConsole(config.Stderr), signals: relay,
		stopAsked: make(chan struct{}), unitsDone: make(chan struct{}), finished: make(chan struct{}),
	}
	defer r.signals.release()
	defer r.closeConsole()
	r.Export.Shape.Warn = func(warning string) { r.console.Tell(true, warning) }
	// Go lets a busy goroutine keep its thread for 10 ms, which is much of what a ring can hold.
	// With threads to spare beside the encoders, the kernel runs a producer as soon as it wakes.
	r.Export.Live, r.Export.MaxSize = true, r.MaxSize
	if r.SPM.BufferSize == 0 {
		r.slice = sliceFor(r.GPUs)
	}
	r.Export.Workers = ordered.Workers(r.Export.Workers)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareThreads))
	r.askStop = sync.OnceFunc(func() { close(r.stopAsked) })
	r.writer = newWriter(r.console)
	if len(r.Command) > 0 {
		if r.app, err = app.Find(r.Command, r.Stdin, r.Stdout, r.console.forApp()); err != nil {
			return 0, err
		}
		defer r.app.Close()
	}
	return r.survive()
}

func (r *recorder) run() (status int, err error) {
	if len(r.GPUs) == 0 {
		return r.standBy("")
	}
	r.listen()
	if r.claim, err = host.ClaimGPUs(r.GPUs, r.Job, r.channel()); err != nil {
		r.abandon()
		return 0, err
	}
	r.held.Store(r.claim)
	defer r.claim.Release()
	if len(r.claim.GPUs) == 0 {
		r.abandon()
		return r.standBy(r.claim.Channel)
	}
	switch err := r.prepare(); {
	case errors.Is(err, errInterrupted):
		return r.awaitApp(), nil // no GPU is programmed, and an open may still be blocked
	case err != nil:
		r.abandon()
		return 0, err
	}
	if err := r.record(); err != nil {
		r.console.Notef("%v", err) // now, because the application may run on for hours
		r.awaitApp()
		return 0, ErrReported
	}
	return r.awaitApp(), nil
}

// standBy runs the application of a rank that does not record.
func (r *recorder) standBy(channel string) (int, error) {
	if err := r.launch(channel); err != nil {
		return 0, err
	}
	return r.awaitApp(), nil
}

// launch starts the application, unless a signal has come first.
func (r *recorder) launch(channel string) (err error) {
	if r.app != nil {
		r.console.flush(moment, nil) // our words come before the application's
		r.running, err = r.signals.start(r.app, r.environ(channel))
	}
	return err
}

// prepare does all that can be refused, and then starts the application. The writer holds back
// the first samples until then, so that a refusal leaves no file and replaces none.
func (r *recorder) prepare() error {
	r.header = feed.Header()
	r.header.CommandLine, r.header.Application = r.CommandLine, r.Command
	r.header.Rank, r.header.Metrics = r.Job.Rank, r.Metrics
	for _, gpu := range r.claim.GPUs {
		device, err := gpu.Open()
		if err != nil {
			return err
		}
		r.units = append(r.units, newUnit(r, gpu, device))
	}
	if err := r.createOutputs(); err != nil {
		return err
	}
	if err := r.eachUnit((*unit).acquire); err != nil {
		return err
	}
	if unlocked := r.unlocked(); unlocked != nil && r.library == "" {
		r.Notes = append(r.Notes, countingOff("it does not run with rocspm's library", unlocked))
	}
	r.console.notes(r.Notes...)
	r.warnOfDisks()

	r.header.StartNs = sys.BootNs()
	if err := r.observe(); err != nil {
		return err
	}
	on, _, _ := r.Schedule.At(0)
	r.scheduled.Store(on)
	r.paused.Store(r.Paused)
	if err := r.eachUnit(func(u *unit) error { return u.obey(context.Background()) }); err != nil {
		return err
	}
	r.began = sys.BootNs()
	var err error
	if r.commands, err = host.ServeControl(r.serve); err != nil { // the application may use it at once
		r.console.Warnf("'rocspm ctl' cannot reach this recording: %v", err)
	}
	if err := r.launch(r.channel()); err != nil {
		return err
	}
	r.writer.open(r.header, r.Notes)
	return nil
}

var errInterrupted = errors.New("a signal came before the recording")

// createOutputs gives way to a signal. One that has come already must not cost the file that
// --force would replace, and opening a FIFO that nobody reads never ends.
func (r *recorder) createOutputs() error {
	if r.signals.pending() {
		return errInterrupted
	}
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		done <- r.writer.create(r.header, &r.Config)
	}()
	for {
		select {
		case err := <-done:
			return r.explainCollision(err)
		case <-time.After(2 * time.Second):
			if r.signals.pending() {
				return errInterrupted
			}
		}
	}
}

// abandon undoes whatever was done for a recording that will not take place.
func (r *recorder) abandon() {
	r.closeCommands()
	r.writer.abort()
	_ = r.eachUnit((*unit).close) // the caller has the first error
	if r.server != nil {
		_, _ = r.server.Close()
	}
}

func (r *recorder) record() error {
	ctx, stopUnits := context.WithCancel(context.Background())
	go func() {
		defer crash.Guard()
		defer close(r.unitsDone)
		_ = r.eachUnit(func(u *unit) error { return u.run(ctx) }) // each has told of its failure
	}()
	r.every(pulsePeriod, r.writer.pulse)
	if r.writer.quota != nil {
		r.every(diskPeriod, r.writer.quota.readDisks)
	}
	if r.Export.Resolution != 0 && r.server != nil {
		r.every(pulsePeriod, r.tellOpenRanges)
	}
	if r.started != nil {
		r.started()
	}
	r.watch()
	stopUnits()
	r.failure = r.finish()
	r.closeCommands()
	close(r.finished)
	if !errors.Is(r.failure, errStalled) {
		r.serving.Lock()
		defer r.serving.Unlock()
	}
	return r.failure
}

// eachUnit runs f on all units at once, so that a GPU that does not answer delays no other.
func (r *recorder) eachUnit(f func(*unit) error) error {
	errs := make([]error, len(r.units))
	var wg sync.WaitGroup
	for i, u := range r.units {
		wg.Go(func() {
			defer crash.Guard()
			if err := f(u); err != nil {
				errs[i] = fmt.Errorf("%v: %w", u.gpu, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// elapsed is the time on the schedule.
func (r *recorder) elapsed() time.Duration { return time.Duration(sys.BootNs() - r.began) }
