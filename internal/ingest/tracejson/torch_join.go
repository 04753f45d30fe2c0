package tracejson

import (
	"cmp"
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// finish passes the events on, now that their base is known.
func (t *torchTrace) finish() {
	t.base -= t.file.WallOffset()
	if t.swapped() && t.file.Kernels {
		t.file.Warnf(capture.NoteSwappedLaunch, "%s has each kernel's grid and block in each other's place, "+
			"which gives %s a workgroup of over 1,024 work-items. They were swapped back.",
			t.file.Path, text.Plural(t.hugeBlocks, "kernel"))
	}
	t.passKernels()
	t.passAnnotations()
	for all := t.others.Read(); all.Peek() != nil && t.Err() == nil; all.Skip() {
		e := all.Peek()
		m := t.marker(e)
		if e.category == operator {
			t.file.AddOperator(m)
		} else {
			c := capture.MemoryCopy{Name: m.Name, Bytes: e.bytes, BeginNs: m.BeginNs, EndNs: m.EndNs}
			t.file.AddCopy(c, t.agent(e))
		}
		t.Fail(t.file.Err())
	}
	t.check()
}

// agent returns the GPU of an event. roctracer numbers devices by the driver's nodes, whereas rocprofiler-sdk
// counts only the GPUs.
func (t *torchTrace) agent(e *torchEvent) trace.Agent {
	return trace.Agent{Number: int(e.device), AmongGPUs: t.hip && !t.roctracer}
}

func (t *torchTrace) marker(e *torchEvent) capture.Marker {
	return capture.Marker{
		Name: t.names.Get(e.name), Kind: capture.ThreadRange, PID: int(e.pid), TID: int(e.tid),
		BeginNs: t.base + e.begin, EndNs: t.base + e.begin + e.duration,
	}
}

// passKernels joins the kernels to their launches, and then to their operators.
func (t *torchTrace) passKernels() {
	var launched spill.Sorter[torchEvent] // by external id
	defer launched.Close()
	t.joinCalls(&launched)
	operators := newSortedCursor(&t.operators)
	orphans := 0
	all := launched.Sorted()
	for item := all.Next(); item != nil && t.Err() == nil; item = all.Next() {
		d := t.dispatch(&item.Value)
		if name := operators.find(item.Key); name != nil && item.Key > 0 {
			d.Operator = t.names.Get(*name)
		} else {
			orphans++
		}
		t.file.AddKernel(&d)
		t.passCollective(&item.Value, &d)
		t.Fail(t.file.Err())
	}
	t.Fail(launched.Err())
	if orphans > 0 && t.file.Kernels {
		t.file.Notef("%s names no operator for %s, as happens in a graph, or with a launch before the profiler began.",
			t.file.Path, text.Plural(orphans, "kernel"))
	}
}

// joinCalls completes each kernel from the call that launched it, and adds it to a sorter by its external id.
func (t *torchTrace) joinCalls(to *spill.Sorter[torchEvent]) {
	calls := newSortedCursor(&t.calls)
	firstCall := int64(0)
	if first := calls.seek(1); first != nil {
		firstCall = first.Key
	}
	all := t.kernels.Sorted()
	for item := all.Next(); item != nil; item = all.Next() {
		k := item.Value
		k.pid, k.tid, k.launch = t.pid, 0, k.begin
		if c := calls.find(k.correlation); c != nil {
			k.pid, k.tid, k.launch, k.hasLaunchTime, k.gridInWorkItems = c.pid, c.tid, c.begin, true, c.gridInWorkItems
			k.external = cmp.Or(k.external, c.external)
			k.grid, k.block, k.lds = cmp.Or(k.grid, c.grid), cmp.Or(k.block, c.block), cmp.Or(k.lds, c.lds)
		} else if k.correlation > 0 && k.correlation < firstCall { // launched before the profiler began
			k.launch = min(k.begin, t.firstNs-1)
		}
		to.Add(k.external, k)
	}
}

func (t *torchTrace) dispatch(e *torchEvent) trace.Dispatch {
	m := t.marker(e)
	d := trace.Dispatch{Agent: t.agent(e), Correlation: e.correlation, Kernel: capture.Kernel{
		Name: m.Name, PID: m.PID, TID: m.TID, Queue: uint64(e.stream), Grid: e.grid, Workgroup: e.block,
		LaunchNs: t.base + e.launch, LaunchEstimated: !e.hasLaunchTime, BeginNs: m.BeginNs, EndNs: m.EndNs,
		Resources: capture.Resources{LDSBytes: e.lds},
	}}
	if t.swapped() {
		d.Grid, d.Workgroup = e.block, e.grid
	} else if !e.gridInWorkItems {
		for i := range d.Grid {
			d.Grid[i] = uint32(min(uint64(e.grid[i])*uint64(e.block[i]), math.MaxUint32))
		}
	}
	return d
}

// passAnnotations turns the annotations into ranges. A backward pass launches its kernels from threads of its
// own. So a profiler step, and any other range that waits for a backward pass, covers the kernels of its whole
// process and not only those of its thread.
func (t *torchTrace) passAnnotations() {
	backward := newSortedCursor(&t.backward)
	all := t.annotations.Sorted()
	for item := all.Next(); item != nil && t.Err() == nil; item = all.Next() {
		e := &item.Value
		m := t.marker(e)
		next := backward.seek(e.begin)
		waits := next != nil && next.Value <= e.begin+e.duration && !t.backwardThreads[e.tid]
		if waits || strings.HasPrefix(m.Name, "ProfilerStep") {
			m.Kind = capture.ProcessRange
		}
		t.file.AddAnnotation(m)
		t.Fail(t.file.Err())
	}
}
