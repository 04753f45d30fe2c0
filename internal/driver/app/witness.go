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
	// spread is how long a batch system may take to signal a job's processes one by one.
	spread = 20 * time.Millisecond
	// memory is how long a signal to the witness waits for its twin.
	memory = time.Second
)

// witness is an idle process in our process group. A terminal, a batch system or killpg signals
// the whole group, and the application then has the signal already; kill signals only us. Nothing in
// a signal tells the two apart, except whether the witness got it too.
//
// It is cat, with every signal blocked, copying a signalfd to a pipe.
type witness struct {
	process *os.Process
	echoes  chan struct{} // of our own signals to it; closed when it has ended

	mu   sync.Mutex
	seen []Event
}

// newWitness returns nil if none can be started. Every signal is then forwarded.
func newWitness() *witness {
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
	process, err := child{
		path: "/bin/cat", args: []string{"cat"}, streams: [3]*os.File{source, sink}, mask: ^uint64(0), tied: true,
	}.start()
	if err != nil {
		_ = reports.Close()
		return nil
	}
	w := &witness{process: process, echoes: make(chan struct{}, 1)}
	go func() {
		defer crash.Guard()
		defer close(w.echoes)
		defer reports.Close()
		var info unix.SignalfdSiginfo
		for binary.Read(reports, binary.NativeEndian, &info) == nil {
			w.note(Event{Signal: syscall.Signal(info.Signo), Sender: int(info.Pid), At: time.Now()})
		}
	}()
	return w
}

func (w *witness) note(e Event) {
	if e.Sender != os.Getpid() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for len(w.seen) > 0 && time.Since(w.seen[0].At) > time.Minute {
			w.seen = w.seen[1:]
		}
		w.seen = append(w.seen, e)
	} else if e.Signal == Last && len(w.echoes) == 0 {
		w.echoes <- struct{}{}
	}
}

// catchUp waits until the witness has reported all that it was sent, however loaded the machine: the
// kernel delivers the highest signal last.
func (w *witness) catchUp() {
	if suspended(w.process) { // with its group, of which only we were continued
		_ = w.process.Signal(unix.SIGCONT)
	}
	for len(w.echoes) > 0 {
		<-w.echoes
	}
	_ = w.process.Signal(Last)
	select {
	case <-w.echoes:
	case <-time.After(5 * time.Second):
	}
}

// missed returns those of our signals that the witness did not get.
func (w *witness) missed(ours []Event) (missed []Event) {
	if w == nil {
		return ours
	}
	time.Sleep(spread)
	w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	shared := map[syscall.Signal]bool{}
	for _, e := range ours {
		twin := slices.IndexFunc(w.seen, func(seen Event) bool {
			return seen.Signal == e.Signal && seen.Sender == e.Sender && e.At.Sub(seen.At) < memory
		})
		before := len(w.seen)
		switch {
		case twin >= 0:
			w.seen, before = slices.Delete(w.seen, twin, twin+1), twin
			shared[e.Signal] = e.Signal < FirstQueued && !e.Stops() && e.Signal != unix.SIGCONT
		case !shared[e.Signal]: // else the kernel may have folded the witness's two into one
			missed = append(missed, e)
		}
		// Our twins of these may never come. If one does, passing it on undoes this signal, as it should.
		kept := slices.DeleteFunc(w.seen[:before], func(seen Event) bool { return cancels(e, seen) })
		w.seen = append(kept, w.seen[before:]...)
	}
	return missed
}

// cancels reports whether the kernel discards a pending signal when another is sent.
func cancels(a, b Event) bool {
	return a.Stops() && b.Signal == unix.SIGCONT || b.Stops() && a.Signal == unix.SIGCONT
}

func (w *witness) close() {
	if w != nil {
		_ = w.process.Kill()
		_, _ = w.process.Wait()
	}
}
