package events

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
)

// These limit how many names of each kind are kept apart, and the bytes of their text.
const (
	MaxKernelNames = 20_000
	MaxMarkerNames = 5_000
	maxNameBytes   = 16 << 20
)

// OtherName stands for all the names that there is no room for.
const OtherName = "(other)"

// Names is a bounded set of the names of one kind of event. When it is full, new names that differ only
// in their numbers are joined under a pattern such as "step #". When there are as many patterns again,
// the rest are joined as OtherName.
type Names struct {
	Kind Kind

	// known maps each name to itself, so that equal names share their memory.
	known map[string]string
	bytes int
	// patterns has those of the known names that stand for others.
	patterns map[string]bool
	// overflowed says that OtherName is in use.
	overflowed bool
}

// Admit returns the name under which an event is counted.
func (n *Names) Admit(name string) string {
	if kept, known := n.known[name]; known {
		return kept
	}
	if n.known == nil {
		n.known, n.patterns = map[string]string{}, map[string]bool{}
	}
	if n.fills(1) {
		joined := pattern(name)
		if _, known := n.known[joined]; !known && n.fills(2) {
			joined, n.overflowed = OtherName, true
		} else if joined != name {
			n.patterns[joined] = true
		}
		name = joined
	}
	if _, known := n.known[name]; !known {
		n.known[name], n.bytes = name, n.bytes+len(name)
	}
	return n.known[name]
}

func (n *Names) limit() int {
	if n.Kind == Kernel {
		return MaxKernelNames
	}
	return MaxMarkerNames
}

// fills reports whether the names have reached a multiple of either limit.
func (n *Names) fills(times int) bool {
	return len(n.known) >= times*n.limit() || n.bytes >= times*maxNameBytes
}

// pattern replaces each number in a name with "#".
func pattern(name string) string {
	joined, n, inNumber := make([]byte, len(name)), 0, false
	for i := range len(name) {
		c := name[i]
		digit := c-'0' <= 9
		if digit {
			c = '#'
		}
		if joined[n] = c; !digit || !inNumber {
			n++
		}
		inNumber = digit
	}
	return string(joined[:n])
}

// final returns the name to show for one that Admit returned. A name that came before the set was full
// joins its pattern too, so that "step 1" is not listed beside a "step #" that lacks it.
func (n *Names) final(name string) string {
	if len(n.patterns) > 0 {
		if joined := pattern(name); n.patterns[joined] {
			return n.known[joined]
		}
	}
	return name
}

// notes tells the user which names were joined.
func (n *Names) notes() (notes []string) {
	if len(n.patterns) > 0 {
		notes = append(notes, fmt.Sprintf("There are too many %s names to list (the limit is %s), "+
			"so those that differ only in numbers are joined, with # for each number.",
			n.Kind, text.Count(int64(n.limit()))))
	}
	if n.overflowed {
		notes = append(notes, fmt.Sprintf("There are too many %s names to list, so the rest are joined as %s. "+
			"'rocspm convert' keeps every name.", n.Kind, OtherName))
	}
	return notes
}
