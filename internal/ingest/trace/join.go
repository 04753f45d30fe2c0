// Package trace joins other tools' traces to a capture, whatever their format. It finds each kernel's GPU
// and launch, drops what cannot be right, and checks the clocks. Its memory does not grow with the files.
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// Limits on a trace. Threads beyond theirs only stop telling their process.
const (
	MaxTime = 1 << 61
	MaxName = 1 << 20

	maxAgents    = 1024
	maxProcesses = 1 << 16
	maxThreads   = 1 << 16
)

var (
	errAgents    = errors.New("there are more agents than the limit of 1,024")
	errProcesses = errors.New("there are more processes than the limit of 65,536")
	errName      = errors.New("a name is longer than the limit of 1 MiB")
)

// Join gathers the files that go with one capture: first those of kernels, then those of markers.
// It must be closed.
type Join struct {
	ctx    context.Context
	header *capture.Header
	yield  func(*capture.Trace) error
	trace  capture.Trace
	notes  []string
	err    error

	recorded extent // the capture's samples
	known    extent // those, and the kernels of the files that were accepted

	names      spill.Texts
	dispatches spill.Sorter[dispatch] // by beginning
	copies     spill.List[transfer]
	anchors    spill.Sorter[anchor]
	agents     map[Agent]int32
	sources    map[sourceKey]int32
	threads    map[int32]int32 // from each thread that launched a kernel to its source
	pids       []int32         // by source; 0 if unknown
	processes  map[int32]int64 // numbers the pids of the markers and calls
	anchored   bool            // anchors has some
	unthreaded bool            // some kernel trace names no threads

	early    int64 // kernels that begin before their launch
	earliest int64 // by how much, at most
}

// dispatch is a Dispatch that a Sorter can hold.
type dispatch struct {
	name, operator                  spill.Text
	begin, end, launch, correlation int64
	queue                           uint64
	grid, workgroup                 [3]uint32
	resources                       capture.Resources
	agent, source, tid              int32
	estimated                       bool
}

// transfer is a capture.MemoryCopy that a List can hold.
type transfer struct {
	name              spill.Text
	bytes, begin, end int64
	agent             Agent
}

// NewJoin prepares to lend events to yield. whole is the summary of the capture.
func NewJoin(ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error) *Join {
	recorded := extent{whole.FirstNs, whole.LastNs, whole.Samples > 0}
	j := &Join{
		ctx: ctx, header: h, yield: yield, recorded: recorded, known: recorded,
		agents: map[Agent]int32{}, sources: map[sourceKey]int32{},
		threads: map[int32]int32{}, processes: map[int32]int64{},
	}
	j.dispatches.Tie = compareDispatches
	return j
}

// Close frees the temporary files.
func (j *Join) Close() {
	j.names.Close()
	j.dispatches.Close()
	j.copies.Close()
	j.anchors.Close()
}

func (j *Join) fail(err error) {
	if j.err == nil {
		j.err = err
	}
}

func (j *Join) notef(format string, args ...any) {
	j.notes = append(j.notes, fmt.Sprintf(format, args...))
}

// added yields the events if there are enough.
func (j *Join) added() {
	const batch = 256
	if t := &j.trace; len(t.Kernels)+len(t.Markers)+len(t.Operators)+len(t.Copies) >= batch {
		j.flush()
	}
}

func (j *Join) flush() {
	t := &j.trace
	if j.check() == nil {
		j.fail(j.yield(t))
	}
	t.Kernels, t.Markers, t.Operators, t.Copies = t.Kernels[:0], t.Markers[:0], t.Operators[:0], t.Copies[:0]
}

// check returns the first failure.
func (j *Join) check() error {
	j.fail(j.names.Err())
	j.fail(j.dispatches.Err())
	j.fail(j.copies.Err())
	j.fail(j.anchors.Err())
	if j.ctx.Err() != nil {
		j.fail(context.Cause(j.ctx))
	}
	return j.err
}

