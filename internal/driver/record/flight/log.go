package flight

import (
	"io"
	"math"
	"sync"

	"github.com/rocspm/rocspm/internal/base/offheap"
	"github.com/rocspm/rocspm/internal/capture"
)

const pageSize = 256 << 10

// log is the most recent part of an endless run of bytes. It takes pages from its arena as it needs them, and
// reuses those that it has forgotten, so only as much memory becomes resident as was ever needed at once.
type log struct {
	mu sync.Mutex
	// moved is signalled when the reader has advanced.
	moved sync.Cond
	arena []byte
	free  [][]byte
	// pages hold the bytes from offset base to offset end.
	pages     [][]byte
	base, end int64

	// marks are in order of age, the oldest first.
	marks []mark
	// reader is the offset of the next byte of the snapshot in progress, or MaxInt64 if there is none.
	reader int64
	// cut is set once a mark has been dropped for lack of room.
	cut bool
}

// mark is a place in the log where a snapshot can begin.
type mark struct {
	offset int64
	// ns is when the mark was made.
	ns int64
	// open is the streams that were sampling then, and how far the samples of each had come.
	open map[int]int64
	// users is those of each GPU then.
	users capture.CurrentUsers
}

func newLog(size int64) (*log, error) {
	arena, err := offheap.Map(int(size), "the ring", "--ring-size")
	if err != nil {
		return nil, err
	}
	l := &log{arena: arena, reader: math.MaxInt64}
	l.moved.L = &l.mu
	for at := 0; at+pageSize <= len(arena); at += pageSize {
		l.free = append(l.free, arena[at:at+pageSize])
	}
	return l, nil
}

func (l *log) close() error { return offheap.Unmap(l.arena) }

// mark adds a mark at the end, and forgets what is not needed to go back to a time.
func (l *log) mark(m mark, back int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.offset = l.end
	l.marks = append(l.marks, m)
	for len(l.marks) > 1 && l.marks[0].ns <= back {
		l.marks = l.marks[1:]
	}
	l.recycle()
}

// recycle frees the pages that neither a mark nor the reader needs.
func (l *log) recycle() {
	needed := min(l.end, l.reader)
	if len(l.marks) > 0 {
		needed = min(needed, l.marks[0].offset)
	}
	for ; l.base+pageSize <= needed; l.base += pageSize {
		l.free, l.pages = append(l.free, l.pages[0]), l.pages[1:]
	}
}

// Write makes room by dropping marks, and waits if the reader is in the way.
func (l *log) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := b; len(rest) > 0; {
		switch {
		case l.end < l.base+int64(len(l.pages))*pageSize:
			n := copy(l.pages[len(l.pages)-1][l.end%pageSize:], rest)
			rest, l.end = rest[n:], l.end+int64(n)
		case len(l.free) > 0:
			l.pages, l.free = append(l.pages, l.free[len(l.free)-1]), l.free[:len(l.free)-1]
		case len(l.marks) > 0 && l.marks[0].offset < l.base+pageSize:
			l.marks, l.cut = l.marks[1:], true
			l.recycle()
		case l.reader < l.base+pageSize:
			l.moved.Wait()
		default:
			l.recycle()
		}
	}
	return len(b), nil
}

// tail reads the log from its oldest mark to where its end was. There is one at a time.
type tail struct {
	log  *log
	from mark
	to   int64
}

// tail begins a snapshot. It must not be called in the middle of a record.
func (l *log) tail() *tail {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &tail{log: l, from: mark{offset: l.end}, to: l.end}
	if len(l.marks) > 0 {
		t.from = l.marks[0]
	}
	l.reader = t.from.offset
	return t
}

func (t *tail) Read(b []byte) (int, error) {
	l := t.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reader >= t.to {
		return 0, io.EOF
	}
	page := l.pages[(l.reader-l.base)/pageSize][l.reader%pageSize:]
	n := copy(b, page[:min(int64(len(page)), t.to-l.reader)])
	l.reader += int64(n)
	l.moved.Signal()
	return n, nil
}

func (t *tail) close() {
	t.log.mu.Lock()
	defer t.log.mu.Unlock()
	t.log.reader = math.MaxInt64
	t.log.moved.Signal()
}
