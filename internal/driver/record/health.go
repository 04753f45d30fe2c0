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
		if k := u.running(); k != nil {
			s.Running = append(s.Running,
				live.Dispatch{GPU: u.gpu.Index, PID: u.simulated.Load().PID(), Name: k.Name, SinceNs: k.BeginNs})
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
	type doubt struct {
		code string
		gpu  int
	}
	lastSeen := map[doubt]time.Time{}
	r.every(live.Present/2, func() {
		for _, f := range r.present().Findings {
			gpus, news := f.GPUs, false
			if len(gpus) == 0 {
				gpus = []int{-1}
			}
			for _, gpu := range gpus {
				news = news || time.Since(lastSeen[doubt{f.Code, gpu}]) > repeatPeriod
				lastSeen[doubt{f.Code, gpu}] = time.Now()
			}
			if news && !f.Told {
				r.console.Warnf("%v", f)
			}
		}
	})
}

// findRunning asks the application's processes for their oldest kernels that have not ended.
func (r *recorder) findRunning() {
	var running []live.Dispatch
	for _, k := range r.server.Running() {
		running = append(running, live.Dispatch{GPU: k.GPU, PID: k.PID, Name: k.Name, SinceNs: k.SinceNs})
	}
	r.unfinished.Store(&running)
}

// running returns the kernel of a simulated GPU, which has no application to ask, or nil.
func (u *unit) running() *sim.Dispatch {
	if device := u.simulated.Load(); device != nil && !u.recorder.NoKernels && !u.recorder.NoTrace {
		return device.Running()
	}
	return nil
}
