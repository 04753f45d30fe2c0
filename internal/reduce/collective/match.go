package collective

import (
	"cmp"
	"math"
	"slices"
)

const (
	// The ends of one collective differ by at most skewNs, and skewShare of its shortest call. Each rank's call
	// begins before any other's ends, give or take clockErrorNs.
	skewNs       = 25_000
	skewShare    = 0.2
	clockErrorNs = 10_000
	// maxDrift is the most by which the rates of two hosts' clocks differ.
	maxDrift = 200e-6
	// maxSlackNs is the most that is allowed for drift between two meetings.
	maxSlackNs = 1_000_000
	// MinMeetings is the fewest coinciding ends that show GPUs to be at work together.
	MinMeetings = 3
)

// seat is one GPU's part in a meeting.
type seat struct {
	gpu, call int32
	// arrivalNs is when its call began, on the meeting's clock.
	arrivalNs int64
}

// meeting is one collective, with the calls of all the GPUs on which it was seen.
type meeting struct {
	kind  kind
	endNs int64
	// shortestNs is the duration of the shortest call.
	shortestNs int64
	seats      []seat
}

// team is GPUs that work together, and their meetings in order of their ends, on the clock of the first GPU.
type team struct {
	gpus     []int
	meetings []meeting
	kinds    map[kind]bool
}

func newTeam(gpu int, log *Log) *team {
	t := &team{gpus: []int{gpu}, meetings: make([]meeting, len(log.calls)), kinds: map[kind]bool{}}
	seats := make([]seat, len(log.calls))
	for i, c := range log.calls {
		seats[i] = seat{int32(gpu), int32(i), c.beginNs}
		t.meetings[i] = meeting{c.kind, c.endNs, c.endNs - c.beginNs, seats[i : i+1 : i+1]}
	}
	for k := range log.totals {
		t.kinds[k] = true
	}
	return t
}

// formTeams matches the calls of all GPUs. It joins those with one clock first, since that needs no search, and
// then the teams of different clocks.
func formTeams(gpus []GPU) (teams []*team) {
	// A team is tried against so many others, which bounds the time if no GPU works with any other.
	const mostTried = 8
	for _, same := range byClock(gpus) {
		for _, t := range localTeams(gpus, same) {
			joined := false
			for i := 0; i < min(len(teams), mostTried) && !joined; i++ {
				other := teams[i]
				if wallNs := gpus[t.gpus[0]].Header.WallOffsetNs; mayShift(gpus, t, other) {
					joined = other.absorb(t, other.search(t, wallNs-gpus[other.gpus[0]].Header.WallOffsetNs))
				}
			}
			if !joined {
				teams = append(teams, t)
			}
		}
	}
	return teams
}

// byClock groups the GPUs that have calls by the boot from which their times count.
func byClock(gpus []GPU) (groups [][]int) {
	positions := map[[2]string]int{}
	for i, g := range gpus {
		if g.Log == nil || len(g.Log.calls) == 0 {
			continue
		}
		clock := [2]string{g.Header.Host, g.Header.BootID}
		if _, known := positions[clock]; !known {
			positions[clock], groups = len(groups), append(groups, nil)
		}
		groups[positions[clock]] = append(groups[positions[clock]], i)
	}
	return groups
}

// localTeams joins GPUs whose ends coincide with no offset.
func localTeams(gpus []GPU, same []int) (teams []*team) {
	const mostTried = 64 // as many GPUs as a host can have
	for _, gpu := range same {
		t := newTeam(gpu, gpus[gpu].Log)
		var best alignment
		var partner *team
		for _, other := range teams[:min(len(teams), mostTried)] {
			if a := other.align(t, 0, 0, 0); a.convincing() && a.score > best.score {
				best, partner = a, other
			}
		}
		if partner == nil || !partner.absorb(t, best) {
			teams = append(teams, t)
		}
	}
	return teams
}

