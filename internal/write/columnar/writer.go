package columnar

import (
	"maps"
	"slices"
)

// openGroups is how many full groups' worth of rows a Writer holds, over all keys.
const openGroups = 2

// Writer writes frames to a Format, and keeps an open group for each key.
type Writer struct {
	format  Format
	rowSize int
	open    map[int]*openGroup
	spare   Group
	// size is that of all the open groups together.
	size int
	err  error
}

type openGroup struct {
	Group
	size, rows int
}

// NewWriter returns a Writer that encodes on the caller's goroutine, in bounded memory.
// Frames are not divided, so they should be much smaller than a group.
func NewWriter(format Format, fields []Field) *Writer {
	return &Writer{format: format, rowSize: RowSize(fields), open: map[int]*openGroup{}}
}

// Write appends a frame, which is only lent until it returns.
func (w *Writer) Write(f *Frame) error {
	if w.err != nil || f.Rows == 0 {
		return w.err
	}
	g := w.open[f.Key]
	if g == nil {
		if w.spare == nil {
			w.spare = w.format.NewGroup()
		}
		g = &openGroup{Group: w.spare}
		w.open[f.Key] = g
		w.spare = nil
	}
	g.Append(f)
	size := f.Rows*w.rowSize + textSize(f)
	g.rows += f.Rows
	g.size += size
	w.size += size
	switch bytes, rows := w.format.GroupSize(); {
	case g.size >= bytes || g.rows >= rows:
		w.commit(f.Key)
	case w.size >= openGroups*bytes:
		w.commit(slices.MaxFunc(w.keys(), func(a, b int) int { return w.open[a].size - w.open[b].size }))
	}
	return w.err
}

func textSize(f *Frame) (size int) {
	for i := range f.Columns {
		if v := &f.Columns[i]; v.Str != nil && !v.Absent {
			for _, s := range v.Str[:f.Rows] {
				size += len(s)
			}
		}
	}
	return size
}

func (w *Writer) keys() []int { return slices.Sorted(maps.Keys(w.open)) }

func (w *Writer) commit(key int) {
	g := w.open[key]
	delete(w.open, key)
	if w.err = g.Seal(); w.err == nil {
		w.err = w.format.Commit(g.Group)
	}
	w.size -= g.size
	w.spare = g.Group
}

// Flush commits the open groups. More frames may follow, or the Format may be closed.
func (w *Writer) Flush() error {
	for _, key := range w.keys() {
		if w.err == nil {
			w.commit(key)
		}
	}
	return w.err
}
