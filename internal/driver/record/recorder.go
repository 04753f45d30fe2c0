package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/internal/collect/sense"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/record/flight"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/prom"
)

// recorder is the state of Run. Its fields are set before records.open, and are only read after that,
// unless they have their own means of being shared.
type recorder struct {
	Config
	console *console
	signals *relay
	// app is nil without a command, and running is set once it has been started.
	app     *app.App
	running bool

	// library is the path of the in-app library, and server its channel. They are unset if it is not used.
	library string
	server  *inapp.Server
	// stopWatch ends the watch for untraced processes, if there is one.
	stopWatch func()
	// commands is the listener for rocspm ctl, and exporter that for Prometheus. Either may be nil.
	commands io.Closer
	exporter *prom.Server
	// claim keeps other recorders from the GPUs. It is also read after a panic.
	claim atomic.Pointer[host.Claim]

	header *capture.Header
	units  []*unit
	// sensors is nil until the GPUs are about to be opened.
	sensors *sense.Node
	// slice is each XCC's part of a buffer, or 0 if the user has chosen the size of buffers.
	slice int
	// began is the time from which the schedule counts.
	began int64
	// The units sample while the schedule says so and nobody has paused them.
	scheduled, paused atomic.Bool

	records *fanOut
	// These three are among the consumers of records, or are nil.
	toDisk, toPipes, toAnalysis *consumer
	tally                       *tally
	analysis                    *liveAnalysis
	ring                        *flight.Ring
	// outputs is the files that grow with the recording. Those that get only the ring's last seconds are lastSnapshot.
	outputs, lastSnapshot *outputs
	disks                 []*disk
	snapshots             snapshots
	// rest is the reduced capture that has taken over from outputs, if their disk had no more room.
	rest atomic.Pointer[outputs]
	// rotation takes the place of outputs under --rotate, and is otherwise nil.
	rotation *rotation
	// filesEnded says why an exporter's files have ended before it, or is nil.
	filesEnded atomic.Pointer[capture.Note]
	// limitReached tells of the limit on size that has ended the recording, if one has.
	limitReached atomic.Pointer[capture.Note]
	// unfinished is the oldest kernel of each of the application's processes that has one, or nil.
	unfinished atomic.Pointer[[]live.Dispatch]
	// samplesSafe is set once every capture and table of counters has been closed.
	samplesSafe atomic.Bool

	// serving is held for reading while a command of rocspm ctl is being served.
	serving sync.RWMutex
	// askStop closes stopAsked.
	askStop   func()
	stopAsked chan struct{}
	// unitsDone is closed when every GPU has been released, and has delivered its last samples.
	unitsDone chan struct{}
	// finished is closed when the outputs are whole, or have failed with failure.
	finished chan struct{}
	failure  error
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
	relay, err := newRelay(config.Signals, config.PassSignals && len(config.Command) > 0)
	if err != nil {
		return 0, err
	}
	r := &recorder{
		Config: config, console: newConsole(config.Stderr), signals: relay,
		stopAsked: make(chan struct{}), unitsDone: make(chan struct{}), finished: make(chan struct{}),
	}
	if r.Clock == nil {
		r.Clock = sys.BootNs
	}
	defer r.signals.release()
	defer r.closeConsole()
	r.Export.Shape.Warn = func(warning string) { r.console.Tell(true, warning) }
	r.Export.MaxSize, r.Export.Watched = r.MaxSize, r.isService()
	if r.SPM.BufferSize == 0 {
		r.slice = sliceFor(r.GPUs)
	}
	r.Export.Workers = ordered.Workers(r.Export.Workers)
	// Go lets a busy goroutine keep its thread for 10 ms, which is much of what a ring can hold.
	// With threads to spare beside the encoders, the kernel runs a producer as soon as it wakes.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareThreads))
	r.askStop = sync.OnceFunc(func() { close(r.stopAsked) })
	r.records = newFanOut(r.console, r.Clock)
	defer write.SpillBeside(r.Outputs)()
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
	if !r.isolated() {
		claim, err := host.ClaimAs(r.role(), r.GPUs, r.Job, r.channel())
		if err != nil {
			r.abandon()
			return 0, err
		}
		r.claim.Store(claim)
		defer claim.Release()
		if r.GPUs = claim.GPUs; len(r.GPUs) == 0 {
			r.abandon()
			return r.standBy(claim.Channel)
		}
	}
	r.sensors = sense.New(r.GPUs, sense.Options{
		Now: r.Clock, Write: r.records.write, Launches: r.app != nil, Ranks: r.Job.Size > 1,
	})
	defer r.sensors.Close()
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

// releaseClaim lets other recorders have the GPUs.
func (r *recorder) releaseClaim() {
	if claim := r.claim.Load(); claim != nil {
		claim.Release()
	}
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

// prepare does all that can be refused, and then starts the application. The fan-out holds back
// the first samples until then, so that a refusal leaves no file and replaces none.
func (r *recorder) prepare() error {
	r.header = feed.Header()
	r.header.SetCommands(r.CommandLine, r.Command)
	if r.OnBehalfOf != nil {
		r.header.SetCommands(r.CommandLine, r.OnBehalfOf)
	}
	r.header.Rank, r.header.Metrics, r.header.Flight = r.Job.Rank, r.Metrics, r.Ring > 0 || r.Rotate > 0
	if err := r.openUnits(); err != nil {
		return err
	}
	r.sensors.Watch()
	if err := r.createFilesUnlessSignalled(); err != nil {
		return err
	}
	if err := r.readyUnits((*unit).acquire); err != nil {
		return err
	}
	if unlocked := r.unlocked(); unlocked != nil && r.library == "" {
		r.Notes = append(r.Notes, countingOff("it does not run with rocspm's library", unlocked))
	}
	r.console.notes(r.Notes...)
	r.warnOfDisks()

	r.header.StartNs = r.Clock()
	if err := r.addConsumers(); err != nil {
		return err
	}
	if err := r.servePrometheus(); err != nil {
		return err
	}
	on, _, _ := r.Schedule.At(0)
	r.scheduled.Store(on)
	r.paused.Store(r.Paused)
	if err := r.readyUnits(func(u *unit) error { return u.obey(context.Background()) }); err != nil {
		return err
	}
	r.began = r.Clock()
	r.serveCommands() // the application may use them at once
	if err := r.launch(r.channel()); err != nil {
		return err
	}
	r.records.open(r.Notes)
	return nil
}

// openUnits opens the GPUs, and describes them in the header. A service begins without those that cannot be opened,
// unless that is all of them.
func (r *recorder) openUnits() error {
	// tickHz is that of some GPU. It is only nominal, since samples are timed by readings of the clock.
	var tickHz float64
	for _, gpu := range r.GPUs {
		u := newUnit(r, gpu)
		r.units = append(r.units, u)
		if u.unready = u.open(); u.unready == nil {
			tickHz = u.device.TickHz()
		} else if !r.isService() {
			return u.unready
		}
	}
	if tickHz == 0 {
		return r.units[0].unready
	}
	for _, u := range r.units {
		hz := tickHz
		if u.device != nil {
			hz = u.device.TickHz()
		}
		u.describer = feed.AddDevice(r.header, u.gpu.GPU, hz, u.layouts...)
		var simulated func() *sim.Device
		if u.gpu.Simulated {
			simulated = u.simulated.Load
		}
		tap, notes := r.sensors.Add(u.gpu, simulated, r.header.Device(u.gpu.Index))
		u.tap, r.Notes = tap, append(r.Notes, notes...)
	}
	return nil
}

// readyUnits takes the units through a step of their preparation. A service goes on without the GPUs that fail it or
// that another recorder has, unless all have failed.
func (r *recorder) readyUnits(step func(*unit) error) error {
	err := r.eachUnit(func(u *unit) error {
		if u.unready == nil {
			u.unready = step(u)
		}
		return u.unready
	})
	usable := func(u *unit) bool { return u.unready == nil || errors.Is(u.unready, errLent) }
	if !r.isService() || !slices.ContainsFunc(r.units, usable) {
		return err
	}
	return r.eachUnit(func(u *unit) error {
		// One that has failed to start is closed by its run, since its last records must wait for the fan-out.
		if u.unready != nil && u.recording == nil {
			u.unready = u.letGo(u.unready)
		}
		return nil
	})
}

var errInterrupted = errors.New("a signal came before the recording")

// createFilesUnlessSignalled gives way to a signal. One that has come already must not cost the file that
// --force would replace, and opening a FIFO that nobody reads never ends.
func (r *recorder) createFilesUnlessSignalled() error {
	if r.signals.pending() {
		return errInterrupted
	}
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		done <- r.createFiles()
	}()
	for {
		select {
		case err := <-done:
			return err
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
	for _, files := range []*outputs{r.outputs, r.lastSnapshot} {
		if files != nil {
			files.abort()
		}
	}
	if r.rotation != nil {
		r.rotation.abort()
	}
	if r.ring != nil {
		_ = r.ring.Close() // it holds nothing
	}
	r.records.cancel()
	_ = r.eachUnit((*unit).close) // the caller has the first error
	if r.server != nil {
		_, _ = r.closeServer()
	}
}

func (r *recorder) record() error {
	ctx, stopUnits := context.WithCancel(context.Background())
	go func() {
		defer crash.Guard()
		defer close(r.unitsDone)
		_ = r.eachUnit(func(u *unit) error {
			u.run(ctx) // which tells of its failure
			return nil
		})
	}()
	r.every(RefreshPeriod, r.records.flush)
	r.every(trimPeriod, r.records.trim)
	r.every(diskPeriod, r.watchDisks)
	if r.toAnalysis != nil && r.server != nil {
		r.every(RefreshPeriod, r.tellOpenRanges)
	}
	r.watchHealth()
	if r.Started != nil {
		r.Started()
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
func (r *recorder) elapsed() time.Duration { return time.Duration(r.Clock() - r.began) }
