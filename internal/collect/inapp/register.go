package inapp

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/capture"
)

// accept takes the connections that are waiting.
func (s *Server) accept() {
	for range 2 * maxProcesses { // more than the backlog, but no endless stream of them
		fd, _, err := unix.Accept4(s.listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			if err != unix.EAGAIN {
				s.consumer.notice(capture.NoteTraceRefused, "a process could not be traced: %v; see ulimit -n", err)
			}
			return
		}
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			s.contacts.Store(int(peer.Pid), disconnected)
		}
		switch {
		case err != nil:
		case int(peer.Uid) != s.uid:
			s.consumer.notice(capture.NoteTraceUser, "process %d is not traced, because it runs as user %d "+
				"and rocspm as %d; run both as one user", peer.Pid, peer.Uid, s.uid)
		case len(s.processes) >= maxProcesses:
			s.consumer.notice(capture.NoteTraceRefused, "process %d is not traced: the limit is %d processes at once",
				peer.Pid, maxProcesses)
		case s.watch(fd, 0) == nil:
			s.processes[fd] = newProcess(int(peer.Pid))
			s.contacts.Store(int(peer.Pid), connected)
			continue
		}
		closeAll(fd)
	}
}

// receive reads a process's hello or a ring of its doorbell, or learns that it has gone.
func (s *Server) receive(fd int) {
	p := s.processes[fd]
	if p == nil { // it was removed while its event waited
		return
	}
	var data [64]byte
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(fd, data[:], control, unix.MSG_CMSG_CLOEXEC)
	if err == unix.EAGAIN || err == unix.EINTR {
		return
	}
	var files []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	defer closeAll(files...)
	switch {
	case p.buffer == nil:
		if !s.register(p, data[:max(n, 0)], files) {
			s.remove(fd)
		}
	case n <= 0:
		s.hangUp(fd)
	}
}

// register checks a process's first message: the magic number, its version and its buffer.
func (s *Server) register(p *process, hello []byte, files []int) bool {
	var err error
	switch {
	case len(hello) == 0:
		err = errors.New("it could not set up its buffer, which needs 16 MiB (see ulimit -f and -v)")
	case len(hello) < 8 || binary.NativeEndian.Uint32(hello) != channelMagic:
		err = errors.New("it does not speak rocspm's protocol")
	case binary.NativeEndian.Uint32(hello[4:]) != channelVersion:
		s.consumer.notice(capture.NoteTraceVersion, "process %d is not traced: its %s speaks version %d, "+
			"and this rocspm version %d; install both from one release, and take other copies out of LD_PRELOAD",
			p.pid, libraryName, binary.NativeEndian.Uint32(hello[4:]), channelVersion)
		return false
	case len(files) != 1:
		err = errors.New("its buffer did not arrive (see ulimit -n)")
	default:
		p.buffer, err = mapBuffer(files[0])
	}
	if err != nil {
		s.consumer.notice(capture.NoteTraceRefused, "process %d is not traced: %v", p.pid, err)
		return false
	}
	s.publisher.add(p.buffer.header)
	s.consumer.stats.Processes++
	return true
}
