package inapp

import (
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// catchUpTimeout bounds the wait for a process that is stopped or starved.
const catchUpTimeout = 500 * time.Millisecond

// Unfinished is kernels that have been launched, and are running or queued.
type Unfinished struct {
	Count int64
	// Oldest is the name of the first of them in some process, if it is known.
	Oldest string
}

func (u *Unfinished) add(p *process) {
	count := p.unfinished()
	u.Count += count
	if count > 0 && u.Oldest == "" {
		u.Oldest = p.oldest
	}
}

// Sync delivers all that has ended by now, and returns what has not: the open ranges, as if they
// ended now, and the kernels. It must not be called from a handler.
func (s *Server) Sync() (ranges []capture.Marker, kernels Unfinished) {
	s.call(func() {
		s.catchUp()
		ranges = s.openRanges()
		for _, p := range s.processes {
			if p.buffer != nil {
				kernels.add(p)
				p.oldest = ""
			}
		}
	})
	return ranges, kernels
}

// Open is Sync for ranges alone, and asks nothing of the application. It returns nil only after Close.
func (s *Server) Open() (ranges []capture.Marker) {
	s.call(func() {
		s.drainAll()
		s.consumer.flush()
		ranges = s.openRanges()
	})
	return ranges
}

func (s *Server) openRanges() []capture.Marker {
	ranges, now := []capture.Marker{}, sys.BootNs()
	for _, p := range s.processes {
		for _, open := range p.ranges {
			if p.buffer != nil {
				open.EndNs = max(now, open.BeginNs)
				ranges = append(ranges, open)
			}
		}
	}
	return ranges
}

// catchUp has each process send the kernels that have finished, and delivers them.
func (s *Server) catchUp() {
	s.drainAll()
	for _, p := range s.processes {
		if p.buffer != nil && p.unfinished() > 0 {
			atomic.AddUint32(&p.buffer.header.reportsAsked, 1)
		}
	}
	for deadline := time.Now().Add(catchUpTimeout); s.awaitsAnswer() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	s.drainAll()
	s.consumer.flushAll()
}

// awaitsAnswer reports whether a process that is still there has yet to answer catchUp.
func (s *Server) awaitsAnswer() bool {
	for fd := range s.processes {
		s.receive(fd)
	}
	for _, p := range s.processes {
		if p.buffer == nil {
			continue
		}
		if h := p.buffer.header; atomic.LoadUint32(&h.reportsDone) != atomic.LoadUint32(&h.reportsAsked) {
			return true
		}
	}
	return false
}
