package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

const (
	// MaxKernels is how many kernels of a GPU have totals of their own at once.
	MaxKernels = 32
	// OtherKernels is the name under which the rest are counted.
	OtherKernels = "(other)"

	// leastShare is the part of the kernels' time in a frame that earns a kernel its own totals.
	leastShare   = 0.01
	idleLimit    = 10 * time.Minute
	shownKernels = 10
	// maxNames is the most names in a usages, and in the cache of short names.
	maxNames = 4096
)

// shortNames remembers names that are safe to show, because demangling is slow.
type shortNames map[string]string

func (s shortNames) of(name string) string {
	short, ok := s[name]
	if !ok {
		if len(s) == maxNames {
			clear(s)
		}
		short = text.Line(symbol.ShortName(name))
		s[strings.Clone(name)] = strings.Clone(short)
	}
	return short
}

// usages is kernels by short name.
type usages map[string]Usage

func (all usages) add(name string, more Usage) {
	if _, ok := all[name]; !ok && len(all) >= maxNames {
		name = OtherKernels
	}
	all[name] = Usage{all[name].Calls + more.Calls, all[name].Ns + max(more.Ns, 0)}
}

// busiest returns some kernels, longest first, and the time of all.
func (all usages) busiest(most int) (list []Kernel, ns int64) {
	list = []Kernel{}
	for name, usage := range all {
		ns += usage.Ns
		list = append(list, Kernel{Name: name, Usage: usage})
	}
	slices.SortFunc(list, func(a, b Kernel) int { return cmp.Or(cmp.Compare(b.Ns, a.Ns), cmp.Compare(a.Name, b.Name)) })
	return list[:min(len(list), most)], ns
}

// kernelTotals keeps totals for a bounded set of kernels. One gets a place by being busy, and loses it by not
// having been so for idleLimit, so the kernels of a start-up do not keep out those of the steady state.
type kernelTotals struct {
	usages usages
	// busyNs says when each kernel that has its own totals was last busy.
	busyNs map[string]int64
}

func newKernelTotals() kernelTotals { return kernelTotals{usages{}, map[string]int64{}} }

func (l *kernelTotals) add(frame usages, nowNs int64) {
	for name, ns := range l.busyNs {
		if nowNs-ns > int64(idleLimit) {
			delete(l.busyNs, name)
			delete(l.usages, name)
		}
	}
	busiest, ns := frame.busiest(MaxKernels)
	for _, k := range busiest {
		_, placed := l.busyNs[k.Name]
		if float64(k.Ns) >= leastShare*float64(ns) && k.Name != OtherKernels && (placed || len(l.busyNs) < MaxKernels) {
			l.busyNs[k.Name] = nowNs
		}
	}
	for name, usage := range frame {
		if _, placed := l.busyNs[name]; !placed {
			name = OtherKernels
		}
		l.usages.add(name, usage)
	}
}

func (l *kernelTotals) totals() map[string]Usage { return maps.Clone(l.usages) }
