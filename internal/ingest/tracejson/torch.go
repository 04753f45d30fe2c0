package tracejson

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"strconv"
	"unique"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// category is what an event of a PyTorch trace is.
type category uint8

const (
	unknownCategory category = iota // not yet read
	ignored
	kernel
	memoryCopy
	call // a call to the HIP runtime
	operator
	annotation
)

// categories has Kineto's names, and those that it used before 2023.
var categories = map[string]category{
	"kernel": kernel, "Kernel": kernel,
	"gpu_memcpy": memoryCopy, "gpu_memset": memoryCopy, "Memcpy": memoryCopy, "Memset": memoryCopy,
	"cuda_runtime": call, "cuda_driver": call, "Runtime": call,
	"cpu_op": operator, "Operator": operator,
	"user_annotation": annotation,
}

// torchEvent is one event of a PyTorch trace. Its times count from the file's base, and an id that it lacks is
// 0.
type torchEvent struct {
	name            spill.Text
	begin, duration int64
	// correlation links a kernel to the call that launched it, and external links it to its operator.
	correlation, external int64
	launch, bytes, stream int64
	grid, block           [3]uint32
	lds                   uint32
	pid, tid, device      int32
	category              category
	// hasLaunchTime is true if launch is the time of the launching call, and not an estimate.
	hasLaunchTime bool
	// gridInWorkItems is true if grid counts work-items. Otherwise it counts workgroups.
	gridInWorkItems bool
}

// torchTrace holds the state of reading a file that Kineto, PyTorch's profiler, wrote.
type torchTrace struct {
	*reader
	// hasEvents is true if the file has "traceEvents", and hasTorchEvents if any of those is PyTorch's.
	hasEvents, hasTorchEvents bool
	// base is the time from which the events count. It is Unix time until finish converts it.
	base int64
	// hip and roctracer are true if the file gives a version for that library.
	hip, roctracer bool
	// hugeBlocks counts the kernels whose block is more than a workgroup can be, and unswappable those whose grid
	// and block would be impossible in each other's place.
	hugeBlocks, unswappable int

	// kernels and calls are sorted by correlation id.
	kernels, calls spill.Sorter[torchEvent]
	// operators has the names of the operators and annotations, sorted by external id.
	operators spill.Sorter[spill.Text]
	// annotations is sorted by the time at which each begins.
	annotations spill.Sorter[torchEvent]
	// backward has the end of each operator of a backward pass, sorted by its beginning.
	backward        spill.Sorter[int64]
	backwardThreads map[int32]bool
	// others holds the operators and the copies.
	others spill.List[torchEvent]
	// firstNs is the time of the earliest event on the host.
	firstNs int64
	pid     int32

	// eventName is the name of the event that is being read.
	eventName []byte
	// collective is what that event says of one, and collectives has those of earlier events: see keepCollective.
	collective  collectiveArguments
	collectives map[int64]unique.Handle[capture.Exchange]
}

func (t *torchTrace) close() {
	t.kernels.Close()
	t.calls.Close()
	t.operators.Close()
	t.annotations.Close()
	t.backward.Close()
	t.others.Close()
}

// check stops the reading if the temporary files have failed, or the user has interrupted.
func (t *torchTrace) check() {
	for _, part := range [...]interface{ Err() error }{
		&t.kernels, &t.calls, &t.operators, &t.annotations, &t.backward, &t.others, &t.names, t.file,
	} {
		t.Fail(part.Err())
	}
}

func (t *torchTrace) readMember(key []byte) {
	switch string(key) {
	case "traceEvents":
		t.hasEvents = true
		t.Array(t.readEvent)
	case "distributedInfo":
		t.Member("rank", func() { t.file.SetRank(int(t.number())) })
	case "baseTimeNanoseconds":
		t.base = t.Int(trace.MaxTime)
	case "host_name":
		t.file.SetHost(t.Word())
	default:
		t.hip = t.hip || string(key) == "hip_runtime_version"
		t.roctracer = t.roctracer || string(key) == "roctracer_version"
		t.Skip()
	}
}

// readEvent takes keys in any order. Events of other kinds have the same keys with other types of value,
// so a value that does not fit is read as 0.
func (t *torchTrace) readEvent() {
	var e torchEvent
	complete, timed := false, 0
	t.eventName = t.eventName[:0]
	t.Object(func(key []byte) {
		if e.category == ignored {
			t.Skip()
			return
		}
		switch string(key) {
		case "cat":
			e.category = max(categories[string(t.Scalar())], ignored)
		case "ph":
			complete = string(t.Scalar()) == "X"
		case "name":
			t.eventName = append(t.eventName[:0], t.name()...)
		case "ts":
			e.begin = t.micros(&timed)
		case "dur":
			e.duration = t.micros(&timed)
		case "pid":
			e.pid = int32(t.number())
		case "tid":
			e.tid = int32(t.number())
		case "args":
			t.Object(func(key []byte) { t.readArgument(key, &e) })
		default:
			t.Skip()
		}
	})
	t.keepCollective(&e)
	if complete && e.category > ignored {
		if timed < 2 {
			t.Failf("%s needs numbers for ts and dur", t.Path())
		}
		t.add(&e)
	}
	t.check()
}