// mayShift reports whether the times of two teams can differ by an offset. Within a capture they cannot. On one
// host they can only through a trace's wall clock, which is doubted only for a GPU that has found no partner.
func mayShift(gpus []GPU, t, other *team) bool {
	h := gpus[t.gpus[0]].Header
	return !slices.ContainsFunc(other.gpus, func(gpu int) bool {
		o := gpus[gpu].Header
		return o == h || len(t.gpus) > 1 && o.Host == h.Host && o.BootID == h.BootID
	})
}

// alignment pairs the meetings of a guest team with those of a host team.
type alignment struct {
	// pairs has an element for each of the guest's meetings.
	pairs []pair
	// matched counts those with a partner, and possible those that should have one if the teams work together.
	matched, possible int
	// score grows with the number of pairs, and with how closely their ends coincide.
	score float64
}

type pair struct {
	// partner is the position of the host's meeting, or -1.
	partner int
	// offsetNs is added to the guest's time to get the host's.
	offsetNs int64
}

func (a *alignment) convincing() bool { return a.matched >= MinMeetings && 2*a.matched > a.possible }

// closeness is 1 for ends that coincide exactly, and a half for those that are 5 us apart.
func closeness(apartNs int64) float64 { return 1 / (1 + math.Abs(float64(apartNs))/5000) }

// nearest returns the position of the meeting that is the same collective as the guest's m, or -1. slackNs is how
// wrong the offset may be. The search begins at *cursor, and moves it.
func (t *team) nearest(m *meeting, offsetNs, slackNs int64, cursor *int) (found int) {
	const around = 8 // meetings of other streams and groups may lie between
	end, at := m.endNs+offsetNs, *cursor
	for at < len(t.meetings) && t.meetings[at].endNs < end {
		at++
	}
	for at > 0 && t.meetings[at-1].endNs >= end {
		at--
	}
	*cursor, found = at, -1
	least := skewNs + slackNs + int64(skewShare*float64(m.shortestNs)) + 1
	for _, step := range [...]int{-1, 1} {
		for i, n := at+min(step, 0), 0; i >= 0 && i < len(t.meetings) && n < around; i, n = i+step, n+1 {
			o := &t.meetings[i]
			apart, first := o.endNs-end, m
			if apart > 0 {
				first = o // the one that ends later must have begun when the other ends
			}
			if apart = max(apart, -apart); apart >= least {
				break
			}
			if o.kind == m.kind && apart <= first.shortestNs+clockErrorNs+slackNs &&
				apart <= skewNs+slackNs+int64(skewShare*float64(o.shortestNs)) {
				found, least = i, apart
			}
		}
	}
	return found
}

// align pairs the guest's meetings, given the offset at one of them. From there it goes both ways, and lets the
// offset follow the ends at no more than the given drift.
func (t *team) align(guest *team, anchor int, anchorOffsetNs int64, drift float64) alignment {
	a := alignment{pairs: make([]pair, len(guest.meetings))}
	taken := make([]bool, len(t.meetings))
	first, last := t.meetings[0].endNs-skewNs, t.meetings[len(t.meetings)-1].endNs+skewNs
	for _, step := range [...]int{1, -1} {
		offset, sureAt, cursor := anchorOffsetNs, guest.meetings[anchor].endNs, 0
		for i := anchor + min(step, 0); i >= 0 && i < len(guest.meetings); i += step {
			m := &guest.meetings[i]
			slack := int64(drift * math.Abs(float64(m.endNs-sureAt)))
			partner := t.nearest(m, offset, min(slack, maxSlackNs), &cursor)
			if partner >= 0 && !taken[partner] {
				apart := t.meetings[partner].endNs - m.endNs - offset
				taken[partner], a.matched, a.score = true, a.matched+1, a.score+closeness(apart)
				offset, sureAt = offset+min(max(apart, -slack), slack), m.endNs
			} else {
				partner = -1
			}
			end := m.endNs + offset
			if partner >= 0 || t.kinds[m.kind] && synchronous(m.kind) && first <= end && end <= last {
				a.possible++
			}
			a.pairs[i] = pair{partner, offset}
		}
	}
	return a
}

