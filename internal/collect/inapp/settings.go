package inapp

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Never is the value of Settings.TimedFromNs while nobody knows when sampling will resume.
const Never = math.MaxInt64

// Settings tell the library what the recorder needs, so that it does no more than that to the
// application. With the zero value it times every kernel and switches counting on in every queue.
type Settings struct {
	// NoKernels leaves the application's packets alone. A process reads it once, as its runtime starts.
	NoKernels bool
	// TimedFromNs is 0 while the GPUs are sampled, and otherwise when they next will be. Kernels that
	// will have run before then are not timed.
	TimedFromNs int64
	// GPUs are those whose kernels' times Handlers.Clock converts.
	GPUs []RecordedGPU
}

// RecordedGPU is a GPU that the recorder samples.
type RecordedGPU struct {
	// ID is the driver's gpu_id.
	ID uint32
	// Locked says that the profiler lock has switched counting on, so the library need not.
	Locked bool
}

// publisher copies the settings into the header of every process. It has a lock of its own, so that a
// change takes effect at once, even while a handler keeps the server's goroutine busy.
type publisher struct {
	mu       sync.Mutex
	settings Settings
	headers  map[*header]bool
}

// Configure changes the settings. Every process has them when it returns. Any goroutine may call it,
// a handler included. Calls of change do not overlap.
func (s *Server) Configure(change func(*Settings)) {
	p := &s.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.settings)
	for h := range p.headers {
		p.settings.writeTo(h)
	}
}

func (p *publisher) add(h *header) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.headers == nil {
		p.headers = map[*header]bool{}
	}
	p.headers[h] = true
	p.settings.writeTo(h)
}

// remove must be called before the header is unmapped.
func (p *publisher) remove(h *header) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.headers, h)
}

func (p *publisher) records(gpuID uint32) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.settings.GPUs, func(gpu RecordedGPU) bool { return gpu.ID == gpuID })
}

func (s *Settings) writeTo(h *header) {
	for i, gpu := range s.GPUs[:min(len(s.GPUs), maxGPUs)] {
		entry := gpu.ID
		if gpu.Locked {
			entry |= gpuLocked
		}
		atomic.StoreUint32(&h.gpus[i], entry)
	}
	if s.NoKernels {
		atomic.StoreUint32(&h.noKernels, 1)
	}
	atomic.StoreInt64(&h.timedFromNs, s.TimedFromNs)
	atomic.StoreUint32(&h.configured, 1)
}
