package kernels

import (
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// KernelRow is a kernel as its table lists it. Name is mangled, and LaunchNs is 0 if it is an estimate.
type KernelRow struct {
	capture.Kernel
	Demangled string
	// Overlapped and Short are as in an Entry. They mean nothing on a GPU that was not recorded.
	Overlapped, Short bool
	Range             string // the innermost that launched it

	// These are set after Measure, as in an Entry. Entry is that of its name, and nil on a GPU that was not recorded.
	SampledNs int64
	Method    Method
	Metrics   []float64 // in the order of Events.Metrics
	Entry     *Entry
}

// kernelName is a kernel's name in both forms, and whether it passes the filter.
type kernelName struct {
	plain, mangled string
	wanted         bool
}

// Kernels lends to yield, in order of their beginnings, the kernels that pass the filter and touch the window.
func (e *Events) Kernels(yield func(*KernelRow) error) error {
	if err := e.findLaunchers(); err != nil {
		return err
	}
	gpus := e.findOverlaps()
	for _, g := range gpus {
		defer g.flags.Close()
	}
	var names spill.Cache[spill.Text, kernelName]
	metrics, _ := e.Metrics()
	row := KernelRow{Metrics: make([]float64, len(metrics))}
	window, readings := e.options.Window.Bounds(e.header), e.measures.read()
	all, ranges := e.kernels.Sorted(), e.innermost.Sorted()
	inRange := ranges.Next()
	for at, item := int64(0), all.Next(); item != nil && item.Key <= window.ToNs; at, item = at+1, all.Next() {
		k, begin := &item.Value, item.Key
		row = KernelRow{Metrics: row.Metrics}
		row.Overlapped, row.Short = gpus[k.gpu].next(k.end - begin)
		if inRange != nil && inRange.Key == at {
			row.Range, inRange = e.names.Get(inRange.Value), ranges.Next()
		}
		name := e.kernelName(&names, k.name)
		if !name.wanted || !window.Touches(begin, k.end) {
			continue
		}
		row.Demangled, row.Kernel = name.plain, e.kernel(k, name.mangled, begin)
		simd.Fill(row.Metrics, math.NaN())
		if readings != nil && k.variant != noVariant {
			readings[e.measures.variants.all[k.variant].gpu].next(&row, k.variant)
		}
		if err := yield(&row); err != nil {
			return err
		}
	}
	for _, g := range gpus {
		if err := g.flags.Err(); err != nil {
			return err
		}
	}
	return e.err()
}

func (e *Events) kernel(k *dispatch, name string, begin int64) capture.Kernel {
	kernel := capture.Kernel{
		Name: name, GPU: int(k.gpu), PID: int(k.pid), TID: int(k.tid), Queue: k.queue,
		Grid: k.grid, Workgroup: k.workgroup, LaunchNs: k.launch, BeginNs: begin, EndNs: k.end,
		Resources: k.resources, Operator: e.names.Get(k.operator),
	}
	if k.estimated {
		kernel.LaunchNs = 0
	}
	return kernel
}

func (e *Events) kernelName(known *spill.Cache[spill.Text, kernelName], text spill.Text) kernelName {
	name, ok := known.Get(text)
	if !ok {
		name.mangled = e.names.Get(text)
		name.plain = Demangle(name.mangled)
		name.wanted = e.options.matches(name.plain)
		known.Set(text, name, len(name.plain)+len(name.mangled))
	}
	return name
}

// flagger knows which of one GPU's kernels overlap another, and which are short.
type flagger struct {
	intervalNs float64
	overlaps   overlapFinder
	flags      spill.List[flag] // one for each kernel that takes any time
	reader     *spill.Reader[flag]
	any, last  bool // there is a kernel whose flag is not listed yet; it overlaps an earlier one
}

// flag is a bool that a List can hold.
type flag struct {
	_   [0]int64
	set bool
}

// findOverlaps takes a pass of its own, as a kernel's flag depends on the next of its GPU.
func (e *Events) findOverlaps() map[int32]*flagger {
	gpus := map[int32]*flagger{-1: {}}
	for _, d := range e.header.Devices {
		gpus[int32(d.Index)] = &flagger{intervalNs: intervalNs(e.header, d.Index)}
	}
	all := e.kernels.Sorted()
	for item := all.Next(); item != nil; item = all.Next() {
		if k := &item.Value; k.gpu >= 0 && k.end > item.Key {
			gpus[k.gpu].add(queueOf(k.pid, k.queue), item.Key, k.end)
		}
	}
	for _, g := range gpus {
		g.flags.Append(flag{set: g.last})
		g.reader = g.flags.Read()
	}
	return gpus
}

func (f *flagger) add(queue uint64, begin, end int64) {
	_, earlier, previous := f.overlaps.next(queue, begin, end)
	if f.any {
		f.flags.Append(flag{set: f.last || previous})
	}
	f.any, f.last = true, earlier
}

// next returns the flags of the next kernel.
func (f *flagger) next(length int64) (overlapped, short bool) {
	if next := f.reader.Peek(); next != nil && length > 0 {
		overlapped = next.set
		f.reader.Skip()
	}
	return overlapped, float64(length) < f.intervalNs
}
