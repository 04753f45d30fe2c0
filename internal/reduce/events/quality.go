package events

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// Quality says how far some events can be trusted to be complete and right.
type Quality struct {
	// Unrecorded counts the dispatches on GPUs that the recording does not hold.
	Unrecorded int64
	// Dropped counts the events that the application could not deliver.
	Dropped int64
	// Estimated says that the launch times of some dispatches are estimates.
	Estimated bool
	// Witnesses lets the analysis check that the counters moved while kernels ran.
	Witnesses Witnesses
	// Notes are sentences for the user.
	Notes []string
	// Findings says what is wrong with the trace, by itself or against the counters.
	Findings []capture.Note
}

// AddFindings adds those of some findings that are new, up to a limit.
func (q *Quality) AddFindings(findings ...capture.Note) {
	const maxFindings = 256
	for _, f := range findings {
		if len(q.Findings) < maxFindings && !slices.Contains(q.Findings, f) {
			q.Findings = append(slices.Clip(q.Findings), f)
		}
	}
}

// Add includes the quality of other events.
func (q *Quality) Add(other *Quality) {
	const maxNotes = 20 // A recording may go on for days.
	q.Unrecorded += other.Unrecorded
	q.Dropped += other.Dropped
	q.Estimated = q.Estimated || other.Estimated
	for _, w := range other.Witnesses.all {
		q.Witnesses.Add(w.Witness)
	}
	q.AddFindings(other.Findings...)
	if len(q.Notes) < maxNotes {
		q.AddNotes(other.Notes...)
	}
}

// AddNotes adds those of some notes that are new.
func (q *Quality) AddNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(q.Notes, note) {
			q.Notes = append(slices.Clip(q.Notes), note)
		}
	}
}

// Witnesses keeps one moment at which each process ran a kernel on each GPU, for a few processes. The
// moment is from the later half of that process's kernels. The zero value has none.
type Witnesses struct{ all []countedWitness }

type countedWitness struct {
	capture.Witness
	kernels int64
}

// Add takes the middle of one more kernel.
func (ws *Witnesses) Add(next capture.Witness) {
	const maxProcesses = 16
	processes := 0
	for i := range ws.all {
		w := &ws.all[i]
		if w.GPU != next.GPU {
			continue
		}
		if processes++; w.PID == next.PID {
			if w.kernels++; w.kernels&(w.kernels-1) == 0 { // The moment moves each time the count doubles.
				w.Ns = next.Ns
			}
			return
		}
	}
	if processes < maxProcesses {
		ws.all = append(ws.all, countedWitness{next, 1})
	}
}

// List returns the moments in order of GPU.
func (ws *Witnesses) List() (list []capture.Witness) {
	for _, w := range ws.all {
		list = append(list, w.Witness)
	}
	slices.SortStableFunc(list, func(a, b capture.Witness) int { return cmp.Compare(a.GPU, b.GPU) })
	return list
}
