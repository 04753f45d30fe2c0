package inapp

import (
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// answerTime is twice the longest time for which the library's thread sleeps.
const answerTime = 20 * time.Millisecond

// Running is the oldest kernel that a process has launched, and that has not ended.
type Running struct {
	PID  int
	Name string
	// GPU is as Handlers.GPU gives it, or -1.
	GPU int
	// SinceNs is when the kernel was first seen to be the oldest. It is running, or is waiting for other work.
	SinceNs int64
}

// progress is what Running remembers of a process.
type progress struct {
	// running is the zero value if the process has no such kernel, or one of that name has ended since.
	running Running
	// oldestGPU is the driver's id of the GPU of process.oldest.
	oldestGPU uint32
}

// ended takes note of a kernel that has ended.
func (p *progress) ended(name string) {
	if name == p.running.Name {
		p.running = Running{}
	}
}

// Running asks each process for its oldest unfinished kernel. Unlike Sync it delivers nothing early, and it does not
// wait for a process that is stopped. It is meant to be called a few times a second.
func (s *Server) Running() (all []Running) {
	asked := false
	s.call(func() {
		for _, p := range s.processes {
			if p.buffer != nil && p.unfinished() > 0 {
				atomic.AddUint32(&p.buffer.header.reportsAsked, 1)
				asked = true
			}
		}
	})
	if !asked {
		return nil
	}
	time.Sleep(answerTime)
	s.call(func() {
		s.drainAll()
		for _, p := range s.processes {
			if p.buffer == nil || p.unfinished() == 0 {
				continue
			}
			if p.oldest != "" && p.oldest != p.running.Name {
				p.running = Running{PID: p.pid, Name: p.oldest, GPU: s.consumer.gpuOfOldest(p), SinceNs: sys.BootNs()}
			}
			if p.oldest = ""; p.running.Name != "" {
				all = append(all, p.running)
			}
		}
	})
	return all
}

func (c *consumer) gpuOfOldest(p *process) int {
	if c.handlers.GPU == nil {
		return -1
	}
	return c.handlers.GPU(p.oldestGPU)
}
