package app

import (
	"encoding/binary"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
)

const (
	// deliverySkew is how long a batch system may take to signal the processes of a job one by one.
	deliverySkew = 20 * time.Millisecond
	// matchWindow is how much later than the observer we may receive a signal, for the two to count as one.
	matchWindow = time.Second
)

// groupObserver tells whether a signal was sent to our whole process group, or to rocspm alone. A terminal, a
// batch system or killpg signals the group, so the application already has the signal. kill signals only
// rocspm, which must forward it. Nothing in the signal itself tells the two cases apart, so an idle process
// waits in the group and reports what it receives.
//
// That process is cat. It has every signal blocked, and copies a signalfd to a pipe.
type groupObserver struct {
	process *os.Process
	// acks gets a value when the observer reports a signal that sync sent. It is closed when the observer ends.
	acks chan struct{}

	mu sync.Mutex
	// seen holds the signals that the observer got from other processes, until they are matched with ours.
	seen []Event
}

// newGroupObserver returns nil if the process cannot be started. Every signal is then forwarded.
func newGroupObserver() *groupObserver {
	var all unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	fd, err := unix.Signalfd(-1, &all, unix.SFD_CLOEXEC)
	if err != nil {
		return nil
	}
	source := os.NewFile(uintptr(fd), "signalfd")
	defer source.Close()
	reports, sink, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer sink.Close()
	process, err := processSpec{
		path: "/bin/cat", args: []string{"cat"}, streams: [3]*os.File{source, sink},
		mask: ^uint64(0), diesWithUs: true,
	}.start()
	if err != nil {
		_ = reports.Close()
		return nil
	}
	o := &groupObserver{process: process, acks: make(chan struct{}, 1)}
	go func() {
		defer crash.Guard()
		defer close(o.acks)
		defer reports.Close()
		var info unix.SignalfdSiginfo
		for binary.Read(reports, binary.NativeEndian, &info) == nil {
			o.record(Event{Signal: syscall.Signal(info.Signo), Sender: int(info.Pid), At: time.Now()})
		}
	}()
	return o
}

func (o *groupObserver) record(e Event) {
	if e.Sender != os.Getpid() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for len(o.seen) > 0 && time.Since(o.seen[0].At) > time.Minute {
			o.seen = o.seen[1:]
		}
		o.seen = append(o.seen, e)
	} else if e.Signal == Last && len(o.acks) == 0 {
		o.acks <- struct{}{}
	}
}

// sync waits until the observer has reported every signal that it has been sent, however loaded the machine is.
// It sends the highest signal and waits for its report, because the kernel delivers that one last.
func (o *groupObserver) sync() {
	if suspended(o.process) { // the whole group was stopped, and only we were continued
		_ = o.process.Signal(unix.SIGCONT)
	}
	for len(o.acks) > 0 {
		<-o.acks
	}
	_ = o.process.Signal(Last)
	select {
	case <-o.acks:
	case <-time.After(5 * time.Second):
	}
}

// notReceived returns those of our signals that the observer did not get, and that were therefore sent to
// rocspm alone.
func (o *groupObserver) notReceived(ours []Event) (missed []Event) {
	if o == nil {
		return ours
	}
	time.Sleep(deliverySkew)
	o.sync()
	o.mu.Lock()
	defer o.mu.Unlock()
	shared := map[syscall.Signal]bool{}
	for _, e := range ours {
		match := slices.IndexFunc(o.seen, func(seen Event) bool {
			return seen.Signal == e.Signal && seen.Sender == e.Sender && e.At.Sub(seen.At) < matchWindow
		})
		before := len(o.seen)
		switch {
		case match >= 0:
			o.seen, before = slices.Delete(o.seen, match, match+1), match
			shared[e.Signal] = e.Signal < FirstQueued && !e.Stops() && e.Signal != unix.SIGCONT
		case !shared[e.Signal]: // otherwise the kernel may have merged two signals to the observer into one
			missed = append(missed, e)
		}
		// A stop signal and SIGCONT discard each other while pending, so we may never get the earlier ones that
		// the observer saw. They are forgotten here. If one arrives after all, forwarding it undoes this
		// signal, as it should.
		kept := slices.DeleteFunc(o.seen[:before], func(seen Event) bool { return cancels(e, seen) })
		o.seen = append(kept, o.seen[before:]...)
	}
	return missed
}

// cancels reports whether sending one of two signals makes the kernel discard the other, if that is pending.
func cancels(a, b Event) bool {
	return a.Stops() && b.Signal == unix.SIGCONT || b.Stops() && a.Signal == unix.SIGCONT
}

func (o *groupObserver) close() {
	if o != nil {
		_ = o.process.Kill()
		_, _ = o.process.Wait()
	}
}
