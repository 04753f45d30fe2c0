package spmjson

import (
	"math"
	"strings"
)

// Limits on what the JSON describes, all of which is held in memory.
const (
	maxAgents = 1024
	maxNames  = 1 << 18 // counters, and instances whose place is not in their id
	maxSeries = 1 << 18 // instances of counters that have values
)

// results is a JSON file but for its values, which go to the spool as they are read.
type results struct {
	*scanner
	spool *spool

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
	if r.processes++; r.processes > 1 {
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
		r.agents, r.agentIndex[handle] = append(r.agents, &agent{handle: handle, gpu: -1}), i
	}
	return i
}

func (r *results) readAgent() {
	a := agent{gpu: -1}
	numbers := map[string]*int{"node_id": &a.node, "num_xcc": &a.xccs, "cu_count": &a.cus, "max_engine_clk_fcompute": &a.mhz}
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
			r.array(func() { r.readInstance(info.places); info.instances++ })
		default:
			r.skip()
		}
	})
	r.counters[key] = info
	r.countName()
}

func (r *results) countName() {
	if r.names++; r.names > maxNames {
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
			r.array(func() { r.readDimension(&at); given = true })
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
		if *field = index; index >= limit {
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
	var handle, dispatch uint64
	var owner value
	first, known := r.spool.count, int64(-1) // the values before known came ahead of their owner
	learn := func() {
		owner, known = value{agent: r.agent(handle), dispatch: uint32(dispatch)}, r.spool.count
	}
	r.object(func(key []byte) {
		switch string(key) {
		case "dispatch_data":
			r.member("dispatch_info", func() { handle, dispatch = r.readDispatch() })
			learn()
		case "records":
			r.array(func() { r.readRecord(owner) })
		default:
			r.skip()
		}
	})
	if known < 0 && r.spool.count > first {
		r.failf("%s has records but no dispatch_data to name their GPU", r.path())
	}
	if known > first && r.err == nil {
		r.err = r.spool.update(first, known, func(values []value) {
			for i := range values {
				values[i].agent, values[i].dispatch = owner.agent, owner.dispatch
			}
		})
	}
}

func (r *results) readDispatch() (agent, dispatch uint64) {
	r.object(func(key []byte) {
		switch string(key) {
		case "agent_id":
			agent = r.handle()
		case "dispatch_id":
			dispatch = r.uint()
		default:
			r.skip()
		}
	})
	return agent, dispatch
}

func (r *results) readRecord(v value) {
	var s series
	seen := 0
	r.object(func(key []byte) {
		switch string(key) {
		case "counter_id":
			s.counter, seen = r.handle(), seen|1
		case "instance_id":
			s.instance, seen = r.uint(), seen|2
		case "timestamp":
			v.ticks, seen = r.uint(), seen|4
		case "value":
			v.count, seen = r.float(), seen|8
		default:
			r.skip()
		}
	})
	if seen != 15 {
		r.failf("%s needs counter_id, instance_id, timestamp and value", r.path())
	}
	var ok bool
	if v.series, ok = r.seriesOf[s]; !ok {
		if len(r.series) == maxSeries {
			r.failf("more than %d counter instances have values", maxSeries)
		}
		v.series = uint32(len(r.series))
		r.series, r.seriesOf[s] = append(r.series, s), v.series
	}
	if r.err == nil {
		r.err = r.spool.add(v)
	}
}
