// Package tracer learns what an application does on the GPU. A small C library, preloaded into it,
// switches counting on in its queues and reports its kernels and ROCTx markers through shared
// memory. This package builds that library and receives its reports.
package tracer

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

	"github.com/rocspm/rocspm/internal/boottime"
	"github.com/rocspm/rocspm/internal/capture"
)

// Handlers receive what applications report. They are all called from one goroutine, and any may
// be nil. While one is busy the applications run on, and drop what their buffers cannot hold.
type Handlers struct {
	// Trace is lent a batch of events until it returns. The names in it may be kept.
	Trace func(*capture.Trace)
	// GPU gives the index of the GPU with the driver's gpu_id, or -1 if it is not recorded.
	GPU func(id uint32) int
	// Control is called for roctxProfilerPause and roctxProfilerResume.
	Control func(pause bool)
	// Notice tells of something that will be missing from the trace, once for each code.
	Notice func(code, text string)
}

// Stats sums up a Server's work.
type Stats struct {
	Processes      int // that registered; one that has nothing to report never does
	Runtimes       int // of those, the ones whose HSA runtime loaded the library as a tool
	Queues         int // that they made
	CountingQueues int // of those, the ones in which counting was switched on
	Events         int64
	Dropped        int64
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
	listener, epoll, quit int
	processes             map[int]*process // by socket
	consumer              *consumer
	done                  chan error
	close                 func() error
}

// Listen starts a server that processes of the same user can reach.
func Listen(h Handlers) (*Server, error) { return listen(h, os.Geteuid()) }

func listen(h Handlers, uid int) (*Server, error) {
	s := &Server{
		address: "@rocspm-" + rand.Text(), uid: uid, listener: -1, epoll: -1, quit: -1,
		processes: map[int]*process{}, consumer: newConsumer(h), done: make(chan error, 1),
	}
	if err := s.open(); err != nil {
		closeAll(s.listener, s.epoll, s.quit)
		return nil, fmt.Errorf("opening the channel for the application's kernels and markers: %w", err)
	}
	s.close = sync.OnceValue(func() error {
		defer closeAll(s.epoll, s.quit)
		if _, err := unix.Write(s.quit, binary.NativeEndian.AppendUint64(nil, 1)); err != nil {
			return err
		}
		return <-s.done
	})
	go func() {
		err := s.run()
		s.finish()
		s.done <- err
	}()
	return s, nil
}

// open makes an abstract socket, which leaves no file behind when the recorder is killed.
func (s *Server) open() (err error) {
	if s.listener, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
		return err
	}
	if s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	if s.quit, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return err
	}
	return errors.Join(unix.Bind(s.listener, &unix.SockaddrUnix{Name: s.address}), unix.Listen(s.listener, maxProcesses),
		s.watch(s.listener, unix.EPOLLET), s.watch(s.quit, 0))
}

func (s *Server) watch(fd int, flags uint32) error {
	return unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | flags, Fd: int32(fd)})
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
	err := s.close()
	return s.consumer.stats, err
}

func (s *Server) run() error {
	events := make([]unix.EpollEvent, 64)
	var lastBusy, lastFlush time.Time
	for {
		timeout := int(lookEvery.Milliseconds())
		if time.Since(lastBusy) > sleepAfter && s.askForDoorbells() {
			s.consumer.flush()
			timeout = -1
		}
		n, err := unix.EpollWait(s.epoll, events, timeout)
		if err != nil && err != unix.EINTR {
			return fmt.Errorf("waiting for the application's kernels and markers: %w", err)
		}
		for _, event := range events[:max(n, 0)] {
			switch fd := int(event.Fd); fd {
			case s.quit:
				return nil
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
}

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
		if busy = busy || some; err != nil {
			s.damaged(p, err)
			s.remove(fd)
		}
	}
	return busy
}

func (s *Server) damaged(p *process, err error) {
	s.consumer.notice("trace_damaged", "process %d overwrote its trace buffer (%v), so its later kernels and markers are missing; "+
		"look for a stray write in the application", p.pid, err)
}

// hangUp takes a process's last packets.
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
		s.consumer.forget(p, boottime.Now())
		_ = unix.Munmap(p.buffer.memory)
	}
	delete(s.processes, fd)
	// Closing is not enough: a child that we are starting holds a copy until it execs.
	_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, fd, nil)
	closeAll(fd)
}

// finish also hears the processes that came and went before they were accepted.
func (s *Server) finish() {
	s.accept()
	closeAll(s.listener)
	for fd := range s.processes {
		if s.receive(fd); s.processes[fd] != nil {
			s.hangUp(fd)
		}
	}
	s.consumer.flush()
}
