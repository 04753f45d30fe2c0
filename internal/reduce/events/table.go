package events

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// Table is the events of a recording that touch a window, sorted and joined. It can be read any number
// of times. Several goroutines may read the dispatches, markers and copies at once, but only one may look up
// ranges and descriptions. The caller must not change its fields.
type Table struct {
	Header  *capture.Header
	Options Options

	// Keys is indexed by ID.
	Keys []Key
	// NameIDs has, for each ID, the first ID with the same kind and name. Markers have only such IDs.
	NameIDs []ID
	// Copies has the memory copies, keyed by their beginnings.
	Copies spill.Sorter[Copy]
	Quality
	// RangeFound says that the name of some range matches Options.Range.
	RangeFound bool

	// ends has the corrected ends of a few dispatches, by their IDs and beginnings.
	ends   map[[2]int64]int64
	window capture.Bounds
	gpus   []gpuState
	// dispatches and markers are keyed by their beginnings, and rangeRows by RangeRow.TimeNs.
	dispatches spill.Sorter[joined]
	markers    spill.Sorter[marker]
	rangeRows  spill.Sorter[rangeRow]
	// rangeSets has the text of each RangeSet, and texts has the names and signatures that rows need.
	rangeSets, texts spill.Texts
	described        spill.Cache[spill.Text, *description]
	kernelNames      spill.Cache[string, kernelName]
}

// Copy is a memory copy.
type Copy struct {
	EndNs int64
	// Device is the position of its GPU in the header.
	Device int
}

// NoDevice is the Device of a dispatch whose GPU was not recorded.
const NoDevice = -1

// Dispatch is one run of a kernel.
type Dispatch struct {
	// ID is NoID, and Device is NoDevice, if the GPU was not recorded. Overlapped and Short then mean nothing.
	ID ID
	// Device is the position of the GPU in the header.
	Device         int
	BeginNs, EndNs int64
	// OwnFromNs is when the dispatch's own time begins. It is later than BeginNs only if the timestamps
	// of the dispatch before it on the same queue reach slightly past that.
	OwnFromNs int64
	// LaunchNs is the time of the launch on the host, or 0 if it was not measured.
	LaunchNs int64
	PID, TID int32
	Queue    uint64
	// Ranges is the ranges that the dispatch was launched in.
	Ranges RangeSet
	// Hidden says that the dispatch fails Options.Filter or Options.Range.
	Hidden bool
	// Overlapped says that another dispatch ran on the same GPU at the same time.
	Overlapped bool
	// Short says that the dispatch took less than the sampling interval.
	Short bool

	signature, innermost spill.Text
}

// call is what a dispatch keeps through both sorts. Like all that is sorted, it has no pointers.
type call struct {
	endNs     int64
	queue     uint64
	signature spill.Text
	pid, tid  int32
	id        ID
	device    int16
	flags     flags
}

type flags uint8

const (
	// hidden is Dispatch.Hidden.
	hidden flags = 1 << iota
	// launchMeasured says that the time of the launch is neither unknown nor an estimate.
	launchMeasured
	// outside marks a launch that does not touch the window. It counts only in the rows of its ranges.
	outside
)

// joined is a dispatch with its ranges.
type joined struct {
	call
	launchNs  int64
	ranges    RangeSet
	innermost spill.Text
}

// Dispatches passes every dispatch to yield, hidden ones too, in order of their beginnings.
// The Dispatch is valid until yield returns.
func (t *Table) Dispatches(ctx context.Context, yield func(*Dispatch) error) error {
	overlaps := make([]*spill.Reader[overlap], len(t.gpus))
	for i := range t.gpus {
		overlaps[i] = t.gpus[i].overlaps.Read()
	}
	var d Dispatch
	return each(ctx, t, &t.dispatches, func(position, beginNs int64, j *joined) error {
		d = Dispatch{
			ID: j.id, Device: int(j.device), BeginNs: beginNs, EndNs: j.endNs, OwnFromNs: beginNs,
			LaunchNs: j.launchNs, PID: j.pid, TID: j.tid, Queue: j.queue, Ranges: j.ranges,
			Hidden: j.flags&hidden != 0, signature: j.signature, innermost: j.innermost,
		}
		if t.ends != nil {
			d.EndNs = cmp.Or(t.ends[[2]int64{int64(j.id), beginNs}], d.EndNs)
		}
		if j.device != NoDevice {
			d.Short = float64(d.EndNs-beginNs) < t.gpus[j.device].intervalNs
			if o := overlaps[j.device].Peek(); o != nil && o.position == position {
				d.OwnFromNs, d.Overlapped = o.ownFromNs, o.overlapped
				overlaps[j.device].Skip()
			}
		}
		return yield(&d)
	})
}

