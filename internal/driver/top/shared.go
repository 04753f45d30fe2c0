package top

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/reduce/live"
	screen "github.com/rocspm/rocspm/internal/write/top"
)

// vacancy is how long no process may hold any of the GPUs before top takes their exporter to have ended. It is longer
// than an exporter needs to take a GPU back.
const vacancy = 3 * time.Second

// sharedFigures reads what an exporter or another top, of any user, tells those who may use its GPUs.
type sharedFigures struct {
	gpus []host.GPU
	// pid is that of the process that has last told of a GPU, and heldAt is when any was last held.
	pid    int
	heldAt time.Time
}

// findShared returns nil unless something tells of one of the GPUs.
func findShared(machine host.Options) *sharedFigures {
	gpus, _, _ := machine.Select() // a recorder of top's own will give the error
	told := func(gpu host.GPU) bool {
		_, err := host.Figures(gpu, &live.Snapshot{})
		return err == nil
	}
	if !slices.ContainsFunc(gpus, told) {
		return nil
	}
	return &sharedFigures{gpus: gpus, heldAt: time.Now()}
}

func (s *sharedFigures) read() (*screen.Frame, error) {
	frame := screen.NewFrame("")
	for _, gpu := range s.gpus {
		var snapshot live.Snapshot
		pid, err := host.Figures(gpu, &snapshot)
		if !errors.Is(err, host.ErrNotHeld) {
			s.heldAt = time.Now()
		}
		if err != nil {
			snapshot = live.Snapshot{Simulated: gpu.Simulated, GPUs: []live.GPU{{
				Index: gpu.Index, Model: gpu.Product.Name, Now: live.NewNow(), Health: live.Lent,
				Approximate: map[string]string{}, Users: []capture.Process{},
				Absence: fmt.Sprintf("%v is not shown, because %v", gpu, err),
			}}}
		} else {
			s.pid = pid
		}
		for i := range snapshot.GPUs { // The holder may see more GPUs than this process, and so number them otherwise.
			snapshot.GPUs[i].Index = gpu.Index
		}
		for i := range snapshot.Findings {
			snapshot.Findings[i].GPUs = []int{gpu.Index}
		}
		frame.Add(&snapshot)
	}
	if time.Since(s.heldAt) > vacancy {
		return nil, errDone
	}
	frame.Source = fmt.Sprintf("sampled by process %d", s.pid)
	return frame, nil
}