func (t *torchTrace) readArgument(key []byte, e *torchEvent) {
	switch string(key) {
	case "correlation":
		e.correlation = t.number()
	case "External id", "external id":
		e.external = t.number()
	case "device":
		e.device = int32(t.number())
	case "stream":
		e.stream = t.number()
	case "bytes":
		e.bytes = t.number()
	case "shared memory":
		e.lds = uint32(t.number())
	case "grid":
		e.grid = t.triple()
	case "block":
		e.block = t.triple()
	default:
		t.readCollective(key)
	}
}

// number returns 0 for anything but a whole number from 0 up.
func (t *torchTrace) number() int64 {
	if !t.AtScalar() {
		t.Skip()
		return 0
	}
	digits := bytes.TrimSuffix(t.Scalar(), []byte(".0"))
	if len(digits) == 0 || digits[0] < '1' || digits[0] > '9' {
		return 0
	}
	n, _ := strconv.ParseInt(string(digits), 10, 64)
	return n
}

func (t *torchTrace) triple() (size [3]uint32) {
	if !t.AtArray() {
		t.Skip()
		return size
	}
	i := 0
	t.Array(func() {
		size[min(i, 2)] = uint32(t.number())
		i++
	})
	return size
}

// micros reads a time in microseconds, and returns it in nanoseconds. It increments count if the value is a
// valid time.
func (t *torchTrace) micros(count *int) int64 {
	ns, ok := parseMicros(t.Scalar())
	if ok {
		*count++
	}
	return ns
}

// parseMicros converts decimal microseconds to nanoseconds. It avoids float64, which would lose the last
// digits.
func parseMicros(digits []byte) (ns int64, ok bool) {
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole) > 0 && len(fraction) <= 3 {
		var buffer [32]byte
		scaled := append(append(append(buffer[:0], whole...), fraction...), "000"[len(fraction):]...)
		if ns, err := strconv.ParseInt(string(scaled), 10, 64); err == nil {
			return ns, -trace.MaxTime <= ns && ns <= trace.MaxTime
		}
	}
	// Another program has saved the file, with an exponent or more decimals.
	const longest = 64
	rough, err := strconv.ParseFloat(string(digits), 64)
	if err != nil || len(digits) > longest || !(math.Abs(rough) < trace.MaxTime/1000) {
		return 0, false
	}
	exact, _, err := big.ParseFloat(string(digits), 10, 128, big.ToNearestEven)
	if err != nil {
		return 0, false
	}
	exact.Mul(exact, big.NewFloat(1000))
	ns, _ = exact.Add(exact, big.NewFloat(math.Copysign(0.5, rough))).Int64()
	return ns, true
}

func (t *torchTrace) add(e *torchEvent) {
	t.hasTorchEvents = true
	if e.category == call {
		e.gridInWorkItems = bytes.HasSuffix(t.eventName, []byte("ExtModuleLaunchKernel")) ||
			bytes.HasSuffix(t.eventName, []byte("HccModuleLaunchKernel"))
	} else {
		e.name = t.names.Put(string(t.eventName))
	}
	e.device = cmp.Or(e.device, e.pid) // in a GPU's event, pid is the device
	switch e.category {
	case kernel:
		t.surveySize(e)
		t.kernels.Add(e.correlation, *e)
		return
	case memoryCopy:
		t.others.Append(*e)
		return
	case call:
		t.calls.Add(e.correlation, *e)
	case annotation:
		t.operators.Add(e.external, e.name)
		t.annotations.Add(e.begin, *e)
	default:
		t.operators.Add(e.external, e.name)
		t.others.Append(*e)
		t.noteBackward(e)
	}
	t.firstNs = min(t.firstNs, e.begin)
	t.pid = e.pid
}

func (t *torchTrace) surveySize(e *torchEvent) {
	if trace.Volume(e.block) > trace.MaxWorkgroup {
		t.hugeBlocks++
	}
	if g, b := e.grid, e.block; trace.Volume(g) > trace.MaxWorkgroup || g[0] > b[0] || g[1] > b[1] || g[2] > b[2] {
		t.unswappable++
	}
}

// swapped reports whether each kernel has its workgroup as its grid, and its work-items as its block. An early
// version of Kineto's rocprofiler-sdk back end writes them so. It takes several impossible blocks to show that.
func (t *torchTrace) swapped() bool { return t.hugeBlocks > 1 && t.unswappable == 0 }

func (t *torchTrace) noteBackward(e *torchEvent) {
	const maxThreads = 1024
	if bytes.HasPrefix(t.eventName, []byte("autograd::engine::")) && len(t.backwardThreads) < maxThreads {
		t.backward.Add(e.begin, e.begin+e.duration)
		t.backwardThreads[e.tid] = true
	}
}