// SetEnd gives an earlier end to a dispatch that overlaps no other.
func (t *Table) SetEnd(id ID, beginNs, endNs int64) {
	if t.ends == nil {
		t.ends = map[[2]int64]int64{}
	}
	t.ends[[2]int64{int64(id), beginNs}] = endNs
}

// Marker is one range or mark.
type Marker struct {
	ID             ID
	BeginNs, EndNs int64
	PID, TID       int32
}

// marker is a range or a mark, as it is sorted.
type marker struct {
	endNs int64
	// name is set only with Options.Rows.
	name     spill.Text
	pid, tid int32
	// id is NoID if the marker does not touch the window.
	id   ID
	kind capture.MarkerKind
	// elsewhere marks a range from Builder.AddOpen, and selects one whose name matches Options.Range.
	elsewhere, selects bool
}

// Markers passes every range and mark to yield, in order of their beginnings.
// The Marker is valid until yield returns.
func (t *Table) Markers(ctx context.Context, yield func(*Marker)) error {
	var lent Marker
	return each(ctx, t, &t.markers, func(_, beginNs int64, m *marker) error {
		if m.id != NoID && !m.elsewhere {
			lent = Marker{t.NameIDs[m.id], beginNs, m.endNs, m.pid, m.tid}
			yield(&lent)
		}
		return nil
	})
}

// RangeSet stands for the names of some ranges. The zero RangeSet has none.
type RangeSet int64

// IDs is a list of IDs in rising order. It takes four bytes for each, so that it can be kept as a text.
type IDs string

// RangesOf returns the IDs of a set of ranges.
func (t *Table) RangesOf(set RangeSet) IDs { return IDs(t.rangeSets.Get(spill.Text(set))) }

// Len returns the number of IDs.
func (s IDs) Len() int { return len(s) / 4 }

// At returns the ID at a position.
func (s IDs) At(i int) ID { return ID(binary.LittleEndian.Uint32([]byte(s[4*i : 4*i+4]))) }

// each passes the items of one of a table's sorters to yield, in order and with their positions.
func each[T any](ctx context.Context, t *Table, s *spill.Sorter[T], yield func(position, key int64, v *T) error) error {
	all := s.Sorted()
	for position, item := int64(0), all.Next(); item != nil; position, item = position+1, all.Next() {
		if err := interrupted(ctx, position); err != nil {
			return err
		}
		if err := yield(position, item.Key, &item.Value); err != nil {
			return err
		}
	}
	return t.Err()
}

// interrupted returns the cause if ctx is done, but looks only once in many steps.
func interrupted(ctx context.Context, step int64) error {
	if step&0xFFFF != 0 {
		return nil
	}
	return context.Cause(ctx)
}

// seal ends the building.
func (t *Table) seal() {
	t.dispatches.Seal()
	t.markers.Seal()
	t.Copies.Seal()
	for i := range t.gpus {
		t.gpus[i].overlaps.Seal()
	}
}

// Err returns the first failure of a temporary file.
func (t *Table) Err() error {
	err := cmp.Or(t.dispatches.Err(), t.markers.Err(), t.rangeRows.Err(), t.Copies.Err(),
		t.rangeSets.Err(), t.texts.Err())
	for i := range t.gpus {
		err = cmp.Or(err, t.gpus[i].overlaps.Err())
	}
	return err
}

// Close frees the temporary files. The exported fields other than Copies stay valid.
func (t *Table) Close() {
	t.dispatches.Close()
	t.markers.Close()
	t.rangeRows.Close()
	t.Copies.Close()
	t.rangeSets.Close()
	t.texts.Close()
	for i := range t.gpus {
		t.gpus[i].overlaps.Close()
	}
}
