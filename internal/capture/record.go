package capture

// Record is one of *Samples, *Clock, *Span, *Note, *Trace, *Reading, *Users, *End, *Bins and *Results.
type Record interface{ record() }

// Sink takes a recording as it happens, or as it is read back.
type Sink interface {
	// Write takes records in order. They and their slices are only lent until it returns.
	// Calls do not overlap. Passing many records at once lets a sink work on them in parallel.
	Write(records ...Record) error
	// Close finishes the output. After a failed Write it still leaves whatever can be read.
	Close() error
}

// Source yields a recording that was made earlier.
type Source interface {
	Header() *Header
	// Next returns the next record, lent until the following call, and io.EOF after the last.
	// A recording that was cut short simply has no *End.
	Next() (Record, error)
	Close() error
}

// Samples is a run of samples from one XCC, in time order. It can be decoded on its own.
type Samples struct {
	Stream int // position in Header.Streams
	XCC    int
	Count  int
	// StartTicks is when the first sample's interval began. Every other interval begins where the
	// one before it ends, except after a gap.
	StartTicks uint64
	// Gaps are in rising order of Sample.
	Gaps     []Gap
	LossHint bool // the driver suspected loss in the buffer that these came in
	// Flags are set on every sample, besides its own. Only samples that were spread from a Sum have any.
	Flags uint8
	// Earlier and Later are two points on the line that takes these samples' ticks to nanoseconds.
	Earlier, Later ClockPair
	// Data holds Count raw segments as the driver gave them or, if Packed, their packed columns.
	Data   []byte
	Packed bool
	// Stored is set in place of Data when a Reader was told to Defer. See Load.
	Stored Stored

	// lastTicks is the last sample's timestamp, kept so that packed or stored data need not be read for it.
	lastTicks uint64
}

// Gap is a stretch of time just before a sample, for which samples are missing.
type Gap struct {
	// Sample is the position of the first sample after the gap.
	Sample int
	// Missing is the number of samples lost, as estimated from the timestamps.
	Missing    int64
	StartTicks uint64 // when that sample's own interval began
}

// ClockPair is one moment on the GPU's clock and on CLOCK_BOOTTIME.
type ClockPair struct {
	Ticks uint64 `json:"ticks"`
	Ns    int64  `json:"ns"`
}

// Clock is a clock pair as it was measured. A recording keeps about one a second for each GPU.
type Clock struct {
	GPU int `json:"gpu"`
	ClockPair
	ErrorNs int64 `json:"error_ns"` // bound on the error of Ns
}

// Span says that a stream began or ceased to sample. Time outside a stream's spans was paused or
// given to another stream: it is not loss. A beginning comes before the span's samples and an end
// after them, so after an end no more of that device's samples are earlier than Ns.
type Span struct {
	Stream int   `json:"stream"`
	Begin  bool  `json:"begin"`
	Ns     int64 `json:"ns"` // before the start packet was submitted, or after the stop packet completed
	// Missing is, on an end, for each XCC the samples lost between its last sample and the stop.
	// No later sample could carry those as a Gap.
	Missing []int64 `json:"missing,omitempty"`
}

// Trace holds what the application did. Events come late, when they have ended, and in no order.
type Trace struct {
	Kernels []Kernel
	Markers []Marker
	Dropped int64 // events that the application could not deliver, since the Trace before

	// Open, unless it is nil, holds every range that has not ended yet, with the present time as its end. A
	// capture does not store these.
	Open []Marker
	// Omitted, unless it is zero, is a time whose kernels are left out on the way to a live analysis. A capture does
	// not store it.
	Omitted Bounds

	// Collectives describes some kernels of an imported trace. The kernels may come in a later Trace.
	Collectives []Collective

	// Only an imported trace has these, and a capture does not store them.
	Operators []Marker // PyTorch's, on the host; they are not ranges
	Copies    []MemoryCopy
	// Findings says what was wrong with the trace, and what was done about it.
	Findings []Note
}

// MisnamedKernel takes the place of the names that a trace is known to have mixed up. It stands for unlike
// kernels, so it gets no verdict.
const MisnamedKernel = "(misnamed graph kernels)"

// MemoryCopy is one transfer to, from or within a GPU's memory.
type MemoryCopy struct {
	Name           string
	GPU            int   // as in a Kernel
	Bytes          int64 // 0 if unknown
	BeginNs, EndNs int64
}

// Kernel is one dispatch. Times are CLOCK_BOOTTIME.
type Kernel struct {
	Name string // as the code object has it, without ".kd": usually mangled
	GPU  int    // Device.Index, or -1 for a GPU that was not recorded
	// PID and TID are the process and the thread that launched the kernel.
	PID, TID        int
	Queue           uint64
	Grid, Workgroup [3]uint32
	LaunchNs        int64 // on the host; 0 if unknown
	BeginNs, EndNs  int64 // on the GPU
	Resources       Resources

	// Only an imported trace has these, and a capture does not store them.
	Operator        string // the innermost of PyTorch's that launched it: "aten::mm"
	LaunchEstimated bool   // LaunchNs is a guess
}

// Resources is what a dispatch occupies. With no VGPRs, it is unknown.
type Resources struct {
	VGPRs, AGPRs uint32 // allotted to each lane
	SGPRs        uint32 // allotted to each wave
	LDSBytes     uint32 // for each workgroup
	ScratchBytes uint32 // for each lane
}

// Marker is a ROCTx mark or range, in host time.
type Marker struct {
	Name string
	Kind MarkerKind
	// PID and TID are the process and the thread in which the marker began.
	PID, TID       int
	BeginNs, EndNs int64
}

// MarkerKind tells the ROCTx calls apart.
type MarkerKind uint8

// The kinds of marker.
const (
	Mark         MarkerKind = iota // an instant
	ThreadRange                    // push and pop
	ProcessRange                   // start and stop
)

// End closes a recording that was shut down in order.
type End struct {
	Ns int64 `json:"ns"`
	// Complete is false if a device or an output failed, or a tail was left in a ring.
	// Notes give the cause.
	Complete bool `json:"complete"`
	// Status is the application's exit status, if one was launched and has ended.
	Status *int `json:"status,omitempty"`
}

func (*Samples) record() {}
func (*Clock) record()   {}
func (*Span) record()    {}
func (*Note) record()    {}
func (*Trace) record()   {}
func (*End) record()     {}
