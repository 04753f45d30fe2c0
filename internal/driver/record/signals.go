package record

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

const (
	// wakeUp lets the SIGCONT that woke us join the requests to stop that came before it, and so cancel them.
	wakeUp = 50 * time.Millisecond
	// stopLapses is when a request to stop that the application has not obeyed is forgotten. A later
	// stop is between it and whoever sent that, who would not think to continue us.
	stopLapses = 30 * time.Second
)

// relay sorts the signals into those for the recording and those for the application. It has a
// goroutine of its own, so the application gets them whatever the recording is doing.
type relay struct {
	// endings has the signals that end the recording.
	endings chan app.Event
	// commands has SIGUSR1, which pauses or resumes, and SIGUSR2, which takes a snapshot. With passAll, those are
	// the application's like any other.
	commands chan syscall.Signal
	passAll  bool
	// release stops catching signals.
	release func()

	// first is the first signal that was taken from endings, or 0. It belongs to the goroutine that takes them.
	first syscall.Signal
	// count is how many have been taken.
	count atomic.Int32

	mu sync.Mutex
	// app is nil until the application has been started.
	app *app.App
}

// newRelay sorts the signals that come on events or, if that is nil, those of the process.
func newRelay(events <-chan app.Event, passAll bool) (_ *relay, err error) {
	s := &relay{
		endings: make(chan app.Event, 8), commands: make(chan syscall.Signal, 8), passAll: passAll, release: func() {},
	}
	if events == nil {
		if events, s.release, err = app.CatchSignals(); err != nil {
			return nil, err
		}
	}
	go func() {
		defer crash.Guard()
		s.run(events)
	}()
	return s, nil
}

// start starts the application, unless a signal or a panic has come first.
func (s *relay) start(a *app.App, env []string) (started bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending() || crash.Failed() {
		return false, nil
	}
	if err := a.Start(env); err != nil {
		return false, err
	}
	s.app = a
	return true, nil
}

// started returns the application, or nil if it has not been started.
func (s *relay) started() *app.App {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.app
}

func (s *relay) run(events <-chan app.Event) {
	var stop app.Event // the request to suspend that is not yet met, if any
	for first := range events {
		batch := []app.Event{first}
		for range len(events) {
			batch = append(batch, <-events)
		}
		for _, e := range batch {
			if e.Stops() && !inherit.Ignored(e.Signal) {
				stop = e
			} else if e.Signal == syscall.SIGCONT {
				stop = app.Event{}
			}
		}
		running, theirs := s.sort(batch)
		if len(theirs) > 0 {
			running.Forward(theirs)
		}
		// The shell must see us stop when the application does, and only then: it may refuse, exit, or first
		// restore the terminal. But a terminal repeats SIGTTOU until the writer stops, and that may be us.
		due := func() bool {
			insistent := stop.Signal == syscall.SIGTTOU && stop.FromKernel()
			a := s.started()
			return len(events) == 0 && (a == nil || running != nil && a.Suspended()) || insistent
		}
		if time.Since(stop.At) < stopLapses && due() && app.Suspend(stop.Signal, due) {
			stop = app.Event{}
			time.Sleep(wakeUp)
		}
	}
}

// sort hands the recording its signals. It returns the application, if that is running, and its own.
func (s *relay) sort(batch []app.Event) (running *app.App, theirs []app.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.app != nil && !closed(s.app.Done()) {
		running = s.app
	}
	for _, e := range batch {
		switch {
		case (e.Signal == syscall.SIGUSR1 || e.Signal == syscall.SIGUSR2) && !s.passAll:
			offer(s.commands, e.Signal)
			continue
		case e.Signal == syscall.SIGCHLD && e.FromKernel():
			continue
		case outOfCPUTime(e):
			offer(s.endings, e)
			continue
		case asksToEnd(e) || running == nil && e.Fatal():
			offer(s.endings, e)
		}
		if running != nil {
			theirs = append(theirs, e)
		}
	}
	return running, theirs
}

// asksToEnd holds even for a signal that was inherited as ignored, since scripts end a recording in
// the background with SIGINT. Only nohup is obeyed.
func asksToEnd(e app.Event) bool {
	always := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	return slices.Contains(always, e.Signal) || e.Signal == syscall.SIGHUP && e.Fatal()
}

// outOfCPUTime is the kernel's warning about our own CPU time, which SIGKILL will follow.
func outOfCPUTime(e app.Event) bool { return e.Signal == syscall.SIGXCPU && e.FromKernel() }

func offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *relay) pending() bool { return len(s.endings) > 0 }

// interrupted counts a signal that has been taken from endings.
func (r *recorder) interrupted(e app.Event) {
	r.signals.count.Add(1)
	if r.signals.first != 0 {
		return
	}
	r.signals.first = e.Signal
	if outOfCPUTime(e) {
		r.console.Warnf("the recording ends here, because rocspm has used up its CPU time; see ulimit -t")
	}
}

// obeySignal carries out SIGUSR1 or SIGUSR2.
func (r *recorder) obeySignal(sig syscall.Signal) {
	hint := ""
	if r.app != nil {
		hint = "; if the signal was meant for the application, leave out --pass-signals=false"
	}
	switch {
	case sig == syscall.SIGUSR2 && r.Ring == 0:
		r.console.Notef("no snapshot: SIGUSR2 asks for one, which needs --ring%s", hint)
	case sig == syscall.SIGUSR2:
		r.snapshotAside()
	case r.paused.Load():
		r.pause(false)
		r.console.Notef("%s", r.state())
	default:
		r.pause(true)
		r.console.Notef("paused by SIGUSR1, until the next%s", hint)
	}
}
