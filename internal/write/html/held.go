package html

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/reduce/calls"
)

// held is what an offline page holds of one GPU, in place of a server's answers.
type held struct {
	// Levels has the finest first.
	Levels []level `json:"levels"`
	// Origin is the time from which the steps of the levels and of the tallies count.
	Origin int64 `json:"origin"`
	// Calls is packedCalls as deflated JSON. It has every call if Whole is set, and otherwise only the slowest.
	Calls []byte `json:"calls"`
	Whole bool   `json:"whole"`
	// Tallies is packedTallies as deflated JSON, if Calls are not Whole and there is room. Their step is TallyStep,
	// which is that of a level or a multiple of all of those.
	Tallies   []byte `json:"tallies"`
	TallyStep int64  `json:"tallyStep"`
}

// packedTallies is a list of calls.Tally. Step counts from the step of the one before, and Name is a position in
// Names.
type packedTallies struct {
	Names   []spanName `json:"names"`
	Step    []int64    `json:"step"`
	Name    []int64    `json:"name"`
	Carried []int64    `json:"carried"`
	Begun   []int64    `json:"begun"`
	Ns      []int64    `json:"ns"`
}

// callBytes and tallyBytes are a little under what one of each takes of a page, so that no time is spent on
// packing far too many.
const callBytes, tallyBytes = 20, 6

// holder divides the room of one capture between its calls and its levels.
type holder struct {
	groups *Groups
	gpus   []*GPU
	list   *calls.List
	held   []held
}

// hold spends so many bytes on all the GPUs of a page. lists may be nil.
func hold(p *Page, m *model, lists calls.Lists, room int) ([]held, error) {
	all := make([]held, len(p.GPUs))
	for from, to := 0, 0; from < len(p.GPUs); from = to {
		c := p.GPUs[from].Analysis.Capture
		for to < len(p.GPUs) && p.GPUs[to].Analysis.Capture == c {
			to++
		}
		h := holder{m.groups, p.GPUs[from:to], &calls.List{}, all[from:to]}
		if lists != nil {
			h.list = lists[slices.Index(p.Report.Captures, c)]
		}
		if err := h.fill(m.GPUs[from:to], room/len(p.GPUs)*(to-from)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (h *holder) fill(models []gpuModel, room int) error {
	var whole bool
	var all [][]level
	var need int
	// The levels are begun beside the calls, in the hope that those will be small.
	if h.list.Count*callBytes <= room/2 || h.list.Count == 0 {
		err := ordered.All(func() (err error) {
			whole, err = h.addEveryCall(room / 2)
			return err
		}, func() error {
			all, need = newLevels(h.gpus, models, room-h.list.Count*callBytes/2)
			return nil
		})
		if err != nil {
			return err
		}
	}
	forTallies := 0
	if !whole {
		h.addSlowestCalls(room / 8)
		forTallies = room / 5
	}
	if left := room - jsonSize(h.held) - forTallies; all == nil || need > left {
		all, _ = newLevels(h.gpus, models, left)
	}
	for i, levels := range all {
		h.held[i].Levels, h.held[i].Origin = levels, h.gpus[i].FromNs
	}
	if whole {
		return nil
	}
	return h.addTallies(forTallies)
}

// addEveryCall reports whether they fit.
func (h *holder) addEveryCall(room int) (bool, error) {
	for i, g := range h.gpus {
		p := h.groups.newCallPacker(g, h.list)
		p.reserve(h.list.Count / len(h.gpus))
		if err := h.list.Each(g.Index, g.bounds(), p.add); err != nil {
			return false, err
		}
		h.held[i] = held{Calls: deflatedJSON(p.finish(roughBits)), Whole: true}
	}
	return h.list.Count == 0 || jsonSize(h.held) <= room, nil
}

func (h *holder) addSlowestCalls(room int) {
	for i, g := range h.gpus {
		// Each key's slowest call comes before any key's second.
		slowest, seen := h.list.Slowest(h.list.OfGPU(g.Index)), map[int32]int{}
		rounds := map[int][]calls.Call{}
		for _, c := range slowest {
			rounds[seen[c.ID]], seen[c.ID] = append(rounds[seen[c.ID]], c), seen[c.ID]+1
		}
		slowest = slowest[:0]
		for round := range len(rounds) {
			slowest = append(slowest, rounds[round]...)
		}
		for ; ; slowest = slowest[:len(slowest)/2] {
			p := h.groups.newCallPacker(g, h.list)
			earlier := func(a, b calls.Call) int { return cmp.Compare(a.BeginNs, b.BeginNs) }
			for _, c := range slices.SortedStableFunc(slices.Values(slowest), earlier) {
				p.add(&c)
			}
			h.held[i] = held{Calls: deflatedJSON(p.finish(roughBits))}
			if len(slowest) == 0 || jsonSize(h.held[i]) <= room/len(h.gpus) {
				break
			}
		}
	}
}

// addTallies takes the finest step at which they fit. There are none if even one step is too much.
func (h *holder) addTallies(room int) error {
	const mostSteps = 1 << 15
	begin, end, _ := h.gpus[0].Overview.Cells()
	each := room / len(h.gpus)
	for step := h.held[0].Levels[0].Step; step < levelRatio*(end-begin); step *= levelRatio {
		var fitting [][]byte
		for i := 0; i < len(h.gpus) && i == len(fitting) && (end-begin)/step <= mostSteps; i++ {
			g := h.gpus[i]
			tallies, few, err := h.list.Tallies(g.Index, g.bounds(), g.StartNs+g.FromNs, step, each/tallyBytes)
			if err != nil {
				return err
			} else if !few {
				break
			}
			if packed := deflatedJSON(h.packTallies(g, tallies)); jsonSize(packed) <= each {
				fitting = append(fitting, packed)
			}
		}
		if len(fitting) == len(h.gpus) {
			for i := range h.held {
				h.held[i].Tallies, h.held[i].TallyStep = fitting[i], step
			}
			break
		}
	}
	return nil
}

func (h *holder) packTallies(g *GPU, tallies []calls.Tally) *packedTallies {
	if len(tallies) == 0 {
		return nil
	}
	p, names, last := &packedTallies{}, h.groups.newNames(), int64(0)
	for _, t := range tallies {
		key := &h.list.Keys[t.ID]
		p.Step, p.Name, last = append(p.Step, t.Step-last), append(p.Name, names.of(true, key.Name, key)), t.Step
		p.Carried, p.Begun, p.Ns = append(p.Carried, t.Carried), append(p.Begun, t.Begun), append(p.Ns, t.Ns)
	}
	p.Names = names.list
	return p
}
