package app

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

// Every signal that can be caught is, with its sender.
//
// os/signal will not do: it never delivers SIGRTMIN or SIGPROF, folds queued signals into one, and does
// not tell another process's SIGURG, SIGPIPE or SIGXFSZ from our own. So a handler in assembly
// writes each siginfo to a pipe, and leaves to Go's handler only what the runtime needs.

const (
	// Last is the highest signal. Those from FirstQueued up are never folded into one.
	Last        syscall.Signal = 64
	FirstQueued syscall.Signal = 32

	infoSize = 128
	// faults has bit n for each signal n by which a thread is told that it cannot go on.
	faults = 1<<unix.SIGILL | 1<<unix.SIGTRAP | 1<<unix.SIGABRT | 1<<unix.SIGBUS | 1<<unix.SIGFPE |
		1<<unix.SIGSEGV | 1<<unix.SIGSYS
	// runtimes has those that Go and glibc use among their own threads.
	runtimes = faults | 1<<unix.SIGURG | 1<<unix.SIGPROF | 1<<32 | 1<<33
)

// Event is one signal.
type Event struct {
	Signal syscall.Signal
	Sender int // its pid; 0 for the kernel, or a process outside our namespace
	At     time.Time
	info   info
}

// info is siginfo_t.
type info struct {
	signal, _, code, _ int32
	pid                int32
	_                  [infoSize - 20]byte
}

// FromKernel reports whether no process sent it: it comes from a terminal, a timer, a limit or a child.
func (e Event) FromKernel() bool { return e.info.code > 0 }

// Stops reports whether the signal's default action is to suspend a process.
func (e Event) Stops() bool {
	return e.Signal == unix.SIGTSTP || e.Signal == unix.SIGTTIN || e.Signal == unix.SIGTTOU
}

// Fatal reports whether the signal would end a program that left its signals as we inherited them.
func (e Event) Fatal() bool {
	harmless := []syscall.Signal{unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH}
	return !e.Stops() && !slices.Contains(harmless, e.Signal) && !inherit.Ignored(e.Signal)
}

// SendTo sends the signal on, with its value if it came from sigqueue.
func (e Event) SendTo(p *os.Process) {
	const siQueue = -1
	if e.info.code != siQueue {
		_ = p.Signal(e.Signal) // fails only when it has ended
	} else if p.Signal(syscall.Signal(0)) == nil {
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO,
			uintptr(p.Pid), uintptr(e.Signal), uintptr(unsafe.Pointer(&e.info)))
	}
}

// SignalName is SIGTERM, or "signal 34" for one without a name.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return "signal " + strconv.Itoa(int(sig))
}

// The handler reads these.
//
//nolint:unused // it is in assembly
var (
	self    int32
	pipe    int32             // the end to write to
	chained [Last + 1]uintptr // the handler that gets a signal when it is our own, or 0
)

// catching is the state of the process's handlers.
var catching struct {
	sync.Mutex
	listeners []chan Event
	previous  map[syscall.Signal]action
	broken    chan os.Signal
}

// CatchSignals sends every signal to the channel, until release closes it. None then ends or suspends the
// process. Those that the process causes itself, such as SIGPIPE, are dropped. A fault or an abort
// in C code stops its thread, and counts as a panic.
func CatchSignals() (events <-chan Event, release func(), err error) {
	if err := startReader(); err != nil {
		return nil, nil, fmt.Errorf("cannot catch signals: %w; see ulimit -n", err)
	}
	catching.Lock()
	defer catching.Unlock()
	if len(catching.listeners) == 0 {
		install()
	}
	c := make(chan Event, 1024)
	catching.listeners = append(catching.listeners, c)
	return c, func() {
		catching.Lock()
		defer catching.Unlock()
		catching.listeners = slices.DeleteFunc(catching.listeners, func(other chan Event) bool { return other == c })
		close(c)
		if len(catching.listeners) == 0 {
			uninstall()
		}
	}, nil
}

func install() {
	// Without this, package os ends the process after a write to a broken stderr.
	catching.broken = make(chan os.Signal, 1)
	signal.Notify(catching.broken, unix.SIGPIPE)

	ours := setAction(unix.SIGSEGV, nil) // Go's flags, mask and way back suit us too
	ours.handler = handlerAddress()
	catching.previous = map[syscall.Signal]action{}
	for sig := syscall.Signal(1); sig <= Last; sig++ {
		// A terminal treats a process that ignores SIGTTOU differently from one that catches it.
		if sig == unix.SIGKILL || sig == unix.SIGSTOP || sig == unix.SIGTTOU && inherit.Ignored(sig) {
			continue
		}
		previous := setAction(sig, nil)
		if uint64(runtimes)>>sig&1 != 0 && previous.handler > ignore {
			chained[sig] = previous.handler
		}
		catching.previous[sig] = setAction(sig, &ours)
	}
}

func uninstall() {
	for sig, previous := range catching.previous {
		setAction(sig, &previous)
	}
	signal.Stop(catching.broken)
}

var startReader = sync.OnceValue(func() error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, 1<<20) // for a burst; the default holds 512
	self, pipe = int32(os.Getpid()), int32(ends[1])
	go func() {
		defer crash.Guard()
		read(ends[0])
	}()
	return unix.SetNonblock(ends[1], true)
})

func read(fd int) {
	// Go's threads keep the mask that we inherited, so one has to be open to every signal.
	runtime.LockOSThread()
	SetMask(0)
	for {
		var e Event
		if n, _ := unix.Read(fd, (*[infoSize]byte)(unsafe.Pointer(&e.info))[:]); n != infoSize {
			continue
		}
		e.Signal, e.At = syscall.Signal(e.info.signal), time.Now()
		if !e.FromKernel() {
			e.Sender = int(e.info.pid)
		}
		own := e.Sender == os.Getpid()
		switch {
		case uint64(faults)>>e.Signal&1 != 0 && (own || e.FromKernel()):
			go func() {
				defer crash.Guard()
				cause := fmt.Errorf("%s in a C library, such as ROCm's runtime", SignalName(e.Signal))
				if !crash.Fail(cause) {
					fmt.Fprintf(os.Stderr, "rocspm: %v\n", cause)
					os.Exit(128 + int(e.Signal))
				}
			}()
		case !own || e.Signal != unix.SIGPIPE && e.Signal != unix.SIGXFSZ:
			publish(e)
		}
	}
}

func publish(e Event) {
	catching.Lock()
	defer catching.Unlock()
	for _, c := range catching.listeners {
		select {
		case c <- e:
		case <-time.After(time.Second): // its listener has crashed
		}
	}
}
