package inapp

import (
	"fmt"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/capture"
)

// traceElsewhere is the cure that ends most of these messages.
const traceElsewhere = "; to name them, give another tool's trace to 'rocspm report --kernel-trace'"

// queueProblems says what each enum queue_problem means for a process's kernels.
var queueProblems = [...]string{
	"uses a queue that was made in a way that this rocspm does not know, so its kernels are missing, " +
		"and counting is not switched on in it" + traceElsewhere,
	"has more queues than can be traced, so some kernels are missing" + traceElsewhere,
	"made a queue with flags that this rocspm does not know, so that queue's kernels are missing" + traceElsewhere,
	"drives a queue without the runtime, or a tool that came later does, so that queue's kernels are missing " +
		"from then on" + traceElsewhere,
	"has its queues wrapped by another tool; while that tool traces, it may give rocspm the times of its own " +
		"packets for those of the kernels, so give its trace to 'rocspm report --kernel-trace'",
	"had kernels queued when sampling began; they were launched without being timed, so they are not listed, " +
		"and their time looks like a gap",
}

// queueProblemCodes are the codes of the notices about queueProblems.
var queueProblemCodes = [len(queueProblems)]string{capture.NoteTraceUnseen, capture.NoteTraceQueue,
	capture.NoteTraceRing, capture.NoteTraceBypassed, capture.NoteTraceWrapped, capture.NoteTraceQueuedEarly}

// control handles a request to pause or resume, or a problem that the library reports.
func (c *consumer) control(p *process, packet *packet, text []byte) error {
	value := packet.message().id
	switch {
	case packet.kind == controlResume:
		c.sampled[p] = true
		c.pauseAsked = false
		c.steer(false)
		atomic.StoreUint32(&p.buffer.header.resumed, value)
	case packet.kind == controlPause:
		c.pauseAsked = true
		c.sampled[p] = true
		if value == 0 {
			c.release(p)
		}
	case packet.kind == controlKernelsDone:
		c.release(p)
	case packet.kind == controlOldestKernel:
		p.oldest, p.oldestGPU = string(text), value
	case packet.kind == controlUnknownTable:
		c.notice(capture.NoteTraceRuntime, "process %d has a ROCm runtime whose API table this rocspm does not know, "+
			"so its kernels are missing and counting is not switched on from inside it"+traceElsewhere, p.pid)
	case packet.kind == controlQueueProblem && int(value) < len(queueProblems):
		c.notice(queueProblemCodes[value], "process %d %s", p.pid, queueProblems[value])
	default:
		return fmt.Errorf("a control message of kind %d", packet.kind)
	}
	return nil
}

// release says that a process needs no more sampling. The last one to do so lets a pause take effect.
func (c *consumer) release(p *process) {
	delete(c.sampled, p)
	if c.pauseAsked && len(c.sampled) == 0 {
		c.pauseAsked = false
		c.steer(true)
	}
}

func (c *consumer) steer(pause bool) {
	if c.handlers.Control != nil {
		c.handlers.Control(pause)
	}
}
