package capture

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/rocspm/rocspm/internal/base/secret"
)

// Header describes a recording fully, so that reading it needs no counter or product table.
type Header struct {
	// Version is that of the rocspm which made the recording.
	Version string `json:"version"`
	// CommandLine is rocspm's own, and Application that of the program it launched. See SetCommands.
	CommandLine  []string `json:"command_line"`
	Application  []string `json:"application"` // empty when none was launched
	Host         string   `json:"host"`
	BootID       string   `json:"boot_id"` // names the boot that CLOCK_BOOTTIME counts from
	Rank         int      `json:"rank"`    // under Slurm or MPI, else 0
	Simulated    bool     `json:"simulated"`
	StartNs      int64    `json:"start_ns"`       // CLOCK_BOOTTIME just before sampling began
	WallOffsetNs int64    `json:"wall_offset_ns"` // add to CLOCK_BOOTTIME to get Unix time
	Devices      []Device `json:"devices"`
	Streams      []Stream `json:"streams"`
	Metrics      []string `json:"metrics"` // the user's own, each as name=expression
	// PodName is the host name that programs saw, where Host is instead the name of the pod's node.
	PodName string `json:"pod_name,omitempty"`
	// Flight says that the capture is a snapshot of a flight recording, or a reduced capture beside one.
	Flight bool `json:"flight,omitempty"`
	// Resolution is the width of the bins of a reduced capture, and 0 for one with samples.
	Resolution time.Duration `json:"resolution_ns,omitempty"`
}

// SetCommands gives the header rocspm's command line and the application's, with their secrets masked.
// Every output takes them from a header, and every header gets them here, also one that is read from a file.
func (h *Header) SetCommands(commandLine, application []string) {
	h.CommandLine, h.Application = secret.Mask(commandLine), secret.Mask(application)
}

// Device is one GPU, or one partition of a GPU.
type Device struct {
	// Index is the value of the gpu column. It is unique in a header, but is not always the device's position.
	Index     int     `json:"gpu"`
	Product   string  `json:"product"` // "mi300x", "mi300x-cpx"
	Target    string  `json:"target"`  // "gfx942"
	PCI       string  `json:"pci"`
	UUID      string  `json:"uuid"`
	Node      int     `json:"node"` // KFD topology node, which counts CPUs too
	XCCs      int     `json:"xccs"`
	SEs       int     `json:"se_per_xcc"`
	CUs       int     `json:"cus"`
	ClockHz   float64 `json:"peak_clock_hz"`
	Bandwidth float64 `json:"peak_bytes_per_second"` // this partition's share; 0 if unknown
	TickHz    float64 `json:"tick_hz"`               // nominal rate of gpu_ticks
	// Board is zero if no sensor was read.
	Board Board `json:"board,omitzero"`
}

// String returns all that identifies the device, which its Board does not. The names of a dataset's files are made
// from it, so it may not change.
func (d Device) String() string {
	return fmt.Sprintf("{%d %s %s %s %s %d %d %d %d %v %v %v}", d.Index, d.Product, d.Target, d.PCI, d.UUID, d.Node,
		d.XCCs, d.SEs, d.CUs, d.ClockHz, d.Bandwidth, d.TickHz)
}

// Stream is one set of counters on one device. A device has several when counters are
// multiplexed; they take turns and never sample at the same time.
type Stream struct {
	GPU         int      `json:"gpu"`          // Device.Index
	Interval    int      `json:"interval"`     // shader cycles
	SegmentSize int      `json:"segment_size"` // bytes in one raw sample of one XCC
	Columns     []Column `json:"columns"`      // those of one counter are adjacent
	// Timed is, in a reduced capture, the positions of the counters that bins also have in nanoseconds.
	Timed []int `json:"timed,omitzero"`
}

// Column is one hardware instance of one counter, and its place in a raw sample.
type Column struct {
	Name     string `json:"name"`    // "TA_TA_BUSY_se1_i4"
	Counter  string `json:"counter"` // "TA_TA_BUSY"
	Block    string `json:"block"`
	SE       int    `json:"se"` // -1 in a global block
	Instance int    `json:"instance"`
	Offset   int    `json:"offset"` // of the low 16 bits, in bytes; a high half lies HighHalf further on
	Bits     int    `json:"bits"`   // 16 or 32
	// Wraps marks the low half of a 32-bit counter, for which all ones is an ordinary value.
	// In other columns all ones means saturated.
	Wraps bool `json:"wraps,omitempty"`
	// MaxPerCycle is the most that the hardware can count in a shader cycle; 0 if unknown.
	MaxPerCycle float64 `json:"max_per_cycle,omitempty"`
	// Partial is set when only some instances of the counter were asked for, so that their sum is
	// not the device's total.
	Partial bool `json:"partial,omitempty"`
	// Subset is set, beside Partial, when the instances are a fixed subset of the compute units from which a
	// metric of the whole device can be estimated.
	Subset bool `json:"subset,omitempty"`
}

// HighHalf is the distance in bytes from the low half of a 32-bit value to its high half.
const HighHalf = 32

// IntervalNs returns how long a stream's samples take at the peak clock. It is a guess for an imported
// recording that lacks the interval or the clock.
func (h *Header) IntervalNs(s *Stream) float64 {
	return float64(cmp.Or(s.Interval, 8192)) / cmp.Or(h.Device(s.GPU).ClockHz, 2e9) * 1e9
}

// ShortestNs returns the least IntervalNs of any stream.
func (h *Header) ShortestNs() float64 {
	shortest := math.Inf(1)
	for i := range h.Streams {
		shortest = min(shortest, h.IntervalNs(&h.Streams[i]))
	}
	return shortest
}

// Device returns the device with the given index, or nil.
func (h *Header) Device(index int) *Device {
	for i := range h.Devices {
		if h.Devices[i].Index == index {
			return &h.Devices[i]
		}
	}
	return nil
}
