package table

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// countingFormat is a Format that counts the wide rows and the groups that have reached the file.
type countingFormat struct {
	columnar.Format
	rows, groups atomic.Int64
}

type countedGroup struct {
	columnar.Group
	rows int
}

func (m *countingFormat) NewGroup() columnar.Group { return &countedGroup{Group: m.Format.NewGroup()} }

func (g *countedGroup) Append(f *columnar.Frame) {
	g.rows += f.Rows
	g.Group.Append(f)
}

func (m *countingFormat) Commit(sealed columnar.Group) error {
	g := sealed.(*countedGroup)
	err := m.Format.Commit(g.Group)
	m.rows.Add(int64(g.rows))
	m.groups.Add(1)
	g.rows = 0
	return err
}

// deviceMetadata is more than a GPU's clock pairs and description take in a footer.
const deviceMetadata = 16 << 10

// Room returns how many more samples keep the finished file within limit bytes.
// It may be negative. Rows that wait count at their largest, so near the limit it writes them.
func (w *Writer) Room(limit int64) int64 {
	free, waiting, each := w.account(limit)
	if waiting > free && waiting > float64(limit)/8 && w.Flush() == nil {
		free, _, each = w.account(limit)
	}
	return int64(min(free/each, float64(limit)))
}

// account returns the bytes that are free, those kept for rows that wait, and the most for a sample.
func (w *Writer) account(limit int64) (free, waiting, each float64) {
	t := w.table
	row, group := w.file.Cost()
	if t.options.Long {
		names := 0
		for _, v := range t.values {
			names += len(v.Name)
		}
		row = row*len(t.values) + names
	}
	bytes, rows := w.file.GroupSize()
	const share = 2 // a group may be sealed when half full
	rowCost := float64(row) + share*float64(group)/float64(max(1, min(rows, bytes/t.sourceSize)))

	owed, rowsPerSample := float64(w.summary.Samples), 1.0
	if binned, ok := w.rows.(*binWriter); ok {
		rowsPerSample = t.binsPerSample()
		held := min(float64(w.summary.Samples-binned.samples)*rowsPerSample, binned.mostHeld(w.summary))
		owed = float64(binned.rows+t.series()) + held
	}
	waiting = max(0, owed-float64(w.file.rows.Load())) * rowCost
	used := (w.file.groups.Load()+t.series())*int64(group) + w.out.Size() // read last, as it grows first
	if group > 0 {                                                        // the format has metadata
		used += deviceMetadata * int64(len(t.header.Devices))
	}
	return float64(limit-used) - waiting, waiting, rowCost * rowsPerSample
}

// mostHeld bounds the rows that the binner still holds by the time that they can cover. Those of whole GPUs wait for
// the next reading, and are so many that a bound from their samples alone would take all the room.
func (w *binWriter) mostHeld(s *capture.Summary) (rows float64) {
	o := &w.table.options
	if o.Detail != bins.GPU {
		return math.Inf(1)
	}
	for _, d := range w.table.header.Devices {
		rows += float64(max(s.LastNs-max(w.passedNs[d.Index], s.FirstNs), 0))/float64(o.Width()) + 1
	}
	return rows
}

// series returns how many GPUs or XCCs have rows of their own, each in time order.
func (t *Table) series() (n int64) {
	if t.options.Detail == bins.GPU {
		return int64(len(t.header.Devices))
	}
	for _, d := range t.header.Devices {
		n += int64(d.XCCs)
	}
	return n
}

// binsPerSample returns the most rows that a sample adds, on average.
func (t *Table) binsPerSample() (most float64) {
	const (
		slowest   = 20    // an idle GPU's clock against its peak
		unknownHz = 2.1e9 // for a peak that the header lacks
	)
	for _, s := range t.header.Streams {
		d := t.header.Device(s.GPU)
		n := slowest * float64(max(s.Interval, 1)) / cmp.Or(d.ClockHz, unknownHz) / t.options.Width().Seconds()
		if t.options.Detail == bins.GPU {
			n /= float64(d.XCCs)
		}
		most = max(most, n)
	}
	return most
}
