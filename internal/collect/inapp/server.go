package inapp

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// Handlers receive what applications report. They are all called from one goroutine, and any may
// be nil. While one is busy the applications run on, and drop what their buffers cannot hold.
type Handlers struct {
	// Trace receives a batch of events, which is valid only until it returns. The names in it may be kept.
	Trace func(*capture.Trace)
	// GPU gives the index of the GPU with the driver's gpu_id, or -1 if it is not recorded.
	GPU func(id uint32) int
	// Clock converts a tick of one of Settings.GPUs, given by its index, to CLOCK_BOOTTIME. The result is
	// final once the samples around that tick have been given their times.
	Clock func(gpu int, ticks uint64) (ns int64, final bool)
	// Control is called for roctxProfilerResume, which waits for it to return. It is called for
	// roctxProfilerPause once no process wants sampling any more.
	Control func(pause bool)
	// Notice tells of something that will be missing from the trace, once for each code.
	Notice func(code, text string)
}

// Stats sums up a Server's work.
type Stats struct {
	// Processes counts those that registered. A process that has nothing to report never does.
	Processes int
	// Runtimes counts the processes whose HSA runtime loaded the library as a tool.
	Runtimes int
	// Queueless counts those of Runtimes in which no queue was seen.
	Queueless int
	// Queues counts the queues that they made.
	Queues int
	// CountingQueues counts the queues in which counting was switched on, by the library or by the profiler lock.
	CountingQueues int
	Events         int64
	Dropped        int64
	// Unfinished is the kernels that were running or queued when their process or the server ended.
	Unfinished Unfinished
}

const (
	// While events come, the consumer looks for more at this period, which spares applications the
	// system call that rings the doorbell.
	lookEvery  = 5 * time.Millisecond
	sleepAfter = 100 * time.Millisecond
	flushEvery = 50 * time.Millisecond

	maxProcesses = 4096
)

// Server is the recorder's end of the channel.
type Server struct {
	address               string
	uid                   int
	listener, epoll, wake int
	// processes holds the connected processes, by their socket.
	processes map[int]*process
	consumer  *consumer
	publisher publisher
	closing   bool
	// contacts holds the contact of every process that has ever connected, by pid.
	contacts sync.Map

	// calling is held from the start of a call to its end, so that calls do not overlap.
	calling sync.Mutex
	// calls carries functions to the server's goroutine.
	calls chan func()
	done  chan struct{}
	// err is set before done is closed.
	err error
}

// Listen starts a server that processes of the same user can reach.
func Listen(h Handlers) (*Server, error) { return listen(h, os.Geteuid()) }

func listen(h Handlers, uid int) (*Server, error) {
	s := &Server{
		address: "@rocspm-" + rand.Text(), uid: uid, listener: -1, epoll: -1, wake: -1,
		processes: map[int]*process{}, consumer: newConsumer(h),
		calls: make(chan func(), 1), done: make(chan struct{}),
	}
	if err := s.open(); err != nil {
		closeAll(s.listener, s.epoll, s.wake)
		return nil, fmt.Errorf("opening the channel for the application's kernels and markers: %w", err)
	}
	go func() {
		defer crash.Guard()
		defer close(s.done)
		s.err = s.run()
		s.finish()
	}()
	return s, nil
}

// open makes an abstract socket, which leaves no file behind when the recorder is killed.
func (s *Server) open() (err error) {
	s.listener, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	if s.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_SEMAPHORE); err != nil {
		return err
	}
	if err := unix.Bind(s.listener, &unix.SockaddrUnix{Name: s.address}); err != nil {
		return err
	}
	return errors.Join(unix.Listen(s.listener, maxProcesses), s.watch(s.listener, unix.EPOLLET), s.watch(s.wake, 0))
}

func (s *Server) watch(fd int, flags uint32) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | flags, Fd: int32(fd)}
	return unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, fd, &event)
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

// Address is what Environ needs to lead an application here.
func (s *Server) Address() string { return s.address }

