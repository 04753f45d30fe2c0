package record

import (
	"fmt"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

const (
	// runningPeriod is how often the application is asked what it is running.
	runningPeriod = 250 * time.Millisecond
	// repeatPeriod is how long a finding must have been gone to be printed again.
	repeatPeriod = 10 * time.Minute
)

// codeOutputStalled is that of the finding that a file has long been waiting in one write.
const codeOutputStalled = "output_stalled"

// status tells the monitor what only the recorder knows. Any goroutine may call it.
func (r *recorder) status() live.Status {
	s := live.Status{GPUs: map[int]live.DeviceStatus{}}
	for _, u := range r.units {
		s.GPUs[u.gpu.Index] = u.status()
		if k := u.running.Load(); k != nil && u.sampling.Load() && !r.NoKernels {
			s.Running = append(s.Running, live.Dispatch{GPU: u.gpu.Index, Name: k.Name, SinceNs: k.BeginNs})
		}
	}
	if running := r.unfinished.Load(); running != nil {
		s.Running = append(s.Running, *running...)
	}
	if why := r.filesEnded.Load(); why != nil {
		s.Faults = append(s.Faults, capture.Note{Code: why.Code, Text: filesEndedText(why.Text)})
	}
	if r.rotation != nil {
		if why := r.rotation.trouble.Load(); why != nil {
			s.Faults = append(s.Faults, *why)
		}
	}
	if r.growing().blocked(false) > patience {
		s.Faults = append(s.Faults, capture.Note{Code: codeOutputStalled, Text: fmt.Sprintf(
			"An output has taken no data for over %v. Its samples are summed until it does.", patience)})
	}
	return s
}

// watchHealth follows the kernels that are running, and has a service print the monitor's doubts as they arise.
func (r *recorder) watchHealth() {
	if r.present() == nil {
		return
	}
	if r.server != nil && !r.NoKernels {
		r.every(runningPeriod, r.findRunning)
	}
	if !r.isService() {
		return
	}
	lastSeen := map[string]time.Time{}
	r.every(live.Present/2, func() {
		for _, f := range r.present().Findings {
			key := fmt.Sprint(f.Code, f.GPUs)
			if f.Told {
				continue
			}
			if at, seen := lastSeen[key]; !seen || time.Since(at) > repeatPeriod {
				r.console.Warnf("%v", f)
			}
			lastSeen[key] = time.Now()
		}
	})
}

// findRunning asks the application's processes for their oldest kernels that have not ended.
func (r *recorder) findRunning() {
	var running []live.Dispatch
	for _, k := range r.server.Running() {
		running = append(running, live.Dispatch{GPU: max(k.GPU, -1), PID: k.PID, Name: k.Name, SinceNs: k.SinceNs})
	}
	r.unfinished.Store(&running)
}

// noteRunning keeps the kernel that a simulated GPU is running, if it tells.
func (u *unit) noteRunning() {
	if device, ok := u.device.(interface{ Running() *sim.Dispatch }); ok {
		u.running.Store(device.Running())
	}
}
