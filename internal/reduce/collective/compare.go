package collective

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// GPU is what Compare needs of one GPU of a run.
type GPU struct {
	// Header is the same pointer for all the GPUs of a capture.
	Header *capture.Header
	// Log is nil if the GPU ran no collective, or its capture is reduced.
	Log *Log
	// Sums has the collectives of a GPU in a reduced capture.
	Sums []Sum
}

// Sum is the calls of one kernel.
type Sum struct {
	Kernel    string
	Calls, Ns int64
}

// Communication is one GPU's time in collectives. A figure that cannot be told is nil.
type Communication struct {
	// CollectiveNs is the time in which any collective ran. From a reduced capture, it is the sum of their times.
	CollectiveNs int64 `json:"collective_ns"`
	// ExposedNs is the part in which no other kernel ran, and HiddenNs the rest.
	ExposedNs *int64 `json:"exposed_ns"`
	HiddenNs  *int64 `json:"hidden_ns"`
	Calls     int64  `json:"calls"`
	// Matched counts the calls that were also found on another GPU. The figures below are of those.
	Matched int64 `json:"matched_calls"`
	// WaitNs is the time from the GPU's arrival to the last GPU's.
	WaitNs       *int64 `json:"wait_ns"`
	LastArrivals *int64 `json:"last_arrivals"`
}

// Entry is the collectives of one name and size. Its calls and times are sums over the GPUs.
type Entry struct {
	Name       string `json:"name"`
	Calls      int64  `json:"calls"`
	Bytes      *int64 `json:"bytes"`
	Ranks      int    `json:"ranks,omitempty"`
	DurationNs int64  `json:"duration_ns"`
	// Matched counts the calls that were found on several GPUs. WaitNs and TransferNs divide their time.
	Matched    int64  `json:"matched_calls"`
	WaitNs     *int64 `json:"wait_ns"`
	TransferNs *int64 `json:"transfer_ns"`
	// BusBandwidth is in bytes a second, as rccl-tests defines it, over the time of the last rank to arrive.
	BusBandwidth *float64 `json:"bus_bandwidth"`
	// Partial says that no call was seen on all its ranks. The transfer may then include a wait for one of the
	// others, so BusBandwidth is a lower bound.
	Partial bool `json:"partial,omitempty"`

	// whole and part sum the shortest call of each meeting, by whether all its ranks were seen.
	whole, part total
}

// Result is the communication of a run.
type Result struct {
	// GPUs is in the order given to Compare. An element is nil if that GPU ran no collective.
	GPUs []*Communication
	// Collectives has the longest first, and Stragglers the worst.
	Collectives []Entry
	Stragglers  []Straggler
	// Cut says that some GPU had too many calls for all to be matched.
	Cut bool
}

// Compare matches the collectives of a run's GPUs.
func Compare(gpus []GPU) *Result {
	r := &Result{GPUs: make([]*Communication, len(gpus)), Collectives: []Entry{}}
	entries := entries{}
	for i, g := range gpus {
		r.GPUs[i] = entries.addGPU(g)
		r.Cut = r.Cut || g.Log != nil && g.Log.cut
	}
	for _, t := range formTeams(gpus) {
		for i := range t.meetings {
			r.addMeeting(gpus, &t.meetings[i], entries.of(t.meetings[i].kind))
		}
		r.Stragglers = append(r.Stragglers, t.stragglers(gpus)...)
	}
	for _, e := range entries {
		e.setBandwidth()
		r.Collectives = append(r.Collectives, *e)
	}
	slices.SortFunc(r.Collectives, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs), strings.Compare(a.Name, b.Name),
			cmp.Compare(orZero(a.Bytes), orZero(b.Bytes)), a.Ranks-b.Ranks)
	})
	slices.SortStableFunc(r.Stragglers, func(a, b Straggler) int { return cmp.Compare(b.DelayNs, a.DelayNs) })
	return r
}

func orZero(figure *int64) int64 {
	if figure == nil {
		return 0
	}
	return *figure
}

// add makes a figure known, and adds to it.
func add(figure **int64, amount int64) {
	if *figure == nil {
		*figure = new(int64)
	}
	**figure += amount
}

