package inapp

import "github.com/rocspm/rocspm/internal/capture"

// The shared buffer, as c/channel.h lays it out. Whatever is read from it is checked: the
// application may have written anything there.

const (
	channelMagic   = 0x4D505352
	channelVersion = 3

	packetCount = 1 << 18
	packetSize  = 64
	// firstPacket is the first usable index. The header takes the place of the packets before it.
	firstPacket = 8
)

// A packet's service says what its body holds.
const (
	serviceSymbol = 1 + iota
	serviceDispatch
	serviceMarker
	serviceControl
	// serviceText continues the text of the packet before it.
	serviceText
	serviceResources
)

// rangeEnd is the kind of marker that follows those of capture.MarkerKind.
const rangeEnd = 3

// Kinds of control message.
const (
	controlPause = iota
	controlResume
	controlUnknownTable
	controlQueueProblem
	controlKernelsDone
	controlOldestKernel
)

// Kinds of dispatch, which name the clock of its begin and end.
const (
	inHostNs = iota
	inGPUTicks
)

const (
	maxGPUs = 64
	// gpuLocked is set in an entry of the header's list of GPUs if the recorder has its profiler lock.
	gpuLocked = 1 << 30
)

// header mirrors struct header, where its fields are described.
type header struct {
	free  uint64
	fresh uint32
	_     [52]byte

	ready uint32
	_     [60]byte

	asleep, closed, resumed   uint32
	reportsAsked, reportsDone uint32
	configured, noKernels     uint32
	timedFromNs               int64
	_                         [24]byte

	dropped, launched                uint64
	runtimes, queues, countingQueues uint32
	_                                [36]byte

	gpus [maxGPUs]uint32
}

// packet is struct packet. Its body is a message, a dispatch, a usage or text.
type packet struct {
	_             [0]uint64
	next          uint32
	service, kind uint8
	length        uint16
	body          [56]byte
}

// message is struct message.
type message struct {
	id, tid uint32
	ns      int64
	text    [40]byte
}

// dispatch is struct dispatch.
type dispatch struct {
	symbol, tid, gpuID, queue uint32
	grid                      [3]uint32
	workgroup                 uint32
	launchNs, begin, end      int64
}

// usage is struct usage.
type usage struct {
	symbol    uint32
	resources capture.Resources
}
