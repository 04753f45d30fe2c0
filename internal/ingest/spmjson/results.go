// Package spmjson reads the JSON in which rocprofv3 saves SPM samples.
//
// The file has a record for each value, which refers to its counter and its GPU by handles. Their descriptions
// may come after the last record, so the values are collected in an spmvalues.Set, and are named only when the
// whole file has been read.
package spmjson

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/jsonscan"
	"github.com/rocspm/rocspm/internal/ingest/spmvalues"
)

// maxNames limits what is held in memory about counters: one entry for each counter, and one for each instance
// whose place differs from what its id encodes.
const maxNames = 1 << 18

// resultsReader holds the state of reading one file.
type resultsReader struct {
	*jsonscan.Scanner
	set spmvalues.Set

	// agentIndex maps an agent's handle to its position in set.Agents.
	agentIndex map[uint64]uint32
	gpus       int
	counters   map[counterKey]counterInfo
	// names counts the entries that maxNames limits.
	names    int
	series   []seriesKey
	seriesOf map[seriesKey]uint32
	// pytorch is true if the file has the key "traceEvents", and so is a trace that was given by mistake.
	pytorch bool
}

// Open reads the JSON to its end, in memory that does not depend on its length, and sorts its
// values in temporary files. name is for messages.
func Open(in io.Reader, name string) (capture.Source, error) {
	r := &resultsReader{
		Scanner:    jsonscan.New(in, name),
		agentIndex: map[uint64]uint32{},
		counters:   map[counterKey]counterInfo{},
		seriesOf:   map[seriesKey]uint32{},
	}
	defer r.set.Close()
	r.readFile()
	switch {
	case r.Err() != nil:
		return nil, r.Err()
	case r.pytorch:
		return nil, fmt.Errorf("%s is a trace, such as PyTorch writes, and %s", name, spmvalues.NoSamples)
	case r.set.Processes == 0:
		return nil, fmt.Errorf(`%s is JSON, but not rocprofv3's results: it has no "rocprofiler-sdk-tool"`, name)
	}
	return r.set.Source(name, r.describe)
}

func (r *resultsReader) describe(a *spmvalues.Agent, index uint32) (spmvalues.Series, error) {
	s := r.series[index]
	info, ok := r.counters[counterKey{a.Handle, s.counter}]
	if !ok {
		info = r.counters[counterKey{0, s.counter}] // one that names no agent
	}
	if info.name == "" {
		return spmvalues.Series{},
			fmt.Errorf(`records of agent %d use counter %d, which "counters" does not name`, a.Handle, s.counter)
	}
	at, ok := info.places[s.instance]
	if !ok {
		at = placeOf(s.instance)
	}
	return spmvalues.Series{Name: info.name, Order: s.counter, Instances: info.instances, Place: at}, nil
}

type counterKey struct{ agent, handle uint64 }

type counterInfo struct {
	name string
	// instances is the number of instances that the file declares.
	instances int
	// places has the place of each instance id for which the file contradicts placeOf.
	places map[uint64]spmvalues.Place
}

// seriesKey identifies one instance of one counter, by the file's ids.
type seriesKey struct{ counter, instance uint64 }

// placeOf unpacks an instance id, as rocprofiler-sdk's counters/id_decode.hpp packs it.
func placeOf(id uint64) spmvalues.Place {
	return spmvalues.Place{
		XCC: int(id & 0x3F), SE: int(id >> 12 & 0x3F), Array: int(id >> 24 & 0x3F), WGP: int(id >> 30 & 0x3F),
		Instance: int(id >> 36 & 0x3FF),
	}
}

func (r *resultsReader) readFile() {
	r.Object(func(key []byte) {
		r.pytorch = r.pytorch || string(key) == "traceEvents"
		switch {
		case string(key) != "rocprofiler-sdk-tool":
			r.Skip()
		case r.AtArray():
			r.Array(r.readProcess)
		default:
			r.readProcess()
		}
	})
	r.End()
}

func (r *resultsReader) readProcess() {
	r.set.Processes++
	if r.set.Processes > 1 {
		r.Skip()
		return
	}
	r.Object(func(key []byte) {
		switch string(key) {
		case "agents":
			r.Array(r.readAgent)
		case "counters":
			r.Array(r.readCounter)
		case "callback_records":
			r.Member("spm_counter_collection", func() { r.Array(r.readCollection) })
		case "metadata":
			r.Member("config", r.readConfig)
		default:
			r.Skip()
		}
	})
}

// readConfig reads the interval, unless that counts the reference clock's cycles and not the shader clock's.
func (r *resultsReader) readConfig() {
	var unit string
	r.Object(func(key []byte) {
		switch string(key) {
		case "spm_sample_interval":
			r.set.Interval = r.smallInt()
		case "spm_sample_interval_unit":
			unit = r.Word()
		default:
			r.Skip()
		}
	})
	if unit == "refclk_cycles" {
		r.set.Interval = 0
	}
}

// smallInt reads a count or an index.
func (r *resultsReader) smallInt() int { return int(min(r.Uint(), math.MaxInt32)) }

// agent returns the position of a handle in set.Agents, and adds the agent if it is new.
func (r *resultsReader) agent(handle uint64) uint32 {
	i, ok := r.agentIndex[handle]
	if !ok {
		if len(r.set.Agents) == spmvalues.MaxAgents {
			r.Failf("more than %d agents", spmvalues.MaxAgents)
		}
		i = uint32(len(r.set.Agents))
		r.set.Agents = append(r.set.Agents, &spmvalues.Agent{Handle: handle, GPU: -1})
		r.agentIndex[handle] = i
	}
	return i
}

