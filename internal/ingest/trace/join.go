// Package trace joins other tools' traces to a capture, whatever their format.
//
// A Join collects all the files that go with one capture. For each, the reader of its format passes events to a
// File, which drops those with impossible times and checks that the file is from the same run as the capture.
// Markers are passed on at once. Kernels and copies wait in temporary files, so memory does not grow with the
// traces.
//
// Join.Finish then matches each agent, which is a trace's name for a GPU, to a GPU of the capture (agent.go).
// It removes repeated dispatches, estimates the launch times that the trace does not give (launch.go), and
// passes on the kernels and copies.
//
// Real traces are often wrong, so they are checked: for another host's name (host.go), launch sizes that no GPU
// can run (size.go), ends that were stamped late (late.go), and graph kernels that bear each other's names
// (misnamed.go). What is wrong is corrected or made unknown before any output sees it, and becomes a finding.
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

// Limits on a trace. Exceeding maxThreads is no error: further threads just do not help to find a kernel's pid.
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

// Join collects the files that go with one capture. The kernel traces must be read before the marker traces. It
// must be closed.
type Join struct {
	ctx    context.Context
	header *capture.Header
	yield  func(*capture.Trace) error
	// given holds the user's --agent flags: each value is a Device.Index, or -1 for a GPU that was not recorded.
	given map[Agent]int
	// trace is the batch of events that is yielded next.
	trace capture.Trace
	notes []string
	err   error

	// recorded is the time that the capture's samples cover.
	recorded timeRange
	// known also covers the kernels of the files that have been read.
	known timeRange

	names spill.Texts
	// dispatches is sorted by the time at which each begins.
	dispatches spill.Sorter[storedDispatch]
	copies     spill.List[storedCopy]
	// correlations is sorted by sortKey.
	correlations spill.Sorter[correlationTime]
	// agents numbers the agents that ran kernels, and sources numbers the sources of kernels.
	agents  map[Agent]int32
	sources map[sourceKey]int32
	// threads maps each thread that launched a kernel to that kernel's source.
	threads map[int32]int32
	// pids has the process id of each source, or 0 while that is unknown.
	pids []int32
	// processes numbers the pids of the markers and API calls.
	processes map[int32]int64
	// hasCorrelations is true if correlations is not empty.
	hasCorrelations bool
	// lacksThreadIDs is true if some kernel trace does not say which threads launched its kernels.
	lacksThreadIDs bool

	// repeated counts the rows that repeat a dispatch.
	repeated int
	// earlyKernels counts the kernels that begin before their launch, which shows that the trace's clocks
	// disagree.
	earlyKernels int64
	// maxEarlyNs is the longest time by which one of them does.
	maxEarlyNs int64
}

// storedDispatch is a Dispatch without pointers, so that a Sorter can hold it.
type storedDispatch struct {
	name, operator                  spill.Text
	begin, end, launch, correlation int64
	queue                           uint64
	grid, workgroup                 [3]uint32
	resources                       capture.Resources
	agent, source, tid              int32
	estimated, queueUnknown         bool
}

// foreignAgent is the agent of a dispatch on another host.
const foreignAgent = -1

// storedCopy is a capture.MemoryCopy without pointers, so that a List can hold it.
type storedCopy struct {
	name              spill.Text
	bytes, begin, end int64
	agent             Agent
}

// NewJoin returns a Join that passes batches of events to yield. A batch is valid only during the call. whole
// is the summary of the capture, and given holds the user's --agent flags.
func NewJoin(
	ctx context.Context, h *capture.Header, whole *capture.Summary, given map[Agent]int,
	yield func(*capture.Trace) error,
) *Join {
	recorded := timeRange{whole.FirstNs, whole.LastNs, whole.Samples > 0}
	j := &Join{
		ctx: ctx, header: h, yield: yield, given: given, recorded: recorded, known: recorded,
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
	j.correlations.Close()
}

func (j *Join) fail(err error) {
	if j.err == nil {
		j.err = err
	}
}

func (j *Join) notef(format string, args ...any) {
	j.notes = append(j.notes, fmt.Sprintf(format, args...))
}

// find adds a finding to the next batch, unless that has it already.
func (j *Join) find(code string, warning bool, format string, args ...any) {
	n := capture.Note{GPU: -1, Code: code, Warning: warning, Text: fmt.Sprintf(format, args...)}
	if !slices.Contains(j.trace.Findings, n) {
		j.trace.Findings = append(j.trace.Findings, n)
	}
}

// flushIfFull yields the batch of events if it is large enough.
func (j *Join) flushIfFull() {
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
	t.Collectives = nil
	t.Kernels, t.Markers, t.Operators, t.Copies = t.Kernels[:0], t.Markers[:0], t.Operators[:0], t.Copies[:0]
	t.Findings = nil
}

// check returns the first failure.
func (j *Join) check() error {
	j.fail(j.names.Err())
	j.fail(j.dispatches.Err())
	j.fail(j.copies.Err())
	j.fail(j.correlations.Err())
	if j.ctx.Err() != nil {
		j.fail(context.Cause(j.ctx))
	}
	return j.err
}

// Finish yields the kernels and copies, and returns notes for the user.
func (j *Join) Finish() (notes []string, err error) {
	gpus, note, err := resolveAgents(j.agents, j.given, j.header)
	if err != nil {
		return nil, err
	}
	if note != "" {
		j.notes = append(j.notes, note)
	}
	j.yieldKernels(gpus)
	j.yieldCopies(gpus)
	j.flush()
	if j.earlyKernels > 0 {
		j.notef("The trace's GPU and host clocks disagree by %s or more: it shows %s beginning before the launch. "+
			"Counters may be credited that much off.",
			text.Duration(j.maxEarlyNs), text.Plural(int(j.earlyKernels), "kernel"))
	}
	return j.notes, j.err
}

// compareDispatches orders dispatches that begin at the same time, so that repeats are adjacent.
func compareDispatches(a, b *storedDispatch) int {
	return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.agent, b.agent), cmp.Compare(a.queue, b.queue),
		cmp.Compare(a.tid, b.tid), cmp.Compare(a.correlation, b.correlation))
}

