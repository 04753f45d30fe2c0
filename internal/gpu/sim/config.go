package sim

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rocspm/rocspm/counters"
)

// maxGPUs is a node of eight boards, each cut into eight partitions.
const maxGPUs = 64

// Config describes one simulated GPU.
type Config struct {
	Product  counters.Product
	Index    int    // varies the noise and the clock, and selects faults
	Workload string // one of Workloads; empty for the first
	Faults   []Fault
	Shared   *sync.Map    // lets the GPUs of a machine use the same prepared samples; may be nil
	Now      func() int64 // stands in for CLOCK_BOOTTIME when set
	// OriginNs is the host's time of the first start packet. A Device sets it. Truth needs it for the workload train.
	OriginNs int64
}

// never is the onset of a fault that the GPU does not have.
const never = math.MaxInt64

// onset returns when a fault begins, in nanoseconds since the first start packet.
func (c *Config) onset(name string) int64 {
	ns := int64(never)
	for _, f := range c.Faults {
		if f.Name == name && (f.GPU < 0 || f.GPU == c.Index) {
			ns = min(ns, max(int64(f.After), 0))
		}
	}
	return ns
}

// slowing lists the faults under which kernels take half as long again.
var slowing = []string{"slow", "throttle", "overheat"}

// earliest returns the first onset of some faults.
func (c *Config) earliest(names ...string) int64 {
	ns := int64(never)
	for _, name := range names {
		ns = min(ns, c.onset(name))
	}
	return ns
}

// ParseModels reads a list of MODEL[:COUNT], separated by commas, into one product for each GPU.
func ParseModels(list string) ([]counters.Product, error) {
	var products []counters.Product
	for item := range strings.SplitSeq(list, ",") {
		model, number, counted := strings.Cut(strings.TrimSpace(item), ":")
		product, err := counters.Lookup(model)
		if err != nil {
			return nil, err
		}
		count := 1
		if counted {
			count, err = strconv.Atoi(number)
		}
		if err != nil || count < 1 || count > maxGPUs-len(products) {
			return nil, fmt.Errorf("cannot simulate %q: give MODEL or MODEL:COUNT, for 1 to %d GPUs in all",
				item, maxGPUs)
		}
		products = append(products, slices.Repeat([]counters.Product{product}, count)...)
	}
	return products, nil
}

// Fault is a misbehaviour of the simulated GPU or driver.
type Fault struct {
	Name  string        // a key of Faults
	GPU   int           // -1 for all
	After time.Duration // since the first start packet
}

// Faults says what each fault does.
var Faults = map[string]string{
	"no-lock":      "the profiler lock is refused for lack of privilege",
	"busy":         "another profiler holds the lock",
	"no-spm":       "the driver has no SPM",
	"swap-fails":   "buffer swaps fail",
	"swap-hangs":   "buffer swaps never return",
	"stop-hangs":   "the stop packet never completes",
	"bad-header":   "the last XCC's buffer header has an impossible size",
	"torn":         "the driver's copies end in the middle of a sample",
	"lost-tail":    "the last 5 ms of samples never leave the ring",
	"drop":         "100 of every 2000 samples are lost",
	"merge":        "every 50th sample covers three windows",
	"high-half":    "the high halves of SQ counters are corrupt",
	"wrong-clock":  "timestamps come from another clock",
	"wrong-cycles": "the interval is half as long again as was programmed",
	"silent-xcc":   "the last XCC sends nothing",
	"ghost-cu":     "instances of harvested CUs count",
	"imbalance":    "the last XCC does half the work, and L2 channel 5 is hot",
	"slow":         "kernels take half as long again",
	"throttle":     "the power cap holds the clock a third lower, so kernels take half as long again",
	"overheat":     "heat does the same",
	"neighbour":    "a process of another Slurm job has a queue on the GPU",
	"late":         "in the workload train, the host begins each step 0.9 ms late, and the other GPUs wait",
}

// ParseFault reads NAME[:GPU][@TIME].
func ParseFault(s string) (Fault, error) {
	rest, after, timed := strings.Cut(s, "@")
	name, gpu, aimed := strings.Cut(rest, ":")
	f := Fault{Name: strings.ToLower(name), GPU: -1}
	var err error
	if timed {
		f.After, err = time.ParseDuration(after)
	}
	if aimed && err == nil {
		f.GPU, err = strconv.Atoi(gpu)
	}
	if err != nil || Faults[f.Name] == "" {
		return f, fmt.Errorf("no simulated fault %q: give NAME[:GPU][@TIME], "+
			"such as swap-fails:1@200ms, with one of %s",
			s, strings.Join(slices.Sorted(maps.Keys(Faults)), ", "))
	}
	return f, nil
}