func (r *resultsReader) readAgent() {
	a := spmvalues.Agent{GPU: -1}
	numbers := map[string]*int{
		"node_id": &a.Node, "num_xcc": &a.XCCs, "cu_count": &a.CUs, "max_engine_clk_fcompute": &a.MHz,
	}
	r.Object(func(key []byte) {
		switch number := numbers[string(key)]; {
		case number != nil:
			*number = r.smallInt()
		case string(key) == "id":
			a.Handle = r.Handle()
		case string(key) == "device_id":
			a.DeviceID = uint32(r.smallInt())
		case string(key) == "name":
			a.Target = r.Word()
		default:
			r.Skip()
		}
	})
	if strings.HasPrefix(a.Target, "gfx") {
		a.GPU = r.gpus
		r.gpus++
	}
	*r.set.Agents[r.agent(a.Handle)] = a
}

func (r *resultsReader) readCounter() {
	var key counterKey
	info := counterInfo{places: map[uint64]spmvalues.Place{}}
	r.Object(func(name []byte) {
		switch string(name) {
		case "agent_id":
			key.agent = r.Handle()
		case "id":
			key.handle = r.Handle()
		case "name":
			info.name = r.Word()
		case "instances":
			r.Array(func() {
				r.readInstance(info.places)
				info.instances++
			})
		default:
			r.Skip()
		}
	})
	r.counters[key] = info
	r.countName()
}

func (r *resultsReader) countName() {
	r.names++
	if r.names > maxNames {
		r.Failf("more than %d counters and instances are described", maxNames)
	}
}

func (r *resultsReader) readInstance(places map[uint64]spmvalues.Place) {
	var id uint64
	var at spmvalues.Place
	given := false
	r.Object(func(key []byte) {
		switch string(key) {
		case "instance_id":
			id = r.Uint()
		case "dimensions":
			r.Array(func() {
				r.readDimension(&at)
				given = true
			})
		default:
			r.Skip()
		}
	})
	if given && at != placeOf(id) {
		places[id] = at
		r.countName()
	}
}

func (r *resultsReader) readDimension(at *spmvalues.Place) {
	var name string
	var index int
	r.Object(func(key []byte) {
		switch string(key) {
		case "dimension_name":
			name = r.Word()
		case "index":
			index = r.smallInt()
		default:
			r.Skip()
		}
	})
	set := func(field *int, limit int) {
		*field = index
		if index >= limit {
			r.Failf("%s cannot be %d", name, index)
		}
	}
	switch name {
	case "DIMENSION_XCC":
		set(&at.XCC, spmvalues.MaxXCCs)
	case "DIMENSION_SHADER_ENGINE":
		set(&at.SE, spmvalues.MaxSEs)
	case "DIMENSION_SHADER_ARRAY":
		set(&at.Array, spmvalues.MaxWGPs)
	case "DIMENSION_WGP":
		set(&at.WGP, spmvalues.MaxWGPs)
	case "DIMENSION_INSTANCE":
		set(&at.Instance, spmvalues.MaxInstances)
	}
}

// readCollection reads the values of one dispatch, or a part of them.
func (r *resultsReader) readCollection() {
	var early spill.List[spmvalues.Value] // the values that come ahead of their dispatch
	defer early.Close()
	var owner *spmvalues.Value
	r.Object(func(key []byte) {
		switch {
		case string(key) == "dispatch_data":
			owner = r.readDispatch()
		case string(key) != "records":
			r.Skip()
		case owner == nil:
			r.Array(func() { early.Append(r.readRecord()) })
		default:
			r.Array(func() { r.add(r.readRecord(), owner) })
		}
	})
	for values := early.Read(); r.Err() == nil && values.Peek() != nil; values.Skip() {
		if owner == nil {
			r.Failf("%s has records but no dispatch_data to name their GPU", r.Path())
			return
		}
		r.add(*values.Peek(), owner)
	}
	r.Fail(early.Err())
}

func (r *resultsReader) add(v spmvalues.Value, owner *spmvalues.Value) {
	v.Agent, v.Dispatch = owner.Agent, owner.Dispatch
	r.Fail(r.set.Add(v))
}

// readDispatch returns a Value with only the agent and the dispatch set, which all the values of that dispatch
// share.
func (r *resultsReader) readDispatch() *spmvalues.Value {
	var handle, dispatch uint64
	r.Member("dispatch_info", func() {
		r.Object(func(key []byte) {
			switch string(key) {
			case "agent_id":
				handle = r.Handle()
			case "dispatch_id":
				dispatch = r.Uint()
			default:
				r.Skip()
			}
		})
	})
	return &spmvalues.Value{Agent: r.agent(handle), Dispatch: uint32(dispatch)}
}

func (r *resultsReader) readRecord() (v spmvalues.Value) {
	var s seriesKey
	seen := 0 // a bit for each key
	r.Object(func(key []byte) {
		switch string(key) {
		case "counter_id":
			s.counter = r.Handle()
			seen |= 1
		case "instance_id":
			s.instance = r.Uint()
			seen |= 2
		case "timestamp":
			v.Ticks = r.Uint()
			seen |= 4
		case "value":
			v.Count = r.Float()
			seen |= 8
		default:
			r.Skip()
		}
	})
	if seen != 0b1111 {
		r.Failf("%s needs counter_id, instance_id, timestamp and value", r.Path())
	}
	var known bool
	v.Series, known = r.seriesOf[s]
	if !known {
		if len(r.series) == spmvalues.MaxSeries {
			r.Failf("more than %d counter instances have values", spmvalues.MaxSeries)
		}
		v.Series = uint32(len(r.series))
		r.series = append(r.series, s)
		r.seriesOf[s] = v.Series
	}
	return v
}
