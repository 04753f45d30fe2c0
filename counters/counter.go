package counters

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Counter is something that a block can count.
type Counter struct {
	Name        string
	Block       string
	ID          int // the event number, which differs between targets
	Kind        Kind
	Description string
}

// Kind says how a counter's value comes about.
type Kind string

// The kinds of counter. What the last two yield under SPM has not been confirmed on hardware.
const (
	Count       Kind = "count" // events or cycles in the interval
	Level       Kind = "level" // things in flight
	Accumulator Kind = "accum" // integrates the level in the slot before it
)

//go:embed counters.tsv
var tsv string

// table is the counters of one target.
type table struct {
	counters []Counter
	rates    []float64 // the most that one instance counts in a cycle
	index    map[string]int
}

var tables = sync.OnceValue(func() (all [len(targets)]table) {
	for t := range all {
		all[t].index = map[string]int{}
	}
	for line := range strings.Lines(tsv) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		fields := strings.Split(strings.TrimSpace(line), "\t")
		name, block, ids, rate, description := fields[0], fields[1], fields[2:5], fields[5], fields[6]
		for t, id := range ids {
			if id == "-" {
				continue
			}
			all[t].index[name] = len(all[t].counters)
			all[t].counters = append(all[t].counters, Counter{name, block, number(id), kindOf(name), description})
			units := 1
			if strings.HasSuffix(rate, "/cu") {
				units = targets[t].cus
			}
			all[t].rates = append(all[t].rates, float64(units*number(strings.TrimSuffix(rate, "/cu"))))
		}
	}
	return all
})

func number(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		panic("counters.tsv: " + err.Error())
	}
	return n
}

func kindOf(name string) Kind {
	switch words := strings.Split(name, "_"); {
	case slices.Contains(words, "ACCUM"):
		return Accumulator
	case slices.Contains(words, "LEVEL"):
		return Level
	}
	return Count
}

// table returns the product's counters: none if its target is unknown.
func (p Product) table() table {
	if t := p.target(); t >= 0 {
		return tables()[t]
	}
	return table{}
}

// Counters returns every counter of the product, by block and then name.
func (p Product) Counters() []Counter { return slices.Clone(p.table().counters) }

// Counter returns the counter of that name, in any letter case. The error suggests the nearest.
func (p Product) Counter(name string) (Counter, error) {
	t, upper := p.table(), strings.ToUpper(name)
	if i, ok := t.index[upper]; ok {
		return t.counters[i], nil
	}
	problem := fmt.Sprintf("unknown counter %.80q on %s", name, p.Name)
	var others []string
	for i, other := range tables() {
		if _, ok := other.index[upper]; ok {
			others = append(others, targets[i].name)
		}
	}
	if others != nil {
		problem += " (it exists on " + strings.Join(others, " and ") + ")"
	}
	names := make([]string, len(t.counters))
	for i, c := range t.counters {
		names[i] = c.Name
	}
	if nearest := text.Nearest(name, names); nearest != "" {
		return Counter{}, fmt.Errorf("%s: did you mean %s?", problem, nearest)
	}
	return Counter{}, fmt.Errorf("%s: 'rocspm list-counters --gpu %s' shows them all", problem, p.Name)
}

// MaxPerCycle returns an upper bound on what one instance of c counts in a shader cycle, or 0 if
// the product has no such counter. The bounds follow from the width of the hardware, with room to
// spare where that is not documented. They were not measured.
func (p Product) MaxPerCycle(c Counter) float64 {
	t := p.table()
	if i, ok := t.index[c.Name]; ok {
		return t.rates[i]
	}
	return 0
}
