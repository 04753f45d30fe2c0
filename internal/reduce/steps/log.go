package steps

import (
	"cmp"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Log is the steps of a recording, with the time that each spent in each kernel and in each kind of wait. The steps of
// one process on one GPU are in order. The zero Log is empty. It must be closed.
type Log struct {
	names     []*name
	positions map[string]int32
	// groups has the position of the first name of each stem and family.
	groups   map[string]int32
	admitted events.Names
	patterns []loggedPattern

	headers spill.List[header]
	// items has those of each header in turn.
	items spill.List[item]

	// spent has the time of the step that is being measured by slot, and touched lists the slots that have any.
	spent   []int64
	touched []int64
	// store is nil unless the steps are wanted as records. open is scratch space for it.
	store    *store
	open     []item
	restored restored
}

// loggedPattern is what the steps of a pattern have in common. Reduced captures store it, so no key may change.
type loggedPattern struct {
	GPU int `json:"gpu"`
	PID int `json:"pid"`
	// Label is the name of its ranges, if it has any. Marked says that those ranges are what makes it a step.
	Label  string `json:"label,omitempty"`
	Marked bool   `json:"marked,omitempty"`
	// Order has the position of the name of each kernel in a typical step. It is empty for the kernels that belong to
	// no step, which are logged like steps so that a run in which nothing repeats has a budget.
	Order []int32 `json:"order,omitempty"`
}

// header is a step without its items.
type header struct {
	Pattern, BeginNs, EndNs int64
	// Steps is 1, unless a reduced capture has joined very short steps.
	Steps, Kernels int64
	// Late counts the gaps that are a HostWait, and Untimed those before a kernel whose launch was not timed.
	Late, Untimed int64
	Items         int64
}

// item is the time that a step spent in one way. Its slot stands for a use and a name.
type item struct{ slot, ns int64 }

func slotOf(u use, name int32) int64 { return int64(name)*int64(uses) + int64(u) }
func (i item) use() use              { return use(i.slot % int64(uses)) }
func (i item) name() int32           { return int32(i.slot / int64(uses)) }

// spend adds to the step that is being measured.
func (l *Log) spend(u use, name int32, ns int64) {
	slot := slotOf(u, name)
	if int(slot) >= len(l.spent) {
		l.spent = append(l.spent, make([]int64, int(slot)+1-len(l.spent))...)
	}
	if l.spent[slot] == 0 && ns > 0 {
		l.touched = append(l.touched, slot)
	}
	l.spent[slot] += ns
}

// add ends the step that is being measured.
func (l *Log) add(h header) {
	l.open = l.open[:0]
	for _, slot := range l.touched {
		l.open = append(l.open, item{slot, l.spent[slot]})
		l.items.Append(item{slot, l.spent[slot]})
		l.spent[slot] = 0
	}
	h.Items, l.touched = int64(len(l.touched)), l.touched[:0]
	l.headers.Append(h)
	if l.store != nil {
		l.store.add(&h, l.open)
	}
}

// restOf returns the pattern for those kernels of a process that belong to no step.
func (l *Log) restOf(gpu, pid int) int32 {
	for i := len(l.patterns) - 1; i >= 0; i-- {
		if p := &l.patterns[i]; p.GPU == gpu && p.PID == pid && len(p.Order) == 0 {
			return int32(i)
		}
	}
	l.patterns = append(l.patterns, loggedPattern{GPU: gpu, PID: pid})
	return int32(len(l.patterns) - 1)
}

// each lends every step to visit.
func (l *Log) each(visit func(*header, []item) error) error {
	headers, items := l.headers.Read(), l.items.Read()
	var own []item
	for h := headers.Peek(); h != nil; h = headers.Peek() {
		own = append(own[:0], make([]item, h.Items)...)
		if !items.Fill(own) {
			break
		}
		if err := visit(h, own); err != nil {
			return err
		}
		headers.Skip()
	}
	return cmp.Or(l.headers.Err(), l.items.Err())
}

// Empty reports whether no kernel has been logged.
func (l *Log) Empty() bool { return len(l.patterns) == 0 }

// Close frees the temporary files.
func (l *Log) Close() {
	l.headers.Close()
	l.items.Close()
}
