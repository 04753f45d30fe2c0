package counters

import (
	"slices"
	"strings"
)

// Block is a kind of hardware unit that has counters.
type Block struct {
	Name        string
	Description string
	// PerSE says that each shader engine has its own instances. Otherwise each XCC has its own.
	PerSE bool
	// Instances is how many the product has in one shader engine or XCC.
	Instances int
	// Addressable is how many instances can be asked for by index. It exceeds Instances in the
	// blocks of a compute unit, which AMD declares for 16 positions.
	Addressable int
	// Slots is how many counters one instance can stream at once.
	Slots int
}

// target is what differs between the blocks of the supported architectures.
type target struct {
	name     string
	ses      int
	cus      int // positions in one shader engine, some of which may be harvested
	tca, tcc int
}

// The order is that of the id columns in counters.tsv.
var targets = [...]target{
	{"gfx90a", 8, 14, 4, 32},
	{"gfx942", 4, 10, 2, 16},
	{"gfx950", 4, 9, 2, 16},
}

func targetNames() []string {
	var names []string
	for _, t := range targets {
		names = append(names, t.name)
	}
	return names
}

// target returns the product's position in targets, or -1.
func (p Product) target() int {
	return slices.IndexFunc(targets[:], func(t target) bool { return t.name == p.Target })
}

// Blocks returns the blocks that SPM can sample, by name.
func (p Product) Blocks() []Block {
	if p.target() < 0 {
		return nil
	}
	t := targets[p.target()]
	return []Block{
		{"CPC", "command processor: decodes packets and launches kernels", false, 1, 1, 2},
		{"CPF", "command processor: fetches packets", false, 1, 1, 2},
		{"SPI", "workgroup manager: places waves on compute units", true, 1, 1, 6},
		{"SQ", "wave schedulers, ALUs, LDS, and the scalar and instruction caches", true, 1, 1, 8},
		{"TA", "vector memory address unit of a compute unit", true, t.cus, 16, 2},
		{"TCA", "L2 cache arbiter", false, t.tca, t.tca, 4},
		{"TCC", "L2 cache channel", false, t.tcc, t.tcc, 4},
		{"TCP", "vector L1 cache of a compute unit", true, t.cus, 16, 4},
		{"TD", "vector memory data return unit of a compute unit", true, t.cus, 16, 2},
	}
}

// Block returns the block of that name, in any letter case.
func (p Product) Block(name string) (Block, bool) {
	for _, b := range p.Blocks() {
		if strings.EqualFold(b.Name, name) {
			return b, true
		}
	}
	return Block{}, false
}
