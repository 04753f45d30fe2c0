package spmjson

import (
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"
)

// value is one record of the JSON.
type value struct {
	ticks                   uint64
	count                   float64
	agent, series, dispatch uint32
}

const valueSize = int64(unsafe.Sizeof(value{}))

func compareValues(a, b value) int {
	if a.agent != b.agent {
		return cmp.Compare(a.agent, b.agent)
	}
	return cmp.Compare(a.ticks, b.ticks)
}

// runLength is how many values are in memory at once: 4 MiB of them.
const runLength = 1 << 17

// spool sorts values through a temporary file. The JSON has them in no useful order, and may name
// their counters and GPUs only after the last.
type spool struct {
	file    *os.File
	count   int64
	pending []value // the last of them, not yet written
}

func newSpool(runLength int) (*spool, error) {
	file, err := os.CreateTemp("", "rocspm-sort")
	if err == nil {
		err = os.Remove(file.Name()) // its space is freed however the process ends
	}
	return &spool{file: file, pending: make([]value, 0, runLength)}, spoolError(err)
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sorting the samples needs room in a temporary folder; set TMPDIR to one that has it: %w", err)
}

// bytesOf is the spool's file format, which never outlives the process.
func bytesOf(values []value) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), int64(len(values))*valueSize)
}

func (s *spool) load(values []value, at int64) error {
	_, err := s.file.ReadAt(bytesOf(values), at*valueSize)
	return spoolError(err)
}

func (s *spool) store(values []value, at int64) error {
	_, err := s.file.WriteAt(bytesOf(values), at*valueSize)
	return spoolError(err)
}

func (s *spool) add(v value) error {
	s.pending = append(s.pending, v)
	if s.count++; len(s.pending) < cap(s.pending) {
		return nil
	}
	return s.flush()
}

func (s *spool) flush() error {
	values := s.pending
	s.pending = s.pending[:0]
	return s.store(values, s.count-int64(len(values)))
}

// update lets change alter the values from one position up to another, a run at a time.
func (s *spool) update(from, to int64, change func([]value)) error {
	err := s.flush()
	for run := int64(cap(s.pending)); from < to && err == nil; from += run {
		values := s.pending[:min(run, to-from)]
		if err = s.load(values, from); err == nil {
			change(values)
			err = s.store(values, from)
		}
	}
	return err
}

// sort shows every value to inspect, in sorted runs, and returns them all by agent and time.
func (s *spool) sort(inspect func([]value)) (*merger, error) {
	err := s.update(0, s.count, func(values []value) {
		slices.SortFunc(values, compareValues)
		inspect(values)
	})
	length := int64(cap(s.pending))
	// The runs share one run's worth of memory between them.
	runs := s.count/length + 1
	share := max(8, length/runs)
	memory := slices.Grow(s.pending, int(share*runs))[:share*runs]
	m := &merger{spool: s}
	for at := int64(0); at < s.count && err == nil; at += length {
		r := &run{buffer: memory[:share], next: at, end: min(at+length, s.count)}
		memory = memory[share:]
		m.runs, err = append(m.runs, r), r.fill(s)
	}
	if err == nil {
		heap.Init(m)
	}
	return m, err
}

// run is a sorted stretch of the file.
type run struct {
	buffer, ahead []value
	next, end     int64
}

func (r *run) fill(s *spool) error {
	at := r.next
	r.ahead = r.buffer[:min(int64(len(r.buffer)), r.end-at)]
	r.next += int64(len(r.ahead))
	return s.load(r.ahead, at)
}

// merger is a heap of the runs that have values left.
type merger struct {
	spool *spool
	runs  []*run
	taken int64
}

func (m *merger) Len() int { return len(m.runs) }
func (m *merger) Less(i, j int) bool {
	return compareValues(m.runs[i].ahead[0], m.runs[j].ahead[0]) < 0
}
func (m *merger) Swap(i, j int) { m.runs[i], m.runs[j] = m.runs[j], m.runs[i] }
func (m *merger) Push(x any)    { m.runs = append(m.runs, x.(*run)) }

func (m *merger) Pop() any {
	last := m.runs[len(m.runs)-1]
	m.runs = m.runs[:len(m.runs)-1]
	return last
}

// moment appends to values all those of the next agent and timestamp. It returns io.EOF after the last.
func (m *merger) moment(values []value) ([]value, error) {
	if len(m.runs) == 0 {
		return nil, io.EOF
	}
	for first := m.runs[0].ahead[0]; len(m.runs) > 0 && compareValues(m.runs[0].ahead[0], first) == 0; m.taken++ {
		if len(values) == maxSeries {
			return nil, fmt.Errorf("more than %d values have the timestamp %d", maxSeries, first.ticks)
		}
		r := m.runs[0]
		values, r.ahead = append(values, r.ahead[0]), r.ahead[1:]
		if len(r.ahead) == 0 {
			if err := r.fill(m.spool); err != nil {
				return nil, err
			}
		}
		if len(r.ahead) == 0 {
			heap.Pop(m)
		} else {
			heap.Fix(m, 0)
		}
	}
	return values, nil
}
