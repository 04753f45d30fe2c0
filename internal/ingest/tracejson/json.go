// Package tracejson reads the JSON traces of PyTorch's profiler (Kineto) and of rocprofv3.
//
// Either format may give what is needed to interpret its events, such as the base of their times or the names
// of kernels, only after the last event. So the events are first stored in temporary files. They are then
// sorted by the ids that link them, joined in a single pass over each sorted list, and passed to a trace.File.
// Memory therefore does not grow with the number of events.
package tracejson

import (
	"fmt"
	"io"
	"math"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/ingest/jsonscan"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// reader holds what the readers of both formats share.
type reader struct {
	*jsonscan.Scanner
	file  *trace.File
	names spill.Texts
}

// Read passes the events of a file to f.
func Read(in io.Reader, f *trace.File) error {
	r := &reader{Scanner: jsonscan.New(in, f.Path), file: f}
	defer r.names.Close()
	torch := &torchTrace{reader: r, firstNs: math.MaxInt64, backwardThreads: map[int32]bool{}}
	defer torch.close()
	rocprof := false
	r.Object(func(key []byte) {
		if string(key) != "rocprofiler-sdk-tool" {
			torch.readMember(key)
			return
		}
		rocprof = true
		if r.AtArray() {
			r.Array(r.readProcess)
		} else {
			r.readProcess()
		}
	})
	r.End()
	switch {
	case r.Err() != nil || rocprof:
	case torch.hasTorchEvents:
		torch.finish()
	case torch.hasEvents:
		return fmt.Errorf("%s is a trace for Chrome or Perfetto, with none of torch.profiler's events. "+
			"If the older rocprof wrote it, give the results.csv beside it. "+
			"If JAX did, let 'rocspm record' trace the kernels, or trace with rocprofv3", f.Path)
	default:
		return fmt.Errorf(`%s is JSON, but neither PyTorch's trace, which has "traceEvents", `+
			`nor rocprofv3's, which has "rocprofiler-sdk-tool"`, f.Path)
	}
	r.Fail(r.names.Err())
	return r.Err()
}

// id reads a process, a thread or a device.
func (r *reader) id() int32 { return int32(r.Int(math.MaxInt32)) }

func (r *reader) size() uint32 { return uint32(r.Int(math.MaxUint32)) }

// name reads the name of an event, which is valid until the next call.
func (r *reader) name() []byte {
	name := r.Scalar()
	if len(name) > trace.MaxName {
		r.Failf("a name is longer than the limit of 1 MiB")
	}
	return name
}

// sortedCursor looks up keys in a sorted list in one pass. The keys must be asked for in ascending order.
type sortedCursor[T any] struct {
	items *spill.Merger[T]
	at    *spill.Item[T]
}

func newSortedCursor[T any](s *spill.Sorter[T]) *sortedCursor[T] {
	items := s.Sorted()
	return &sortedCursor[T]{items, items.Next()}
}

// seek returns the first item whose key is at least the given one, or nil.
func (l *sortedCursor[T]) seek(key int64) *spill.Item[T] {
	for l.at != nil && l.at.Key < key {
		l.at = l.items.Next()
	}
	return l.at
}

// find returns the first value with a key, or nil.
func (l *sortedCursor[T]) find(key int64) *T {
	if item := l.seek(key); item != nil && item.Key == key {
		return &item.Value
	}
	return nil
}