// Close delivers what has been sent so far, and ends the ranges that are still open. Processes
// that live on are not disturbed. It must not be called from a handler.
func (s *Server) Close() (Stats, error) {
	s.call(func() { s.closing = true })
	<-s.done
	s.calling.Lock()
	defer s.calling.Unlock()
	closeAll(s.epoll, s.wake)
	s.epoll, s.wake = -1, -1
	return s.consumer.stats, s.err
}

// call runs f on the server's goroutine, unless that has ended.
func (s *Server) call(f func()) {
	s.calling.Lock()
	defer s.calling.Unlock()
	returned := make(chan struct{})
	select {
	case s.calls <- func() { f(); close(returned) }:
	case <-s.done:
		return
	}
	_, _ = unix.Write(s.wake, binary.NativeEndian.AppendUint64(nil, 1)) // fails only after Close
	select {
	case <-returned:
	case <-s.done:
	}
}

// run is the server's goroutine. It returns after Close.
func (s *Server) run() error {
	events := make([]unix.EpollEvent, 64)
	var lastBusy, lastFlush time.Time
	for !s.closing {
		timeout := int(lookEvery.Milliseconds())
		if time.Since(lastBusy) > sleepAfter && len(s.consumer.ticked) == 0 && s.askForDoorbells() {
			s.consumer.flush()
			timeout = -1
		}
		n, err := unix.EpollWait(s.epoll, events, timeout)
		if err != nil && err != unix.EINTR {
			return fmt.Errorf("waiting for the application's kernels and markers: %w", err)
		}
		for _, event := range events[:max(n, 0)] {
			switch fd := int(event.Fd); fd {
			case s.wake:
				_, _ = unix.Read(s.wake, make([]byte, 8)) // it is ready
				(<-s.calls)()
			case s.listener:
				s.accept()
			default:
				s.receive(fd)
			}
		}
		if s.drainAll() {
			lastBusy = time.Now()
		}
		if time.Since(lastFlush) >= flushEvery {
			s.consumer.flush()
			lastFlush = time.Now()
		}
	}
	return nil
}

// askForDoorbells reports whether the server may sleep until a process rings.
func (s *Server) askForDoorbells() bool {
	for _, p := range s.processes {
		if p.buffer != nil && !p.buffer.askForDoorbell() {
			return false
		}
	}
	return true
}

func (s *Server) drainAll() (busy bool) {
	for fd, p := range s.processes {
		if p.buffer == nil {
			continue
		}
		some, err := s.consumer.drain(p)
		busy = busy || some
		if err != nil {
			s.damaged(p, err)
			s.remove(fd)
		}
	}
	return busy
}

func (s *Server) damaged(p *process, err error) {
	s.consumer.notice(capture.NoteTraceDamaged, "process %d overwrote its trace buffer (%v), "+
		"so its later kernels and markers are missing; look for a stray write in the application", p.pid, err)
}

// hangUp takes a process's last packets, and removes it.
func (s *Server) hangUp(fd int) {
	if p := s.processes[fd]; p.buffer != nil {
		atomic.StoreUint32(&p.buffer.header.closed, 1)
		if _, err := s.consumer.drain(p); err != nil {
			s.damaged(p, err)
		}
	}
	s.remove(fd)
}

func (s *Server) remove(fd int) {
	if p := s.processes[fd]; p.buffer != nil {
		atomic.StoreUint32(&p.buffer.header.closed, 1)
		s.consumer.forget(p, sys.BootNs())
		s.publisher.remove(p.buffer.header)
		_ = unix.Munmap(p.buffer.memory)
	}
	s.contacts.Store(s.processes[fd].pid, disconnected)
	delete(s.processes, fd)
	// Closing is not enough: a child that we are starting holds a copy until it execs.
	_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, fd, nil)
	closeAll(fd)
}

// finish takes the last packets of every process, also of those that ended before they were accepted.
func (s *Server) finish() {
	s.accept()
	closeAll(s.listener)
	for fd := range s.processes {
		s.receive(fd)
	}
	s.catchUp()
	for fd := range s.processes {
		s.hangUp(fd)
	}
	s.consumer.flushAll()
}
