// Package counters describes, as data, the AMD Instinct products and what their streaming
// performance monitor (SPM) can count. It needs no GPU.
//
// A Product is a GPU or one partition of a GPU. Lookup finds one by name, and Identify from what a
// device reports. Its counters belong to blocks, which are kinds of hardware unit. A block has several
// instances in each shader engine or in each XCC (one of a GPU's compute dies), and each instance can
// stream only as many counters as it has slots. An Event is one counter on one instance, which is
// what package aqlprofile lays out. The counters themselves are listed in counters.tsv.
package counters

import (
	"fmt"
	"slices"
	"strings"
)

// Product is a GPU, or one partition of a GPU, as the runtime presents it.
type Product struct {
	Name      string // "mi300x", "mi300x-cpx", or the target when the board is not known
	Target    string // "gfx942"
	XCCs      int
	SEs       int     // shader engines in each XCC
	CUs       int     // compute units in all XCCs
	ClockHz   float64 // peak shader clock; 0 if unknown
	Bandwidth float64 // peak bytes a second of HBM, this partition's share; 0 if unknown
}

// board is a whole GPU and the PCI device ids that it goes by.
type board struct {
	Product
	ids []uint32
}

// The first board of a target stands for it. An MI250 or MI250X card is two of these GPUs.
var boards = []board{
	{Product{"mi210", "gfx90a", 1, 8, 104, 1.7e9, 1.6e12}, []uint32{0x740f, 0x7410}},
	{Product{"mi250x", "gfx90a", 1, 8, 110, 1.7e9, 1.6e12}, []uint32{0x7408, 0x740c}},
	{Product{"mi250", "gfx90a", 1, 8, 104, 1.7e9, 1.6e12}, []uint32{0x740c}},
	{Product{"mi300x", "gfx942", 8, 4, 304, 2.1e9, 5.3e12}, []uint32{0x74a1, 0x74a9, 0x74b5, 0x74bd}},
	{Product{"mi300a", "gfx942", 6, 4, 228, 2.1e9, 5.3e12}, []uint32{0x74a0, 0x74b4}},
	{Product{"mi325x", "gfx942", 8, 4, 304, 2.1e9, 6e12}, []uint32{0x74a5, 0x74b9}},
	// AMD publishes no figures for the MI308X. These are what its tools report on one.
	{Product{"mi308x", "gfx942", 4, 4, 80, 1.42e9, 5.3e12}, []uint32{0x74a2, 0x74a8, 0x74b6, 0x74bc}},
	{Product{"mi355x", "gfx950", 8, 4, 256, 2.4e9, 8e12}, []uint32{0x75a3, 0x75b3}},
	{Product{"mi350x", "gfx950", 8, 4, 256, 2.2e9, 8e12}, []uint32{0x75a0, 0x75b0}},
	{Product{"mi350p", "gfx950", 4, 4, 128, 2.2e9, 4e12}, []uint32{0x75a8, 0x75b8}},
}

// partitions returns the board's compute partition modes, and the XCCs in one partition of each.
func (b board) partitions() (modes []string, xccs []int) {
	switch b.XCCs {
	case 8:
		return []string{"spx", "dpx", "qpx", "cpx"}, []int{8, 4, 2, 1}
	case 6:
		return []string{"spx", "dpx", "tpx", "cpx"}, []int{6, 3, 2, 1}
	case 4:
		return []string{"spx", "dpx", "cpx"}, []int{4, 2, 1}
	}
	return []string{"spx"}, []int{1}
}

// share returns the part of the board that has the given number of XCCs.
func (b board) share(xccs int) Product {
	p := b.Product
	modes, sizes := b.partitions()
	if i := slices.Index(sizes, xccs); i > 0 {
		p.Name += "-" + modes[i]
	}
	p.XCCs, p.CUs = xccs, b.CUs/b.XCCs*xccs
	p.Bandwidth = b.Bandwidth * float64(xccs) / float64(b.XCCs)
	return p
}

// Models returns the names of the products, and then of the targets, that Lookup knows.
func Models() []string {
	var names []string
	for _, b := range boards {
		names = append(names, b.Name)
	}
	slices.Sort(names)
	return append(names, targetNames()...)
}

// Lookup returns a product ("mi300x"), one of its partitions ("mi300x-cpx") or a target ("gfx942"),
// named in any letter case. A target has the figures of its commonest product.
func Lookup(model string) (Product, error) {
	name, mode, partitioned := strings.Cut(strings.ToLower(strings.TrimSpace(model)), "-")
	i := slices.IndexFunc(boards, func(b board) bool { return b.Name == name || b.Target == name })
	if i < 0 {
		return Product{}, fmt.Errorf("unknown GPU model %q: use one of %s", model, strings.Join(Models(), ", "))
	}
	b := boards[i]
	b.Name = name
	if !partitioned {
		return b.Product, nil
	}
	modes, xccs := b.partitions()
	if i = slices.Index(modes, mode); i < 0 {
		return Product{}, fmt.Errorf("%s has no partition mode %q: it has %s", name, mode, strings.Join(modes, ", "))
	}
	return b.share(xccs[i]), nil
}

// Identify returns the product that a real device is. A board that is not known, of a target that
// is, is named after the target and has no peak figures.
func Identify(target string, pciDeviceID uint32, xccs, sesPerXCC, cus int) (Product, error) {
	target, _, _ = strings.Cut(strings.ToLower(target), ":") // as in gfx942:sramecc+:xnack-
	p := Product{Name: target, Target: target, XCCs: xccs, SEs: sesPerXCC, CUs: cus}
	if err := p.Validate(); err != nil {
		return Product{}, err
	}
	found := false
	for _, b := range boards {
		if b.Target != target || !slices.Contains(b.ids, pciDeviceID) || xccs > b.XCCs {
			continue
		}
		// The MI250 and MI250X share an id, and differ in their compute units.
		if known := b.share(xccs); !found || known.CUs == cus {
			p, found = known, true
			p.CUs = cus
		}
	}
	return p, nil
}

// Validate reports whether the SPM tables cover a GPU of this target and shape.
func (p Product) Validate() error {
	t := p.target()
	switch {
	case t < 0:
		return fmt.Errorf("SPM is not supported on target %q: it needs one of %s",
			p.Target, strings.Join(targetNames(), ", "))
	case p.SEs != targets[t].ses:
		return fmt.Errorf("SPM on %s needs %d shader engines in each XCC, and this GPU has %d",
			p.Target, targets[t].ses, p.SEs)
	case p.XCCs < 1 || p.CUs < 1:
		return fmt.Errorf("a GPU cannot have %d XCCs and %d compute units", p.XCCs, p.CUs)
	}
	return nil
}