// guess is an offset that would make one of the guest's meetings, the anchor, end with one of the host's.
type guess struct {
	anchor   int
	offsetNs int64
	score    float64
}

// search returns the best alignment at any offset. wallOffsetNs is the one that the hosts' wall clocks give, which
// decides among equals, as when all steps take the same time.
func (t *team) search(guest *team, wallOffsetNs int64) alignment {
	best := t.align(guest, 0, wallOffsetNs, maxDrift)
	if best.convincing() && best.score > 0.5*float64(len(guest.meetings)) {
		return best
	}
	if !best.convincing() {
		best = alignment{}
	}
	for _, g := range t.guesses(guest, wallOffsetNs) {
		// Among enough offsets, some will pair a few meetings at the edges by chance.
		a := t.align(guest, g.anchor, g.offsetNs, maxDrift)
		enough := min(4*MinMeetings, min(len(t.meetings), len(guest.meetings))/2)
		if a.convincing() && a.matched >= enough && a.score > best.score {
			best = a
		}
	}
	return best
}

// guesses tries some anchors against every meeting of their kind, and returns the best offsets for each.
func (t *team) guesses(guest *team, wallOffsetNs int64) (best []guess) {
	const anchors = 7
	distance := func(g guess) int64 { return max(g.offsetNs-wallOffsetNs, wallOffsetNs-g.offsetNs) }
	for n := range anchors {
		anchor := n * (len(guest.meetings) - 1) / anchors
		for anchor < len(guest.meetings)-1 &&
			(!synchronous(guest.meetings[anchor].kind) || !t.kinds[guest.meetings[anchor].kind]) {
			anchor++
		}
		m := &guest.meetings[anchor]
		var top guess
		for i := range t.meetings {
			if t.meetings[i].kind != m.kind {
				continue
			}
			g := guess{anchor: anchor, offsetNs: t.meetings[i].endNs - m.endNs}
			g.score = t.probe(guest.meetings[anchor:], g.offsetNs, i, top.score)
			if g.score > top.score || g.score == top.score && distance(g) < distance(top) {
				top = g
			}
			if i == anchor { // both may have seen the run from its first collective
				best = append(best, g)
			}
		}
		best = append(best, top)
	}
	return best
}

// probe scores an offset on the first few of some meetings. It gives up when it cannot reach a score.
func (t *team) probe(meetings []meeting, offsetNs int64, cursor int, reach float64) (score float64) {
	const few = 16
	meetings = meetings[:min(len(meetings), few)]
	for i := 0; i < len(meetings) && score+float64(len(meetings)-i) >= reach; i++ {
		m := &meetings[i]
		slack := min(int64(maxDrift*float64(m.endNs-meetings[0].endNs)), maxSlackNs)
		if partner := t.nearest(m, offsetNs, slack, &cursor); partner >= 0 {
			score += closeness(t.meetings[partner].endNs - m.endNs - offsetNs)
		}
	}
	return score
}

// absorb takes in a guest if the alignment is convincing, and reports whether it was.
func (t *team) absorb(guest *team, a alignment) bool {
	if !a.convincing() {
		return false
	}
	before := len(t.meetings)
	for i, m := range guest.meetings {
		p := a.pairs[i]
		m.endNs += p.offsetNs
		for s := range m.seats {
			m.seats[s].arrivalNs += p.offsetNs
		}
		if p.partner < 0 {
			m.seats = slices.Clone(m.seats) // so that the guest's memory can be freed
			t.meetings = append(t.meetings, m)
			continue
		}
		o := &t.meetings[p.partner]
		o.seats, o.shortestNs = append(o.seats, m.seats...), min(o.shortestNs, m.shortestNs)
	}
	if len(t.meetings) > before {
		slices.SortStableFunc(t.meetings, func(a, b meeting) int { return cmp.Compare(a.endNs, b.endNs) })
	}
	for k := range guest.kinds {
		t.kinds[k] = true
	}
	t.gpus = append(t.gpus, guest.gpus...)
	return true
}