// repeats reports whether two rows are one dispatch. Formats spell names in their own ways, so a name
// counts only where there is no correlation id.
func (j *Join) repeats(a, b *storedDispatch) bool {
	return a.begin == b.begin && compareDispatches(a, b) == 0 &&
		(a.correlation > 0 || j.names.Get(a.name) == j.names.Get(b.name))
}

// yieldKernels yields each dispatch once. Those that need an estimate of their launch time are sorted again,
// into launch order, and come last. gpus is the result of resolveAgents.
func (j *Join) yieldKernels(gpus []int) {
	if len(j.pids) == 1 && j.pids[0] == 0 && len(j.processes) == 1 && j.lacksThreadIDs {
		for pid := range j.processes {
			j.pids[0] = pid
		}
	}
	var undated spill.Sorter[storedDispatch]
	defer undated.Close()
	wrong := j.checkDispatches()
	for position, d := range j.distinct() {
		d.end = cmp.Or(wrong.ends[position], d.end)
		if wrong.misnamed[launchID{d.correlation, d.source}] {
			d.name, d.resources = j.names.Put(capture.MisnamedKernel), capture.Resources{}
			d.grid, d.workgroup = [3]uint32{}, [3]uint32{}
		}
		switch {
		case d.launch != 0:
			j.yieldKernel(d, gpus)
		case j.hasCorrelations:
			undated.Add(j.launchKey(d), *d)
		default:
			d.launch, d.estimated = d.begin, true
			j.yieldKernel(d, gpus)
		}
	}
	if j.repeated > 0 {
		j.notef("Each dispatch was counted once: the trace repeats them in %s, "+
			"as a counter collection does for every counter.", text.Plural(j.repeated, "more row"))
	}
	e := launchEstimator{correlations: j.correlations.Sorted(), before: spill.Item[correlationTime]{Key: -1}}
	e.after = e.correlations.Next()
	all := undated.Sorted()
	for item := all.Next(); item != nil && j.err == nil; item = all.Next() {
		d := &item.Value
		d.launch, d.estimated = e.launch(item.Key, d)
		j.yieldKernel(d, gpus)
	}
	j.fail(undated.Err())
}

func (j *Join) yieldKernel(d *storedDispatch, gpus []int) {
	if d.launch > d.begin {
		j.earlyKernels++
		j.maxEarlyNs = max(j.maxEarlyNs, d.launch-d.begin)
	}
	gpu := -1
	if d.agent != foreignAgent {
		gpu = gpus[d.agent]
	}
	j.trace.Kernels = append(j.trace.Kernels, capture.Kernel{
		Name: j.names.Get(d.name), Operator: j.names.Get(d.operator),
		GPU: gpu, PID: int(j.pids[d.source]), TID: int(d.tid),
		Queue: d.queue, Grid: d.grid, Workgroup: d.workgroup, Resources: d.resources,
		LaunchNs: d.launch, LaunchEstimated: d.estimated, BeginNs: d.begin, EndNs: d.end,
	})
	j.flushIfFull()
}

// yieldCopies yields the copies. An agent that ran kernels has the same GPU as they do, and any other is
// matched by its number.
func (j *Join) yieldCopies(gpus []int) {
	for all := j.copies.Read(); all.Peek() != nil && j.err == nil; all.Skip() {
		c := all.Peek()
		gpu := -1
		if id, known := j.agents[c.agent]; known {
			gpu = gpus[id]
		} else if at := slices.IndexFunc(j.header.Devices, c.agent.matches); at >= 0 {
			gpu = j.header.Devices[at].Index
		}
		j.trace.Copies = append(j.trace.Copies, capture.MemoryCopy{
			Name: j.names.Get(c.name), GPU: gpu, Bytes: c.bytes, BeginNs: c.begin, EndNs: c.end,
		})
		j.flushIfFull()
	}
}
