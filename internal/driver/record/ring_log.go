package record

import (
	"io"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

const pageSize = 256 << 10

// log is the most recent part of an endless run of bytes. Its memory lies outside Go's heap, where
// the collector would double it, and only as much becomes resident as was ever needed at once.
type log struct {
	mu    sync.Mutex
	moved sync.Cond // the reader has advanced
	arena []byte
	free  [][]byte
	pages [][]byte // the first holds the byte at base
	base  int64
	end   int64

	marks  []mark // oldest first
	reader int64  // the next byte of the snapshot in progress; MaxInt64 without one
	cut    bool   // a mark was dropped for lack of room
}

// mark is a place in the log where a snapshot can begin.
type mark struct {
	offset int64
	ns     int64         // when it was made
	open   map[int]int64 // the streams that were sampling, and until when their samples precede it
}

func newLog(size int64) (*log, error) {
	arena, err := mapMemory(int(size), "the ring", "--ring-size")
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

func (l *log) close() error { return unix.Munmap(l.arena) }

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

// tail must not be called in the middle of a record.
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
