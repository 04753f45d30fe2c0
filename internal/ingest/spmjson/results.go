package spmjson

import (
	"cmp"
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// Limits on what the JSON describes, all of which is held in memory.
const (
	maxAgents = 1024
	maxNames  = 1 << 18 // counters, and instances whose place is not in their id
	maxSeries = 1 << 18 // instances of counters that have values
)

// value is one record of the JSON.
type value struct {
	ticks                   uint64
	count                   float64
	agent, series, dispatch uint32
}

// results is a JSON file. It has its values in no useful order, and may name their counters and GPUs
// only after the last.
type results struct {
	*scanner
	values spill.Sorter[value] // by time
	count  int64               // of values

	agents     []*agent
	agentIndex map[uint64]uint32 // from a handle
	gpus       int
	counters   map[counterKey]counterInfo
	names      int // counters and places
	series     []series
	seriesOf   map[series]uint32
	interval   int // cycles, if the file says
	processes  int
}

// agent is a CPU or GPU. Figures that the file does not give are 0.
type agent struct {
	handle               uint64
	target               string
	gpu                  int // position among the GPUs; -1 until known
	node, xccs, cus, mhz int
	deviceID             uint32
}

type counterKey struct{ agent, handle uint64 }

type counterInfo struct {
	name      string
	instances int              // that the file declares
	places    map[uint64]place // by instance id, where it differs from what the id encodes
}

// series is one instance of one counter.
type series struct{ counter, instance uint64 }

type place struct{ xcc, se, instance int }

// placeOf unpacks an instance id, as rocprofiler-sdk's counters/id_decode.hpp packs it.
func placeOf(id uint64) place {
	return place{int(id & 0x3F), int(id >> 12 & 0x3F), int(id >> 36 & 0x3FF)}
}

func (r *results) readFile() {
	r.member("rocprofiler-sdk-tool", func() {
		if r.decoder.PeekKind() == '[' {
			r.array(r.readProcess)
		} else {
			r.readProcess()
		}
	})
	r.end()
}

func (r *results) readProcess() {
	r.processes++
	if r.processes > 1 {
		r.skip()
		return
	}
	r.object(func(key []byte) {
		switch string(key) {
		case "agents":
			r.array(r.readAgent)
		case "counters":
			r.array(r.readCounter)
		case "callback_records":
			r.member("spm_counter_collection", func() { r.array(r.readCollection) })
		case "metadata":
			r.member("config", func() { r.member("spm_sample_interval", func() { r.interval = r.small() }) })
		default:
			r.skip()
		}
	})
}

// small reads a count or an index.
func (r *results) small() int { return int(min(r.uint(), math.MaxInt32)) }

// agent returns the position in agents of a handle, which it adds if need be.
func (r *results) agent(handle uint64) uint32 {
	i, ok := r.agentIndex[handle]
	if !ok {
		if len(r.agents) == maxAgents {
			r.failf("more than %d agents", maxAgents)
		}
		i = uint32(len(r.agents))
		r.agents = append(r.agents, &agent{handle: handle, gpu: -1})
		r.agentIndex[handle] = i
	}
	return i
}

func (r *results) readAgent() {
	a := agent{gpu: -1}
	numbers := map[string]*int{
		"node_id": &a.node, "num_xcc": &a.xccs, "cu_count": &a.cus, "max_engine_clk_fcompute": &a.mhz,
	}
	r.object(func(key []byte) {
		switch number := numbers[string(key)]; {
		case number != nil:
			*number = r.small()
		case string(key) == "id":
			a.handle = r.handle()
		case string(key) == "device_id":
			a.deviceID = uint32(r.small())
		case string(key) == "name":
			a.target = r.string()
		default:
			r.skip()
		}
	})
	if strings.HasPrefix(a.target, "gfx") {
		a.gpu = r.gpus
		r.gpus++
	}
	*r.agents[r.agent(a.handle)] = a
}

func (r *results) readCounter() {
	var key counterKey
	info := counterInfo{places: map[uint64]place{}}
	r.object(func(name []byte) {
		switch string(name) {
		case "agent_id":
			key.agent = r.handle()
		case "id":
			key.handle = r.handle()
		case "name":
			info.name = r.string()
		case "instances":
			r.array(func() {
				r.readInstance(info.places)
				info.instances++
			})
		default:
			r.skip()
		}
	})
	r.counters[key] = info
	r.countName()
}

func (r *results) countName() {
	r.names++
	if r.names > maxNames {
		r.failf("more than %d counters and instances are described", maxNames)
	}
}

func (r *results) readInstance(places map[uint64]place) {
	var id uint64
	var at place
	given := false
	r.object(func(key []byte) {
		switch string(key) {
		case "instance_id":
			id = r.uint()
		case "dimensions":
			r.array(func() {
				r.readDimension(&at)
				given = true
			})
		default:
			r.skip()
		}
	})
	if given && at != placeOf(id) {
		places[id] = at
		r.countName()
	}
}

func (r *results) readDimension(at *place) {
	var name string
	var index int
	r.object(func(key []byte) {
		switch string(key) {
		case "dimension_name":
			name = r.string()
		case "index":
			index = r.small()
		default:
			r.skip()
		}
	})
	set := func(field *int, limit int) {
		*field = index
		if index >= limit {
			r.failf("%s cannot be %d", name, index)
		}
	}
	switch name {
	case "DIMENSION_XCC":
		set(&at.xcc, 64)
	case "DIMENSION_SHADER_ENGINE":
		set(&at.se, 64)
	case "DIMENSION_INSTANCE":
		set(&at.instance, 1024)
	}
}

// readCollection reads the values of one dispatch, or a part of them.
func (r *results) readCollection() {
	var early spill.List[value] // the values that come ahead of their dispatch
	defer early.Close()
	var owner *value
	r.object(func(key []byte) {
		switch {
		case string(key) == "dispatch_data":
			owner = r.readDispatch()
		case string(key) != "records":
			r.skip()
		case owner == nil:
			r.array(func() { early.Append(r.readRecord()) })
		default:
			r.array(func() { r.add(r.readRecord(), owner) })
		}
	})
	for values := early.Read(); r.err == nil && values.Peek() != nil; values.Skip() {
		if owner == nil {
			r.failf("%s has records but no dispatch_data to name their GPU", r.path())
			return
		}
		r.add(*values.Peek(), owner)
	}
	r.err = cmp.Or(r.err, early.Err())
}

func (r *results) add(v value, owner *value) {
	v.agent, v.dispatch = owner.agent, owner.dispatch
	r.values.Add(int64(v.ticks^1<<63), v) // keys are signed
	r.count++
	if r.err == nil {
		r.err = r.values.Err()
	}
}

// readDispatch returns what the values of a dispatch have in common.
func (r *results) readDispatch() *value {
	var handle, dispatch uint64
	r.member("dispatch_info", func() {
		r.object(func(key []byte) {
			switch string(key) {
			case "agent_id":
				handle = r.handle()
			case "dispatch_id":
				dispatch = r.uint()
			default:
				r.skip()
			}
		})
	})
	return &value{agent: r.agent(handle), dispatch: uint32(dispatch)}
}

func (r *results) readRecord() (v value) {
	var s series
	seen := 0 // a bit for each key
	r.object(func(key []byte) {
		switch string(key) {
		case "counter_id":
			s.counter = r.handle()
			seen |= 1
		case "instance_id":
			s.instance = r.uint()
			seen |= 2
		case "timestamp":
			v.ticks = r.uint()
			seen |= 4
		case "value":
			v.count = r.float()
			seen |= 8
		default:
			r.skip()
		}
	})
	if seen != 0b1111 {
		r.failf("%s needs counter_id, instance_id, timestamp and value", r.path())
	}
	var known bool
	v.series, known = r.seriesOf[s]
	if !known {
		if len(r.series) == maxSeries {
			r.failf("more than %d counter instances have values", maxSeries)
		}
		v.series = uint32(len(r.series))
		r.series = append(r.series, s)
		r.seriesOf[s] = v.series
	}
	return v
}
