package ledger

import "github.com/rocspm/rocspm/internal/reduce/events"

// Throttling is the shares of its time at work in which a GPU's power cap, and its limits on temperature, held its
// clock down. It is of the GPU and not of any kernel, since most kernels are far shorter than a reading.
type Throttling struct{ Power, Heat float64 }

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

// Throttling returns that of the GPUs on which a kernel ran, each weighted by the kernel's time there.
// It returns nil unless all of them have told.
func (e *Entry) Throttling() *Throttling {
	var mean Throttling
	var all float64
	for _, a := range e.accounts {
		if a.Kind != events.Kernel || a.gpus()[0].throttling == nil {
			return nil
		}
		t, ns := a.gpus()[0].throttling, float64(a.BusyNs)
		mean.Power, mean.Heat, all = mean.Power+t.Power*ns, mean.Heat+t.Heat*ns, all+ns
	}
	if all == 0 {
		return nil
	}
	return &Throttling{mean.Power / all, mean.Heat / all}
}
