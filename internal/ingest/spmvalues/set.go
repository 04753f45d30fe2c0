// Package spmvalues rebuilds samples from rocprofv3's SPM results, which list one value at a time in no useful
// order. The readers of its JSON and of its database both use this package.
//
// A reader adds every value to a Set, which sorts them by timestamp in temporary files. Set.Source then makes
// two passes. The first surveys each GPU's values, to find its counters, its topology and its sampling
// interval, and builds a capture header from those (survey.go). The second runs as the source is read: it
// gathers the values with one timestamp into a sample for each XCC, and infers loss from the gaps between
// samples (samples.go).
package spmvalues

import "github.com/rocspm/rocspm/internal/base/spill"

// Limits on what a file describes, all of which is held in memory. The readers enforce them.
const (
	MaxAgents    = 1024
	MaxSeries    = 1 << 18 // instances of counters that have values
	MaxXCCs      = 64
	MaxSEs       = 64
	MaxWGPs      = 64 // in a shader array, and shader arrays in an engine
	MaxInstances = 1024
)

// NoSamples is the error text for a file that was given as a recording, but may hold only a trace.
const NoSamples = "holds no SPM samples: give it to --kernel-trace, beside a capture from 'rocspm record'"

// Set gathers the values of one process. The zero Set is empty. It must be closed.
type Set struct {
	Agents []*Agent
	// Interval is the number of cycles between samples, or 0 if the file does not say.
	Interval int
	// Processes is the number of processes in the file, of which only the first is read.
	Processes int

	// values is sorted by timestamp.
	values spill.Sorter[Value]
	count  int64
}

// Value is what one instance of one counter counted in one sample.
type Value struct {
	Ticks uint64
	Count float64
	// Agent is a position in Set.Agents.
	Agent uint32
	// Series is a number of the reader's choice, which Source passes to its describe function.
	Series   uint32
	Dispatch uint32
}

// Agent is a CPU or GPU. Figures that the file does not give are 0.
type Agent struct {
	Handle uint64
	Target string
	// GPU is the agent's position among the GPUs, or -1 if that is unknown.
	GPU                  int
	Node, XCCs, CUs, MHz int
	DeviceID             uint32
}

// Series is one instance of one counter.
type Series struct {
	Name string
	// Order sorts the counters. It is the same for every instance of one counter.
	Order uint64
	// Instances is the number of instances that the file declares for the counter, or 0.
	Instances int
	Place
}

// Place locates a counter instance within a GPU.
type Place struct {
	XCC, SE int
	// Array and WGP are the shader array and the workgroup processor. Only gfx10 and later have them.
	Array, WGP int
	Instance   int
}

// Add adds a value. It fails only if the temporary files cannot be written.
func (set *Set) Add(v Value) error {
	set.values.Add(int64(v.Ticks^1<<63), v) // keys are signed
	set.count++
	return set.values.Err()
}

// Close frees the temporary files.
func (set *Set) Close() { set.values.Close() }
