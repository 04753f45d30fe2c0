package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
)

// Catalog is the list for one product. Its JSON form is that of list-counters.
type Catalog struct {
	Product  string           `json:"product"`
	Target   string           `json:"target"`
	XCCs     int              `json:"xccs"`
	SEs      int              `json:"se_per_xcc"`
	CUs      int              `json:"cus"`
	Blocks   []catalogBlock   `json:"blocks"`
	Counters []catalogCounter `json:"counters"`
	Metrics  []catalogMetric  `json:"metrics"`
	Presets  []catalogPreset  `json:"presets"`
}

// blockShape is how many instances a block has, and how much each can sample.
type blockShape struct {
	Scope     string `json:"scope"` // "se" or "xcc": what Instances is counted in
	Instances int    `json:"instances"`
	Slots     int    `json:"slots"`
}

type catalogBlock struct {
	Name string `json:"name"`
	blockShape
	Description string `json:"description"`
}

type catalogCounter struct {
	Name  string        `json:"name"`
	Block string        `json:"block"`
	Event int           `json:"event"`
	Kind  counters.Kind `json:"kind"`
	blockShape
	MaxPerCycle float64 `json:"max_per_cycle"`
	Description string  `json:"description"`
}

// NewCatalog returns everything that the product has.
func NewCatalog(p counters.Product) *Catalog {
	c := &Catalog{Product: p.Name, Target: p.Target, XCCs: p.XCCs, SEs: p.SEs, CUs: p.CUs}
	shapes := map[string]blockShape{}
	for _, b := range p.Blocks() {
		s := blockShape{"xcc", b.Instances, b.Slots}
		if b.PerSE {
			s.Scope = "se"
		}
		shapes[b.Name] = s
		c.Blocks = append(c.Blocks, catalogBlock{b.Name, s, b.Description})
	}
	for _, k := range p.Counters() {
		c.Counters = append(c.Counters, catalogCounter{
			k.Name, k.Block, k.ID, k.Kind, shapes[k.Block], p.MaxPerCycle(k), k.Description,
		})
	}
	c.addMetrics(p)
	return c
}

// KeepBlocks drops all but the counters of the named blocks.
func (c *Catalog) KeepBlocks(names []string) error {
	var known, wanted []string
	for _, b := range c.Blocks {
		known = append(known, b.Name)
	}
	for _, name := range names {
		upper := strings.ToUpper(strings.TrimSpace(name))
		if !slices.Contains(known, upper) {
			return fmt.Errorf("SPM has no block %q: use one of %s", name, strings.Join(known, ", "))
		}
		wanted = append(wanted, upper)
	}
	c.keep(func(e entry) bool { return slices.Contains(wanted, e.block) })
	return nil
}

// Search keeps the entries whose name matches or, if there are none, whose description does.
// It fails when nothing is left.
func (c *Catalog) Search(pattern string, match func(string) bool) error {
	entries := c.entries()
	for _, test := range []func(entry) bool{
		func(e entry) bool { return match(e.name) },
		func(e entry) bool { return match(e.description) },
	} {
		if slices.ContainsFunc(entries, test) {
			c.keep(test)
			return nil
		}
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.name)
	}
	if nearest := text.Nearest(pattern, names); nearest != "" {
		return fmt.Errorf("nothing on %s matches %q: did you mean %s?", c.Product, pattern, nearest)
	}
	return fmt.Errorf("nothing on %s matches %q", c.Product, pattern)
}

// entry is what a filter sees of one item.
type entry struct{ name, block, description string }

func (k catalogCounter) entry() entry { return entry{k.Name, k.Block, k.Description} }

func (c *Catalog) entries() []entry {
	var entries []entry
	for _, k := range c.Counters {
		entries = append(entries, k.entry())
	}
	for _, m := range c.Metrics {
		entries = append(entries, m.entry())
	}
	for _, p := range c.Presets {
		entries = append(entries, p.entry())
	}
	return entries
}

// keep drops the entries that fail the test, and the blocks that are left without a counter.
func (c *Catalog) keep(test func(entry) bool) {
	c.Counters = slices.DeleteFunc(c.Counters, func(k catalogCounter) bool { return !test(k.entry()) })
	c.Metrics = slices.DeleteFunc(c.Metrics, func(m catalogMetric) bool { return !test(m.entry()) })
	c.Presets = slices.DeleteFunc(c.Presets, func(p catalogPreset) bool { return !test(p.entry()) })
	c.Blocks = slices.DeleteFunc(c.Blocks, func(b catalogBlock) bool {
		return !slices.ContainsFunc(c.Counters, func(k catalogCounter) bool { return k.Block == b.Name })
	})
}
