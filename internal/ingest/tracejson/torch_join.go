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

// agent tells how devices are numbered: roctracer counts the driver's nodes, and rocprofiler-sdk the GPUs.
func (t *torchTrace) agent(e *event) trace.Agent {
	return trace.Agent{Number: int(e.device), AmongGPUs: t.hip && !t.roctracer}
}

func (t *torchTrace) marker(e *event) capture.Marker {
	return capture.Marker{
		Name: t.names.Get(e.name), Kind: capture.ThreadRange, PID: int(e.pid), TID: int(e.tid),
		BeginNs: t.base + e.begin, EndNs: t.base + e.begin + e.length,
	}
}

// passKernels joins the kernels to their launches, and then to their operators.
func (t *torchTrace) passKernels() {
	var launched spill.Sorter[event] // by external id
	defer launched.Close()
	t.joinCalls(&launched)
	operators := newLookup(&t.operators)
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
		t.Fail(t.file.Err())
	}
	t.Fail(launched.Err())
	if orphans > 0 && t.file.Kernels {
		t.file.Notef("%s names no operator for %s, as happens in a graph, or with a launch before the profiler began.",
			t.file.Path, text.Plural(orphans, "kernel"))
	}
}

func (t *torchTrace) joinCalls(to *spill.Sorter[event]) {
	calls := newLookup(&t.calls)
	firstCall := int64(0)
	if first := calls.from(1); first != nil {
		firstCall = first.Key
	}
	all := t.kernels.Sorted()
	for item := all.Next(); item != nil; item = all.Next() {
		k := item.Value
		k.pid, k.tid, k.launch = t.pid, 0, k.begin
		if c := calls.find(k.correlation); c != nil {
			k.pid, k.tid, k.launch, k.launched, k.items = c.pid, c.tid, c.begin, true, c.items
			k.external = cmp.Or(k.external, c.external)
			k.grid, k.block, k.lds = cmp.Or(k.grid, c.grid), cmp.Or(k.block, c.block), cmp.Or(k.lds, c.lds)
		} else if k.correlation > 0 && k.correlation < firstCall { // launched before the profiler began
			k.launch = min(k.begin, t.firstNs-1)
		}
		to.Add(k.external, k)
	}
}

func (t *torchTrace) dispatch(e *event) trace.Dispatch {
	m := t.marker(e)
	d := trace.Dispatch{Agent: t.agent(e), Correlation: e.correlation, Kernel: capture.Kernel{
		Name: m.Name, PID: m.PID, TID: m.TID, Queue: uint64(e.stream), Grid: e.grid, Workgroup: e.block,
		LaunchNs: t.base + e.launch, LaunchEstimated: !e.launched, BeginNs: m.BeginNs, EndNs: m.EndNs,
		Resources: capture.Resources{LDSBytes: e.lds},
	}}
	if !e.items {
		for i := range d.Grid {
			d.Grid[i] = uint32(min(uint64(e.grid[i])*uint64(e.block[i]), math.MaxUint32))
		}
	}
	return d
}

// passAnnotations makes ranges. Backward passes launch from threads of their own, so a step, and any other
// range that waits for such a pass, takes the kernels of its whole process.
func (t *torchTrace) passAnnotations() {
	backward := newLookup(&t.backward)
	all := t.annotations.Sorted()
	for item := all.Next(); item != nil && t.Err() == nil; item = all.Next() {
		e := &item.Value
		m := t.marker(e)
		next := backward.from(e.begin)
		waits := next != nil && next.Value <= e.begin+e.length && !t.backwardThreads[e.tid]
		if waits || strings.HasPrefix(m.Name, "ProfilerStep") {
			m.Kind = capture.ProcessRange
		}
		t.file.AddAnnotation(m)
		t.Fail(t.file.Err())
	}
}
