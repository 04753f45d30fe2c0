package mockkfd

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Event is something that the driver or a GPU did. The kinds, and their fields besides gpu, are:
//
//	lock, unlock      counting
//	ptl-off, ptl-on, acquire, swap
//	start             interval, segment (bytes), ticks
//	stop              ticks
//	total             block, event, se, instance, sum: a lane's counts since the start, with Config.Activities
//	kernel            grid, workgroup, signal (1 if it had one), begin, end (ticks), with Config.LogKernels
//	release           samples and dropped (over all XCCs, since the acquire), left (bytes never delivered)
//	counting          queue, on: a write to COMPUTE_PERFCOUNT_ENABLE
//	dispatch          queue, counting, grid: the first kernel of each queue
//	destroy-queue     queue, dispatches, barriers
//	sequence          number: a thousand numbered kernels have run in order (see queue.c)
//	fault
type Event struct {
	PID    int
	Kind   string
	Fields map[string]int
	Text   string
}

// Events returns what has happened so far, of the given kinds.
func (m *Mock) Events(kinds ...string) []Event {
	data, err := os.ReadFile(m.log)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.t.Fatal(err)
	}
	var events []Event
	for line := range strings.Lines(string(data)) {
		words := strings.Fields(line)
		if len(words) < 2 || !slices.Contains(kinds, words[1]) {
			continue
		}
		e := Event{Kind: words[1], Fields: map[string]int{}, Text: strings.Join(words[1:], " ")}
		e.PID, _ = strconv.Atoi(words[0])
		for _, word := range words[2:] {
			if name, value, ok := strings.Cut(word, "="); ok {
				e.Fields[name], _ = strconv.Atoi(value)
			}
		}
		events = append(events, e)
	}
	return events
}

// FullOrder is the Order of a recording that had the lock and went well.
const FullOrder = "lock ptl-off acquire swap start swap stop swap release ptl-on unlock"

// Order returns the steps of a recording on one GPU, with each run of swaps as one.
func (m *Mock) Order(gpu int) string {
	var steps []string
	for _, e := range m.Events(strings.Fields(FullOrder)...) {
		if e.Fields["gpu"] == gpu && (e.Kind != "swap" || len(steps) == 0 || steps[len(steps)-1] != "swap") {
			steps = append(steps, e.Kind)
		}
	}
	return strings.Join(steps, " ")
}
