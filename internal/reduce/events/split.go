package events

import "strings"

// RangeNames is the names of some ranges, each followed by a zero byte, so that a Key can hold them.
type RangeNames string

// List returns the names.
func (n RangeNames) List() []string {
	names := strings.Split(string(n), "\x00")
	return names[:len(names)-1]
}

// OneRange returns the RangeNames of a single name.
func OneRange(name string) RangeNames {
	return RangeNames(strings.ReplaceAll(name, "\x00", "\uFFFD") + "\x00")
}

// placement is a kernel in a set of ranges.
type placement struct {
	kernel ID
	ranges IDs
}

// splitID returns the ID for those calls of a kernel that are launched in some ranges. Once there are MaxKernelKeys
// such IDs, the calls in further sets of ranges are counted under OtherName.
func (j *joiner) splitID(id ID, set RangeSet) ID {
	t := j.table
	at := placement{id, t.RangesOf(set)}
	if id == NoID || at.ranges.Len() == 0 {
		return id
	}
	twin, known := j.splitIDs[at]
	if !known && len(j.splitIDs) >= MaxKernelKeys {
		at.ranges = ""
		twin, known = j.splitIDs[at]
	}
	if known {
		return twin
	}
	key := t.Keys[id]
	for i := range at.ranges.Len() {
		key.Ranges += OneRange(t.Keys[at.ranges.At(i)].Name)
	}
	if key.Ranges == "" {
		key.Ranges = OneRange(OtherName)
	}
	j.splitIDs[at] = t.addTwin(id, key)
	return j.splitIDs[at]
}

// addTwin returns a new ID for some of the calls of a kernel.
func (t *Table) addTwin(id ID, key Key) ID {
	t.Keys, t.NameIDs = append(t.Keys, key), append(t.NameIDs, t.NameIDs[id])
	return ID(len(t.Keys) - 1)
}
