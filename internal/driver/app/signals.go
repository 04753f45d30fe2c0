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

// This file catches every signal that can be caught, and reports it with its sender.
//
// os/signal is not enough: it never delivers SIGRTMIN or SIGPROF, merges queued signals into one, and does
// not tell another process's SIGURG, SIGPIPE or SIGXFSZ from our own. So a handler in assembly
// writes each siginfo to a pipe, and leaves to Go's handler only what the runtime needs.

const (
	// Last is the highest signal number.
	Last syscall.Signal = 64
	// FirstQueued is the lowest real-time signal. The kernel queues those, whereas it merges several pending
	// instances of a lower signal into one.
	FirstQueued syscall.Signal = 32

	siginfoSize = 128
	// faultSignals has bit n set for each signal n that reports a fault or an abort in a thread.
	faultSignals = 1<<unix.SIGILL | 1<<unix.SIGTRAP | 1<<unix.SIGABRT | 1<<unix.SIGBUS | 1<<unix.SIGFPE |
		1<<unix.SIGSEGV | 1<<unix.SIGSYS
	// runtimeSignals has a bit for each signal that the Go runtime or glibc needs for its own threads.
	runtimeSignals = faultSignals | 1<<unix.SIGURG | 1<<unix.SIGPROF | 1<<32 | 1<<33
)

// Event is one signal that this process has received.
type Event struct {
	Signal syscall.Signal
	// Sender is the pid of the process that sent it. It is 0 for the kernel, and for a process outside our PID
	// namespace.
	Sender int
	At     time.Time
	info   siginfo
}

// siginfo is the kernel's siginfo_t.
type siginfo struct {
	signal, _, code, _ int32
	pid                int32
	_                  [siginfoSize - 20]byte
}

// FromKernel reports whether the kernel raised the signal, on behalf of a terminal, a timer, a resource limit
// or a child.
func (e Event) FromKernel() bool { return e.info.code > 0 }

// Stops reports whether the signal's default action is to suspend a process.
func (e Event) Stops() bool {
	return e.Signal == unix.SIGTSTP || e.Signal == unix.SIGTTIN || e.Signal == unix.SIGTTOU
}

// Fatal reports whether the signal would end a program that kept the dispositions that we inherited.
func (e Event) Fatal() bool {
	harmless := []syscall.Signal{unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH}
	return !e.Stops() && !slices.Contains(harmless, e.Signal) && !inherit.Ignored(e.Signal)
}

// SendTo sends the same signal to another process, with its value if it came from sigqueue.
func (e Event) SendTo(p *os.Process) {
	const siQueue = -1
	if e.info.code != siQueue {
		_ = p.Signal(e.Signal) // this fails only if the process has ended
	} else if p.Signal(syscall.Signal(0)) == nil {
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO,
			uintptr(p.Pid), uintptr(e.Signal), uintptr(unsafe.Pointer(&e.info)))
	}
}

// SignalName returns a name such as "SIGTERM", or "signal 34" for a signal that has none.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return "signal " + strconv.Itoa(int(sig))
}

// The handler in handler_*.s reads these variables.
//
//nolint:unused // only the assembly reads them
var (
	ownPID int32
	// signalPipe is the descriptor to which the handler writes each siginfo.
	signalPipe int32
	// runtimeHandlers holds the previous handler of each of runtimeSignals, or 0. The handler jumps there when
	// the kernel or this process raised the signal.
	runtimeHandlers [Last + 1]uintptr
)

// handlers records who is listening for signals, and what to restore when the last listener leaves.
var handlers struct {
	sync.Mutex
	listeners  []chan Event
	previous   map[syscall.Signal]sigaction
	brokenPipe chan os.Signal
}

// CatchSignals sends every signal to the channel, until release closes it. In that time no signal ends or
// suspends the process, except through ExitOnSignal. A SIGPIPE or SIGXFSZ that our own write caused is dropped.
// A fault or an abort in C code blocks its thread for good, and is treated as a panic (see package crash).
func CatchSignals() (events <-chan Event, release func(), err error) {
	if err := startReader(); err != nil {
		return nil, nil, fmt.Errorf("cannot catch signals: %w; see ulimit -n", err)
	}
	handlers.Lock()
	defer handlers.Unlock()
	if len(handlers.listeners) == 0 {
		installHandlers()
	}
	handlesSignals.Store(true)
	c := make(chan Event, 1024)
	handlers.listeners = append(handlers.listeners, c)
	return c, func() {
		handlers.Lock()
		defer handlers.Unlock()
		handlers.listeners = slices.DeleteFunc(handlers.listeners, func(other chan Event) bool { return other == c })
		close(c)
		if len(handlers.listeners) == 0 {
			restoreHandlers()
		}
	}, nil
}

func installHandlers() {
	// Without this, package os ends the process after a write to a broken stderr.
	handlers.brokenPipe = make(chan os.Signal, 1)
	signal.Notify(handlers.brokenPipe, unix.SIGPIPE)

	ours := setAction(unix.SIGSEGV, nil) // we reuse the flags, mask and restorer of Go's handler
	ours.handler = handlerAddress()
	handlers.previous = map[syscall.Signal]sigaction{}
	for sig := syscall.Signal(1); sig <= Last; sig++ {
		// A terminal treats a process that ignores SIGTTOU differently from one that catches it.
		if sig == unix.SIGKILL || sig == unix.SIGSTOP || sig == unix.SIGTTOU && inherit.Ignored(sig) {
			continue
		}
		previous := setAction(sig, nil)
		if uint64(runtimeSignals)>>sig&1 != 0 && previous.handler > sigIgnore {
			runtimeHandlers[sig] = previous.handler
		}
		handlers.previous[sig] = setAction(sig, &ours)
	}
}

func restoreHandlers() {
	for sig, previous := range handlers.previous {
		setAction(sig, &previous)
	}
	signal.Stop(handlers.brokenPipe)
}

// startReader creates the handler's pipe and starts the goroutine that reads it, once for the process.
var startReader = sync.OnceValue(func() error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, 1<<20) // the default size holds only 512 signals
	ownPID, signalPipe = int32(os.Getpid()), int32(ends[1])
	go func() {
		defer crash.Guard()
		readSignals(ends[0])
	}()
	return unix.SetNonblock(ends[1], true)
})

// readSignals turns what the handler writes into events. It never returns.
func readSignals(fd int) {
	// Go's threads keep the mask that we inherited, so this one unblocks every signal in order to receive it.
	runtime.LockOSThread()
	SetMask(0)
	for {
		var e Event
		if n, _ := unix.Read(fd, (*[siginfoSize]byte)(unsafe.Pointer(&e.info))[:]); n != siginfoSize {
			continue
		}
		e.Signal, e.At = syscall.Signal(e.info.signal), time.Now()
		if !e.FromKernel() {
			e.Sender = int(e.info.pid)
		}
		own := e.Sender == os.Getpid()
		switch {
		case uint64(faultSignals)>>e.Signal&1 != 0 && (own || e.FromKernel()):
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
	alertWatchdogs(e.Signal)
	handlers.Lock()
	defer handlers.Unlock()
	for _, c := range handlers.listeners {
		select {
		case c <- e:
		case <-time.After(time.Second): // the listener has crashed, and must not block the others
		}
	}
}
