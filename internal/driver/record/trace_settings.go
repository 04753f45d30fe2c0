package record

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/spm"
)

// announce tells the in-app library that the unit's GPU is recorded, and whether it has the profiler lock.
// From then on that GPU's kernels come in ticks, so the unit's clock is first given a reading to go by.
func (u *unit) announce() {
	server := u.recorder.server
	if server == nil || u.gpu.Simulated {
		return
	}
	ticks, ns, _, err := u.device.Clock()
	if err != nil {
		return // Sampling will fail for the same reason, and say so.
	}
	u.describer.Clock.Anchor(spm.ClockPair{Ticks: ticks, Ns: ns})
	server.Configure(func(s *inapp.Settings) {
		s.GPUs = slices.DeleteFunc(s.GPUs, func(g inapp.RecordedGPU) bool { return g.ID == u.gpu.ID })
		s.GPUs = append(s.GPUs, inapp.RecordedGPU{ID: u.gpu.ID, Locked: u.recording.Unlocked() == nil})
	})
}

// steerTiming tells the in-app library when kernels are next to be timed. A unit calls it before it starts
// to sample and after it has stopped, so kernels are timed whenever any GPU is sampled.
func (r *recorder) steerTiming() {
	if r.server != nil {
		r.server.Configure(func(s *inapp.Settings) { s.TimedFromNs = r.nextSampledNs() })
	}
}

// nextSampledNs returns 0 while any GPU is sampled or is about to be, and otherwise when one next will be.
func (r *recorder) nextSampledNs() int64 {
	if r.wanted() || slices.ContainsFunc(r.units, func(u *unit) bool { return u.sampling.Load() }) {
		return 0
	}
	if r.paused.Load() || r.began == 0 {
		return inapp.Never
	}
	switch on, next, over := r.Schedule.At(r.elapsed()); {
	case over:
		return inapp.Never
	case on:
		return 0
	default:
		return r.began + int64(next)
	}
}

// maxUntracedNamed is how many untraced processes get a warning of their own. The rest are counted.
const maxUntracedNamed = 5

// watchForUntraced warns of each process of the application that uses a recorded GPU without the library.
func (r *recorder) watchForUntraced() {
	if !slices.ContainsFunc(r.GPUs, func(gpu host.GPU) bool { return !gpu.Simulated }) {
		return
	}
	warn := func(format string, args ...any) {
		r.records.note(capture.Note{
			GPU: -1, Code: capture.NoteTraceAbsent, Warning: true, Text: fmt.Sprintf(format, args...),
		})
	}
	found := 0
	stop := r.server.WatchForUntraced(func(p inapp.Untraced) {
		if found++; found <= maxUntracedNamed {
			warn("process %d (%q) used the GPU without rocspm's library, so its kernels and markers are missing, "+
				"and without CAP_PERFMON its work may not be counted; if its environment is cleared, as by env -i or "+
				"sudo, pass on LD_PRELOAD and ROCSPM_CHANNEL or start rocspm there; a static program cannot be traced",
				p.PID, p.Name)
		}
	})
	r.stopWatch = sync.OnceFunc(func() {
		stop()
		if found > maxUntracedNamed {
			warn("%d more processes used the GPU without rocspm's library", found-maxUntracedNamed)
		}
	})
}

// closeServer ends the channel to the application, and then the watch for processes that never used it.
func (r *recorder) closeServer() (inapp.Stats, error) {
	stats, err := r.server.Close()
	if r.stopWatch != nil {
		r.stopWatch()
	}
	return stats, err
}
