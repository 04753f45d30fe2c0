package inapp

import (
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// A kernel is reported sooner than the samples that were taken while it ran, and it is those samples
// that fix the line from ticks to nanoseconds. So a kernel waits for them, but no longer than maxTickWait.
const maxTickWait = 250 * time.Millisecond

// tickedKernel is a kernel whose begin and end are still in its GPU's ticks.
type tickedKernel struct {
	kernel     capture.Kernel
	begin, end uint64
	// dueNs is when it stops waiting. It is set by the first flush that the kernel meets.
	dueNs int64
}

// convertTicks moves kernels to the batch once their samples have come, or their wait is over, or at once
// if all is set.
func (c *consumer) convertTicks(all bool) {
	now := sys.BootNs()
	c.ticked = slices.DeleteFunc(c.ticked, func(t tickedKernel) bool {
		k := t.kernel
		endNs, final := c.handlers.Clock(k.GPU, t.end)
		if !final && !all && (t.dueNs == 0 || now < t.dueNs) {
			return false
		}
		k.EndNs = endNs
		k.BeginNs, _ = c.handlers.Clock(k.GPU, t.begin)
		c.addKernel(k)
		return true
	})
	for i := len(c.ticked) - 1; i >= 0 && c.ticked[i].dueNs == 0; i-- {
		c.ticked[i].dueNs = now + int64(maxTickWait)
	}
	c.tickedAtFlush = len(c.ticked)
}