// Finish yields the kernels and copies, and returns notes for the user. given is what the user said of
// agents: a Device.Index, or -1 for a GPU that was not recorded.
func (j *Join) Finish(given map[Agent]int) (notes []string, err error) {
	gpus, note, err := resolve(j.agents, given, j.header)
	if err != nil {
		return nil, err
	}
	if note != "" {
		j.notes = append(j.notes, note)
	}
	j.yieldKernels(gpus)
	j.yieldCopies(gpus)
	j.flush()
	if j.early > 0 {
		j.notef("The trace's GPU and host clocks disagree by %s or more: it shows %s beginning before the launch. "+
			"Counters may be credited that much off.", text.Duration(j.earliest), text.Plural(int(j.early), "kernel"))
	}
	return j.notes, j.err
}

// compareDispatches orders those that begin together, so that repeats are neighbours.
func compareDispatches(a, b *dispatch) int {
	return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.agent, b.agent), cmp.Compare(a.queue, b.queue),
		cmp.Compare(a.tid, b.tid), cmp.Compare(a.correlation, b.correlation))
}

// repeats reports whether two rows are one dispatch. Formats spell names in their own ways, so a name
// counts only where there is no correlation id.
func (j *Join) repeats(a, b *dispatch) bool {
	return a.begin == b.begin && compareDispatches(a, b) == 0 &&
		(a.correlation > 0 || j.names.Get(a.name) == j.names.Get(b.name))
}

func (j *Join) yieldKernels(gpus []int) {
	if len(j.pids) == 1 && j.pids[0] == 0 && len(j.processes) == 1 && j.unthreaded {
		for pid := range j.processes {
			j.pids[0] = pid
		}
	}
	var undated spill.Sorter[dispatch]
	defer undated.Close()
	var last dispatch
	var repeats int
	all := j.dispatches.Sorted()
	for item := all.Next(); item != nil && j.err == nil; item = all.Next() {
		switch d := &item.Value; {
		case j.repeats(&last, d):
			repeats++
		case d.launch != 0:
			j.yieldKernel(d, gpus)
		case j.anchored:
			undated.Add(j.launchKey(d), *d)
		default:
			d.launch, d.estimated = d.begin, true
			j.yieldKernel(d, gpus)
		}
		last = item.Value
	}
	if repeats > 0 {
		j.notef("Each dispatch was counted once: the trace repeats them in %s, "+
			"as a counter collection does for every counter.", text.Plural(repeats, "more row"))
	}
	e := estimator{anchors: j.anchors.Sorted(), before: spill.Item[anchor]{Key: -1}}
	e.after = e.anchors.Next()
	all = undated.Sorted()
	for item := all.Next(); item != nil && j.err == nil; item = all.Next() {
		d := &item.Value
		d.launch, d.estimated = e.launch(item.Key, d)
		j.yieldKernel(d, gpus)
	}
	j.fail(undated.Err())
}

func (j *Join) yieldKernel(d *dispatch, gpus []int) {
	if d.launch > d.begin {
		j.early++
		j.earliest = max(j.earliest, d.launch-d.begin)
	}
	j.trace.Kernels = append(j.trace.Kernels, capture.Kernel{
		Name: j.names.Get(d.name), Operator: j.names.Get(d.operator),
		GPU: gpus[d.agent], PID: int(j.pids[d.source]), TID: int(d.tid),
		Queue: d.queue, Grid: d.grid, Workgroup: d.workgroup, Resources: d.resources,
		LaunchNs: d.launch, LaunchEstimated: d.estimated, BeginNs: d.begin, EndNs: d.end,
	})
	j.added()
}

// yieldCopies places an agent as its kernels were placed or, if it ran none, by its number.
func (j *Join) yieldCopies(gpus []int) {
	for all := j.copies.Read(); all.Peek() != nil && j.err == nil; all.Skip() {
		c := all.Peek()
		gpu := -1
		if id, known := j.agents[c.agent]; known {
			gpu = gpus[id]
		} else if at := slices.IndexFunc(j.header.Devices, c.agent.is); at >= 0 {
			gpu = j.header.Devices[at].Index
		}
		j.trace.Copies = append(j.trace.Copies, capture.MemoryCopy{
			Name: j.names.Get(c.name), GPU: gpu, Bytes: c.bytes, BeginNs: c.begin, EndNs: c.end,
		})
		j.added()
	}
}