// entries pools the groups of ranks that do the same exchange.
type entries map[capture.Exchange]*Entry

func (all entries) of(k kind) *Entry {
	x := k.Value()
	x.Group = ""
	if all[x] == nil {
		all[x] = &Entry{Name: x.Name, Ranks: x.Ranks}
		if x.Bytes > 0 {
			all[x].Bytes = new(x.Bytes)
		}
	}
	return all[x]
}

func (all entries) addGPU(g GPU) *Communication {
	if g.Log == nil && len(g.Sums) == 0 {
		return nil
	}
	c := &Communication{}
	count := func(k kind, sum total) {
		e := all.of(k)
		e.Calls, e.DurationNs, c.Calls = e.Calls+sum.calls, e.DurationNs+sum.ns, c.Calls+sum.calls
	}
	if l := g.Log; l != nil {
		c.CollectiveNs, c.ExposedNs, c.HiddenNs = l.collectiveNs, new(l.exposedNs), new(l.collectiveNs-l.exposedNs)
		for k, sum := range l.totals {
			count(k, sum)
		}
		return c
	}
	for _, s := range g.Sums {
		c.CollectiveNs += s.Ns
		count(kindOf(s.Kernel), total{s.Calls, s.Ns})
	}
	return c
}

// contested reports whether a meeting shows who waited for whom.
func (m *meeting) contested() bool { return len(m.seats) > 1 && synchronous(m.kind) }

// last returns the seat of the GPU that arrived last, and whether it was alone in that.
func (m *meeting) last() (last seat, alone bool) {
	last, alone = m.seats[0], true
	for _, s := range m.seats[1:] {
		if s.arrivalNs >= last.arrivalNs {
			last, alone = s, s.arrivalNs > last.arrivalNs
		}
	}
	return last, alone
}

func (r *Result) addMeeting(gpus []GPU, m *meeting, e *Entry) {
	sum := &e.part
	if len(m.seats) >= e.Ranks {
		sum = &e.whole
	}
	sum.calls, sum.ns = sum.calls+1, sum.ns+m.shortestNs
	if !m.contested() {
		return
	}
	last, alone := m.last()
	for _, s := range m.seats {
		c, g := &gpus[s.gpu].Log.calls[s.call], r.GPUs[s.gpu]
		wait := s.waitFor(last, c)
		g.Matched, e.Matched = g.Matched+1, e.Matched+1
		add(&g.WaitNs, wait)
		add(&g.LastArrivals, 0)
		add(&e.WaitNs, wait)
		add(&e.TransferNs, c.endNs-c.beginNs-wait)
	}
	if alone {
		add(&r.GPUs[last.gpu].LastArrivals, 1)
	}
}

func (e *Entry) setBandwidth() {
	sum := e.whole
	if sum.calls == 0 {
		sum, e.Partial = e.part, e.Ranks > 0
	}
	if factor := busFactor(e.Name, e.Ranks); e.Bytes != nil && factor > 0 && sum.ns > 0 {
		e.BusBandwidth = new(factor * float64(*e.Bytes) * float64(sum.calls) / (float64(sum.ns) / 1e9))
	}
}

// busFactor returns how many times its size a collective moves over each rank's link, or 0 if that is unknown. It is
// also 0 if a rank can leave early, since no call then need last as long as the transfer.
func busFactor(name string, ranks int) float64 {
	if ranks < 2 {
		return 0
	}
	others := float64(ranks-1) / float64(ranks)
	switch name = strings.ReplaceAll(name, "_", ""); {
	case strings.HasPrefix(name, "allreduce"):
		return 2 * others
	case strings.HasPrefix(name, "allgather"), strings.HasPrefix(name, "reducescatter"),
		strings.HasPrefix(name, "alltoall"):
		return others
	}
	return 0
}

// synchronous reports whether no rank can leave a collective before all have arrived. The root of a small
// broadcast, for one, leaves its data in a buffer and goes on.
func synchronous(k kind) bool {
	switch k.Value().Name {
	case "broadcast", "_broadcast_oop", "reduce", "_reduce_oop", "gather", "scatter", "send", "recv":
		return false
	}
	return true
}
