package events

import "slices"

// MaxKernelKeys is how many keys of kernels are kept apart. Later ones lose their Shape, and after as
// many again their Operator.
const MaxKernelKeys = 30_000

// ID is the position of a Key in its Catalog.
type ID = int32

// NoID is the ID of an event that is counted under no key.
const NoID ID = -1

// Catalog numbers the keys of one recording, in order of first appearance and in bounded memory.
type Catalog struct {
	keys []Key
	ids  map[Key]ID
	// names has the names of kernels, ranges and marks, in that order.
	names      [3]Names
	kernelKeys int
}

// NewCatalog returns an empty catalog.
func NewCatalog() *Catalog {
	return &Catalog{ids: map[Key]ID{}, names: [...]Names{{Kind: Kernel}, {Kind: Range}, {Kind: Mark}}}
}

func (c *Catalog) namesOf(kind Kind) *Names {
	return &c.names[slices.Index([]Kind{Kernel, Range, Mark}, kind)]
}

// Find returns the ID under which the events of a key are counted. Past the limits, it is that of a
// less exact key.
func (c *Catalog) Find(key Key) ID {
	if id, known := c.ids[key]; known {
		return id
	}
	key.Name = c.namesOf(key.Kind).Admit(key.Name)
	if _, known := c.ids[key]; !known && c.kernelKeys >= MaxKernelKeys {
		key.Shape = Shape{}
		if c.kernelKeys >= 2*MaxKernelKeys && key.Operator != "" {
			key.Operator = OtherName
		}
	}
	id, known := c.ids[key]
	if !known {
		id = ID(len(c.keys))
		c.ids[key], c.keys = id, append(c.keys, key)
		if key.Kind == Kernel {
			c.kernelKeys++
		}
	}
	return id
}

// Key returns the key of an ID, with the name to show for it. If names have been joined, several IDs
// may have the same key, and the name may change when more keys are added.
func (c *Catalog) Key(id ID) Key {
	key := c.keys[id]
	key.Name = c.namesOf(key.Kind).final(key.Name)
	return key
}

// Notes tells the user which names were joined. It is empty if none were.
func (c *Catalog) Notes() (notes []string) {
	for i := range c.names {
		notes = append(notes, c.names[i].notes()...)
	}
	return notes
}

// finish returns every key, and for each the first ID that has the same kind and name.
func (c *Catalog) finish() (keys []Key, nameIDs []ID) {
	type name struct {
		kind Kind
		text string
	}
	first := map[name]ID{}
	keys, nameIDs = make([]Key, len(c.keys)), make([]ID, len(c.keys))
	for id := range ID(len(keys)) {
		keys[id] = c.Key(id)
		n := name{keys[id].Kind, keys[id].Name}
		if _, known := first[n]; !known {
			first[n] = id
		}
		nameIDs[id] = first[n]
	}
	return keys, nameIDs
}
