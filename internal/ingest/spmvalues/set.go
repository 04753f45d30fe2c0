// Package spmvalues rebuilds samples from rocprofv3's SPM results, which list one value at a time in no
// useful order.
package spmvalues

import "github.com/rocspm/rocspm/internal/base/spill"

// Limits on what a file describes, all of which is held in memory. Those who read a file enforce them.
const (
	MaxAgents    = 1024
	MaxSeries    = 1 << 18 // instances of counters that have values
	MaxXCCs      = 64
	MaxSEs       = 64
	MaxInstances = 1024
)

// NoSamples is what is said of a file that may hold a trace, and was given as a recording.
const NoSamples = "holds no SPM samples: give it to --kernel-trace, beside a capture from 'rocspm record'"

// Set gathers the values of one process. The zero Set is empty. It must be closed.
type Set struct {
	Agents    []*Agent
	Interval  int // cycles, if the file says
	Processes int // in the file

	values spill.Sorter[Value] // by time
	count  int64
}

// Value is what one instance of one counter counted in one sample.
type Value struct {
	Ticks    uint64
	Count    float64
	Agent    uint32 // position in Set.Agents
	Series   uint32 // any number, for Source to ask about
	Dispatch uint32
}

// Agent is a CPU or GPU. Figures that the file does not give are 0.
type Agent struct {
	Handle               uint64
	Target               string
	GPU                  int // position among the GPUs; -1 if unknown
	Node, XCCs, CUs, MHz int
	DeviceID             uint32
}

// Series is one instance of one counter.
type Series struct {
	Name      string
	Order     uint64 // the same for every instance of a counter
	Instances int    // that the file declares for the counter, or 0
	Place
}

// Place is where in a GPU an instance is.
type Place struct{ XCC, SE, Instance int }

// Add takes a value. It fails if the temporary files do.
func (set *Set) Add(v Value) error {
	set.values.Add(int64(v.Ticks^1<<63), v) // keys are signed
	set.count++
	return set.values.Err()
}

// Close frees the temporary files.
func (set *Set) Close() { set.values.Close() }
