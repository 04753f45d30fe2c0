package steps

import (
	"slices"
)

// sequence is some consecutive kernels of a lane, as the search for a repeat sees them.
type sequence struct {
	kernels []kernel
	// symbols has a number for each kernel's name. They count from 0 in order of first appearance.
	symbols []int32
	// names has the name of each symbol.
	names []*name
	// families has, for each symbol, the first one of its family.
	families []int32
	// positions has those of each symbol's kernels.
	positions [][]int32
	// counts is scratch space. It has an item for each symbol, which is 0 between calls.
	counts []int32
}

func (f *Finder) newSequence(kernels []kernel) *sequence {
	s := &sequence{kernels: kernels, symbols: make([]int32, len(kernels))}
	f.local = append(f.local, make([]int32, len(f.log.names)-len(f.local))...)
	for i := range kernels {
		name := kernels[i].name
		if f.local[name] == 0 {
			s.names, s.counts = append(s.names, f.log.names[name]), append(s.counts, 0)
			f.local[name] = int32(len(s.names))
		}
		s.symbols[i] = f.local[name] - 1
		s.counts[s.symbols[i]]++
	}
	room := make([]int32, len(kernels))
	firstOf := map[int32]int32{}
	for symbol, count := range s.counts {
		family := s.names[symbol].family
		if _, known := firstOf[family]; !known {
			firstOf[family] = int32(symbol)
		}
		s.families = append(s.families, firstOf[family])
		s.positions, room = append(s.positions, room[:0:count]), room[count:]
		f.local[s.names[symbol].position] = 0
	}
	for i, symbol := range s.symbols {
		s.positions[symbol] = append(s.positions[symbol], int32(i))
	}
	clear(s.counts)
	return s
}

// tally adds to the counts of some symbols.
func (s *sequence) tally(symbols []int32, each int32) {
	for _, symbol := range symbols {
		s.counts[symbol] += each
	}
}

// untally sets the counts of some symbols back to 0.
func (s *sequence) untally(symbols []int32) {
	for _, symbol := range symbols {
		s.counts[symbol] = 0
	}
}

// distinct returns how many different symbols there are among some.
func (s *sequence) distinct(symbols []int32) (n int) {
	for _, symbol := range symbols {
		n += int(1 - s.counts[symbol])
		s.counts[symbol] = 1
	}
	s.untally(symbols)
	return n
}

// match walks from a position in a direction, 1 or -1, but not to limit, and strikes each kernel off a model step.
// It gives up after more than patience kernels in a row that the model has no place for. It returns how far it went
// to the last kernel that it struck off, and how many it did. Order counts for nothing, as streams interleave freely,
// and a kernel stands for any of its family.
func (s *sequence) match(model []int32, from, limit, direction, patience int) (length, matched int) {
	for _, symbol := range model {
		s.counts[s.families[symbol]]++
	}
	defer func() {
		for _, symbol := range model {
			s.counts[s.families[symbol]] = 0
		}
	}()
	for i, walked := from, 1; i != limit && walked-length <= patience+1; i, walked = i+direction, walked+1 {
		if family := s.families[s.symbols[i]]; s.counts[family] > 0 {
			s.counts[family]--
			length, matched = walked, matched+1
		}
	}
	return length, matched
}

// any reports whether the name of one of some symbols passes a test.
func (s *sequence) any(symbols []int32, test func(*name) bool) bool {
	return slices.ContainsFunc(symbols, func(symbol int32) bool { return test(s.names[symbol]) })
}

// idleBefore returns roughly how long the GPU waited for a kernel.
func (s *sequence) idleBefore(i int) int64 {
	if i == 0 {
		return 0
	}
	return max(s.kernels[i].beginNs-s.kernels[i-1].endNs, 0)
}

// median sorts some values, and returns the lower of the middle ones.
func median[T int | int64](values []T) T {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
