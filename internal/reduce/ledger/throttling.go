package ledger

import "github.com/rocspm/rocspm/internal/reduce/events"

// Throttling is the shares of its time at work in which a GPU's power cap, and its limits on temperature, held its
// clock down. It is of the GPU and not of any kernel, since most kernels are far shorter than a reading.
type Throttling struct {
	Power, Heat float64
	// WorkNs is the time that they are shares of.
	WorkNs float64
}

// Share returns the greater of the two shares. The GPU was throttled for at least that.
func (t *Throttling) Share() float64 { return max(t.Power, t.Heat) }

// SetThrottling tells the ledger of one recording about a GPU, given its Device.Index.
func (l *Ledger) SetThrottling(gpu int, t *Throttling) {
	for _, b := range l.books {
		for _, g := range b.layout.GPUs {
			if g.Device.Index == gpu {
				g.throttling = t
			}
		}
	}
}

// Throttling returns that of each GPU on which a kernel ran, or nil unless all of them have told.
func (e *Entry) Throttling() (gpus []*Throttling) {
	seen := map[*Throttling]bool{}
	for _, a := range e.accounts {
		if a.Kind != events.Kernel || a.gpus()[0].throttling == nil {
			return nil
		}
		if t := a.gpus()[0].throttling; !seen[t] {
			gpus, seen[t] = append(gpus, t), true
		}
	}
	return gpus
}
