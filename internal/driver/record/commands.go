package record

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/ctl"
	"github.com/rocspm/rocspm/internal/write"
)

// settleTimeout is how long a command waits for the GPUs to obey it.
const settleTimeout = 15 * time.Second

// serveCommands lets rocspm ctl reach the recording.
func (r *recorder) serveCommands() {
	if r.isolated() {
		return
	}
	r.claim.Load().Publish(func(gpu int) any { return r.present().Only(gpu) })
	var err error
	if r.commands, err = host.ServeControl(r.serve); err != nil {
		r.console.Warnf("'rocspm ctl' cannot reach this recording: %v", err)
	}
}

// serve carries out a command of rocspm ctl. Any goroutine may call it.
func (r *recorder) serve(command string, reply func(any)) {
	r.serving.RLock() // the process must not end between a stop and its answer
	defer r.serving.RUnlock()
	files, err := r.Outputs, error(nil)
	if r.rotation != nil {
		files = r.rotation.paths()
	}
	switch command {
	case host.Pause, host.Resume:
		r.pause(command == host.Pause)
		err = r.settle()
	case host.Snapshot:
		files, err = r.snapshot()
	case host.Stop:
		r.askStop()
		<-r.finished
		err = r.failure
	case host.Status:
	default:
		err = fmt.Errorf("this recorder does not know the command %q", command)
	}
	answer := host.Reply{
		PID: os.Getpid(), State: r.state(), Samples: r.tally.samples.Load(), LostSamples: r.tally.lost.Load(),
		Files: append([]string{}, files...), Goroutines: runtime.NumGoroutine(), Viewer: r.OnlyLive,
	}
	for _, u := range r.units {
		answer.GPUs = append(answer.GPUs, u.gpu.Index)
	}
	for i, path := range files { // the client's folder is not ours
		if whole, err := filepath.Abs(path); err == nil && path != write.Stdout {
			answer.Files[i] = whole
		}
	}
	if err != nil {
		answer.Error = err.Error()
	}
	if command == host.Status {
		reply(ctl.Reply{Reply: answer, Live: r.present()})
	} else {
		reply(answer)
	}
}

func (r *recorder) state() string {
	select {
	case <-r.unitsDone:
		return "stopped"
	default:
	}
	switch {
	case r.paused.Load():
		return "paused"
	case !r.scheduled.Load():
		return "waiting"
	}
	return "recording"
}

// wanted reports whether the units are to be sampling.
func (r *recorder) wanted() bool { return r.scheduled.Load() && !r.paused.Load() }

// pause stops or restarts sampling, without waiting. Any goroutine may call it.
func (r *recorder) pause(paused bool) {
	r.paused.Store(paused)
	r.steer()
}

// steer has the units look at what is wanted.
func (r *recorder) steer() {
	for _, u := range r.units {
		select {
		case u.wake <- struct{}{}:
		default:
		}
	}
}

// settle waits until every GPU that still works does what is wanted.
func (r *recorder) settle() error {
	deadline := time.Now().Add(settleTimeout)
	for _, u := range r.units {
		for u.sampling.Load() != r.wanted() && !u.ended.Load() && u.absence.Load() == nil {
			if time.Now().After(deadline) {
				return fmt.Errorf("%v has not obeyed in %v; an output may have stalled", u.gpu, settleTimeout)
			}
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

func (r *recorder) closeCommands() {
	if r.commands != nil {
		_ = r.commands.Close() // a listener holds no data
	}
	if r.exporter != nil {
		_ = r.exporter.Close() // nor does this
	}
}
