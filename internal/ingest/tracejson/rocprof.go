package tracejson

import (
	"cmp"
	"math"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// Limits on what rocprofv3's JSON describes, which is held in memory.
const (
	maxAgents  = 1024
	maxSymbols = 1 << 20
	maxNames   = 1 << 16 // kinds of record and their operations, together
)

// rocprofRecord is a dispatch, a copy or an API call. It still refers to kernels, agents and names by
// rocprofv3's ids.
type rocprofRecord struct {
	begin, end, correlation, bytes int64
	kernel, queue, agent, source   uint64
	grid, workgroup                [3]uint32
	lds, scratch                   uint32
	tid, kind, operation           int32
}

type symbol struct {
	name      spill.Text
	resources capture.Resources
}

// recordKind names a kind of record, and its operations.
type recordKind struct {
	name       string
	operations []string
}

// rocprofProcess is one process's part of rocprofv3's JSON.
type rocprofProcess struct {
	*reader
	pid int
	// nodes maps an agent's handle to its driver node.
	nodes   map[uint64]int
	symbols map[uint64]symbol
	kinds   []recordKind
	// nameCount counts the kinds and operations, which maxNames limits.
	nameCount int

	dispatches, copies, calls spill.List[rocprofRecord]
	// markers and their texts, in messages, are both sorted by correlation id.
	markers  spill.Sorter[rocprofRecord]
	messages spill.Sorter[spill.Text]
}

func (r *reader) readProcess() {
	p := &rocprofProcess{reader: r, nodes: map[uint64]int{}, symbols: map[uint64]symbol{}}
	r.Object(func(key []byte) {
		switch string(key) {
		case "metadata":
			r.Object(p.readMetadata)
		case "agents":
			r.Array(p.readAgent)
		case "kernel_symbols":
			r.Array(p.readSymbol)
		case "strings":
			r.Object(p.readStrings)
		case "buffer_records":
			r.Object(p.readRecords)
		default:
			r.Skip()
		}
	})
	p.passKernels()
	p.passOthers()
	for _, part := range [...]interface {
		Close()
		Err() error
	}{&p.dispatches, &p.copies, &p.calls, &p.markers, &p.messages} {
		part.Close()
		r.Fail(part.Err())
	}
}

func (p *rocprofProcess) readMetadata(key []byte) {
	switch string(key) {
	case "pid":
		p.pid = int(p.id())
	case "node":
		p.Member("hostname", func() { p.file.SetHost(p.Word()) })
	default:
		p.Skip()
	}
}

func (p *rocprofProcess) readAgent() {
	var handle uint64
	var node int
	p.Object(func(key []byte) {
		switch string(key) {
		case "id":
			handle = p.Handle()
		case "node_id":
			node = int(p.id())
		default:
			p.Skip()
		}
	})
	p.nodes[handle] = node
	if len(p.nodes) > maxAgents {
		p.Failf("more than %d agents", maxAgents)
	}
}

func (p *rocprofProcess) readSymbol() {
	var id uint64
	var s symbol
	var mangled string
	p.Object(func(key []byte) {
		switch string(key) {
		case "kernel_id":
			id = p.Uint()
		case "kernel_name":
			mangled = string(p.name())
		case "formatted_kernel_name":
			s.name = p.names.Put(string(p.name()))
		case "arch_vgpr_count":
			s.resources.VGPRs = p.size()
		case "accum_vgpr_count":
			s.resources.AGPRs = p.size()
		case "sgpr_count":
			s.resources.SGPRs = p.size()
		default:
			p.Skip()
		}
	})
	if s.name == 0 {
		s.name = p.names.Put(mangled)
	}
	p.symbols[id] = s
	if len(p.symbols) > maxSymbols {
		p.Failf("more than %d kernel symbols", maxSymbols)
	}
}

func (p *rocprofProcess) readStrings(key []byte) {
	switch string(key) {
	case "buffer_records":
		p.Array(p.readKind)
	case "marker_api":
		p.Array(p.readMessage)
	default:
		p.Skip()
	}
}

func (p *rocprofProcess) readKind() {
	var k recordKind
	count := func() {
		p.nameCount++
		if p.nameCount > maxNames {
			p.Failf("more than %d kinds of record and operations", maxNames)
		}
	}
	p.Object(func(key []byte) {
		switch string(key) {
		case "kind":
			k.name = p.Word()
		case "operations":
			p.Array(func() {
				k.operations = append(k.operations, p.Word())
				count()
			})
		default:
			p.Skip()
		}
	})
	p.kinds = append(p.kinds, k)
	count()
}

func (p *rocprofProcess) readMessage() {
	var correlation int64
	var message spill.Text
	p.Object(func(key []byte) {
		switch string(key) {
		case "key":
			correlation = p.Int(math.MaxInt64)
		case "value":
			message = p.names.Put(string(p.name()))
		default:
			p.Skip()
		}
	})
	p.messages.Add(correlation, message)
}

func (p *rocprofProcess) readRecords(key []byte) {
	var add func(rocprofRecord)
	switch string(key) {
	case "kernel_dispatch":
		add = p.dispatches.Append
	case "memory_copy":
		add = p.copies.Append
	case "hip_api":
		add = p.calls.Append
	case "marker_api":
		add = func(r rocprofRecord) { p.markers.Add(r.correlation, r) }
	default:
		p.Skip()
		return
	}
	p.Array(func() {
		var r rocprofRecord
		p.readFields(&r)
		add(r)
		p.Fail(p.file.Err())
	})
}

func (p *rocprofProcess) readFields(r *rocprofRecord) {
	p.Object(func(key []byte) {
		switch string(key) {
		case "kind":
			r.kind = p.id()
		case "operation":
			r.operation = p.id()
		case "thread_id":
			r.tid = p.id()
		case "correlation_id":
			p.Member("internal", func() { r.correlation = p.Int(math.MaxInt64) })
		case "start_timestamp":
			r.begin = int64(p.Uint()) // an impossible time is skipped later
		case "end_timestamp":
			r.end = int64(p.Uint())
		case "dispatch_info":
			p.readFields(r)
		case "agent_id", "dst_agent_id":
			r.agent = p.Handle()
		case "src_agent_id":
			r.source = p.Handle()
		case "bytes":
			r.bytes = p.Int(math.MaxInt64)
		case "queue_id":
			r.queue = p.Handle()
		case "kernel_id":
			r.kernel = p.Uint()
		case "group_segment_size":
			r.lds = p.size()
		case "private_segment_size":
			r.scratch = p.size()
		case "grid_size":
			p.readSize(&r.grid)
		case "workgroup_size":
			p.readSize(&r.workgroup)
		default:
			p.Skip()
		}
	})
}

func (p *rocprofProcess) readSize(size *[3]uint32) {
	p.Object(func(key []byte) {
		if len(key) == 1 && key[0] >= 'x' && key[0] <= 'z' {
			axis := key[0] - 'x'
			size[axis] = p.size()
		} else {
			p.Skip()
		}
	})
}

func (p *rocprofProcess) agent(handle uint64) trace.Agent {
	node, known := p.nodes[handle]
	if !known {
		p.Failf(`a record uses agent %d, which "agents" does not list`, handle)
	}
	return trace.Agent{Number: node}
}

func (p *rocprofProcess) passKernels() {
	for all := p.dispatches.Read(); all.Peek() != nil && p.Err() == nil; all.Skip() {
		r := all.Peek()
		s, known := p.symbols[r.kernel]
		if !known {
			p.Failf(`a dispatch runs kernel %d, which "kernel_symbols" does not list`, r.kernel)
		}
		s.resources.LDSBytes, s.resources.ScratchBytes = r.lds, r.scratch
		p.file.AddKernel(&trace.Dispatch{Agent: p.agent(r.agent), Correlation: r.correlation, Kernel: capture.Kernel{
			Name: p.names.Get(s.name), PID: p.pid, TID: int(r.tid), Queue: r.queue,
			Grid: r.grid, Workgroup: r.workgroup, BeginNs: r.begin, EndNs: r.end, Resources: s.resources,
		}})
		p.Fail(p.file.Err())
	}
}

// region names a record's domain and call. usual is the domain of one whose kind is not listed.
func (p *rocprofProcess) region(r *rocprofRecord, usual string) *trace.Region {
	var k recordKind
	if int(r.kind) < len(p.kinds) {
		k = p.kinds[r.kind]
	}
	region := &trace.Region{
		Marker: capture.Marker{PID: p.pid, TID: int(r.tid), BeginNs: r.begin, EndNs: r.end},
		Domain: cmp.Or(k.name, usual), Correlation: r.correlation,
	}
	if int(r.operation) < len(k.operations) {
		region.Call = k.operations[r.operation]
	}
	return region
}

func (p *rocprofProcess) passOthers() {
	for all := p.calls.Read(); all.Peek() != nil && p.Err() == nil; all.Skip() {
		p.file.AddRegion(p.region(all.Peek(), "HIP_RUNTIME_API"))
		p.Fail(p.file.Err())
	}
	messages := newSortedCursor(&p.messages)
	markers := p.markers.Sorted()
	for item := markers.Next(); item != nil && p.Err() == nil; item = markers.Next() {
		region := p.region(&item.Value, "MARKER_CORE_API")
		if message := messages.find(item.Key); message != nil {
			region.Name = p.names.Get(*message)
		}
		p.file.AddRegion(region)
		p.Fail(p.file.Err())
	}
	for all := p.copies.Read(); all.Peek() != nil && p.Err() == nil; all.Skip() {
		r := all.Peek()
		c := capture.MemoryCopy{Name: p.region(r, "").Call, Bytes: r.bytes, BeginNs: r.begin, EndNs: r.end}
		p.file.AddTransfer(c, p.agent(r.source), p.agent(r.agent))
	}
}
