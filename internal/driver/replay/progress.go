package replay

import (
	"sync"

	"github.com/rocspm/rocspm/internal/base/term"
)

// runProgress shows on one line how far the recordings of a run have been read, several at a time.
type runProgress struct {
	mu sync.Mutex
	// line may be nil.
	line *term.Progress
	// done and total have the bytes of each recording. A total is 0 until it is known.
	done, total []int64
}

// of returns the function that is told of one recording, or nil if nothing is shown.
func (p *runProgress) of(recording int) func(done, total int64) {
	if p.line == nil {
		return nil
	}
	return func(done, total int64) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.done[recording], p.total[recording] = done, total
		var allDone, allTotal, known int64
		for i := range p.done {
			allDone, allTotal, known = allDone+p.done[i], allTotal+p.total[i], known+min(p.total[i], 1)
		}
		// Those that have not begun are taken to be like the others.
		p.line.Bytes("Reading", allDone, allTotal*int64(len(p.done))/max(known, 1))
	}
}

func (p *runProgress) clear() {
	if p.line != nil {
		p.line.Clear()
	}
}
