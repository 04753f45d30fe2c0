package collective

// Meeting is one collective that no rank can leave before all have arrived, on the GPUs where it was seen.
type Meeting struct {
	Name string
	// Last is the position in Seats of the GPU that arrived last, or -1 if several did at once.
	Last  int
	Seats []Seat
}

// Seat is one GPU's call in a Meeting.
type Seat struct {
	// GPU is a position among those given to Meetings.
	GPU int
	// BeginNs and EndNs are on the GPU's own clock. ShiftNs takes them to that of the meeting's first seat.
	BeginNs, EndNs, ShiftNs int64
	// WaitNs is the time from its arrival to the last GPU's.
	WaitNs int64
}

// Meetings returns those from which Compare works out the waits and the last arrivals.
func Meetings(gpus []GPU) (all []Meeting) {
	for _, t := range formTeams(gpus) {
		for i := range t.meetings {
			if m := &t.meetings[i]; m.contested() {
				all = append(all, m.describe(gpus))
			}
		}
	}
	return all
}

func (m *meeting) describe(gpus []GPU) Meeting {
	last, alone := m.last()
	out := Meeting{Name: m.kind.Value().Name, Last: -1, Seats: make([]Seat, len(m.seats))}
	shift := func(s seat) int64 { return s.arrivalNs - gpus[s.gpu].Log.calls[s.call].beginNs }
	for i, s := range m.seats {
		c := &gpus[s.gpu].Log.calls[s.call]
		out.Seats[i] = Seat{int(s.gpu), c.beginNs, c.endNs, shift(s) - shift(m.seats[0]), s.waitFor(last, c)}
		if alone && s == last {
			out.Last = i
		}
	}
	return out
}

// waitFor returns how much of a seat's call passed before the last GPU arrived.
func (s seat) waitFor(last seat, c *call) int64 {
	return min(last.arrivalNs-s.arrivalNs, c.endNs-c.beginNs)
}
