package columnar

import (
	"errors"
	"maps"
	"slices"
)

// openGroups is how many full groups' worth of rows a Writer holds, over all keys.
const openGroups = 2

// writer keeps an open group for each key.
type writer struct {
	format  Format
	rowSize int
	open    map[int]*openGroup
	spare   Group
	size    int // of all open groups
	err     error
}

type openGroup struct {
	Group
	size, rows int
}

// NewWriter returns a Writer that encodes on the caller's goroutine, in bounded memory.
// Frames are not divided, so they should be much smaller than a group.
func NewWriter(format Format, fields []Field) Writer {
	return &writer{format: format, rowSize: RowSize(fields), open: map[int]*openGroup{}}
}

func (w *writer) Write(f *Frame) error {
	if w.err != nil || f.Rows == 0 {
		return w.err
	}
	g := w.open[f.Key]
	if g == nil {
		if w.spare == nil {
			w.spare = w.format.NewGroup()
		}
		g = &openGroup{Group: w.spare}
		w.open[f.Key], w.spare = g, nil
	}
	g.Append(f)
	size := f.Rows*w.rowSize + textSize(f)
	g.size, g.rows, w.size = g.size+size, g.rows+f.Rows, w.size+size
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

func (w *writer) keys() []int { return slices.Sorted(maps.Keys(w.open)) }

func (w *writer) commit(key int) {
	g := w.open[key]
	delete(w.open, key)
	if w.err = g.Seal(); w.err == nil {
		w.err = w.format.Commit(g.Group)
	}
	w.size, w.spare = w.size-g.size, g.Group
}

func (w *writer) Close(metadata []byte) error {
	for _, key := range w.keys() {
		if w.err == nil {
			w.commit(key)
		}
	}
	err := w.format.Close(metadata)
	if w.err == nil || errors.Is(err, w.err) {
		return err
	}
	return w.err
}
