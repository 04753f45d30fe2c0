package kernels

import (
	"fmt"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

// How many names of each kind are kept apart, and the bytes of their text.
const (
	maxKernelNames = 20_000
	maxMarkerNames = 5_000
	maxNameBytes   = 16 << 20
)

// The kinds of name.
const kernelKind, rangeKind, markKind = "kernel", "range", "mark"

// otherName takes the events whose names fit nowhere.
const otherName = "(other)"

// names gives an account to each name of one kind. When there are too many, names that differ only
// in their numbers share one, as "step #". When there are as many of those again, the rest share one.
type names struct {
	kind         string
	limit, bytes int
	ids          map[nameKey]int32
	patterns     map[nameKey]bool // the names that were made by folding
	other        bool
}

type nameKey struct {
	name   string
	wanted bool
}

func (n *names) find(accounts *[]account, name string, wanted bool) int32 {
	key := nameKey{name, wanted}
	if id, known := n.ids[key]; known {
		return id
	}
	if n.ids == nil {
		n.ids, n.patterns = map[nameKey]int32{}, map[nameKey]bool{}
	}
	if n.holds(1) {
		key.name = pattern(name)
		if _, known := n.ids[key]; !known && n.holds(2) {
			key.name, n.other = otherName, true
		} else if key.name != name {
			n.patterns[key] = true
		}
	}
	id, known := n.ids[key]
	if !known {
		id = int32(len(*accounts))
		n.ids[key], n.bytes = id, n.bytes+len(key.name)
		*accounts = append(*accounts, account{name: key.name, wanted: wanted, into: id})
	}
	return id
}

// holds reports whether the names fill so many times the limits.
func (n *names) holds(times int) bool {
	return len(n.ids) >= times*n.limit || n.bytes >= times*maxNameBytes
}

// pattern replaces each number in a name with "#".
func pattern(name string) string {
	var b strings.Builder
	b.Grow(len(name))
	inNumber := false
	for i := range len(name) {
		digit := '0' <= name[i] && name[i] <= '9'
		if !digit {
			b.WriteByte(name[i])
		} else if !inNumber {
			b.WriteByte('#')
		}
		inNumber = digit
	}
	return b.String()
}

// settle sends the names that came before the limit to their pattern too, so that "step 1" is not
// listed beside a "step #" that lacks it. It returns what the user should know.
func (n *names) settle(accounts []account) (notes []string) {
	if len(n.patterns) > 0 {
		for key, id := range n.ids {
			key.name = pattern(key.name)
			if n.patterns[key] {
				accounts[id].into = n.ids[key]
			}
		}
		notes = append(notes, fmt.Sprintf("There are too many %s names to list (the limit is %s), "+
			"so those that differ only in numbers are joined, with # for each number.",
			n.kind, text.Count(int64(n.limit))))
	}
	if n.other {
		notes = append(notes, fmt.Sprintf("There are too many %s names to list, so the rest are joined as %s. "+
			"'rocspm convert' keeps every name.", n.kind, otherName))
	}
	return notes
}
