package steps

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// restored has the position in the log of each name and pattern that the records have numbered.
type restored struct{ names, patterns []int32 }

// Restore adds the steps of the next record of a reduced capture, if it has any, that lie within some bounds. The error
// for a malformed record wraps capture.ErrDamaged.
func (l *Log) Restore(record *capture.Results, within capture.Bounds) error {
	if !IsStored(record) {
		return nil
	}
	var s storedLog
	err := json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(record.Data)), maxStoredSize)).Decode(&s)
	if err == nil {
		err = l.restore(&s, within)
	}
	if err != nil {
		return fmt.Errorf("%w: the steps are malformed: %w", capture.ErrDamaged, err)
	}
	return nil
}

func (l *Log) restore(s *storedLog, within capture.Bounds) error {
	r := &l.restored
	if s.First {
		*r = restored{}
	}
	for _, text := range s.Names {
		r.names = append(r.names, l.nameOf(text))
	}
	known := r.translate(s.InGraph)
	for _, p := range s.Patterns {
		known = r.translate(p.Order) && known
	}
	if !known {
		return errors.New("a kernel has no name")
	}
	for _, p := range s.Patterns {
		r.patterns = append(r.patterns, l.restorePattern(p))
	}
	for i := range min(len(s.Labels), len(r.patterns)) {
		l.patterns[r.patterns[i]].Label = s.Labels[i]
	}
	for _, name := range r.names {
		l.names[name].calls, l.names[name].graphCalls = 1, 0
	}
	for _, name := range s.InGraph {
		l.names[name].graphCalls = 1
	}
	return l.restoreSteps(s.Steps, within)
}

// translate replaces the numbers of names by their positions in the log, and reports whether all were known.
func (r *restored) translate(names []int32) bool {
	for i, name := range names {
		if name < 0 || int(name) >= len(r.names) {
			return false
		}
		names[i] = r.names[name]
	}
	return true
}

// restorePattern returns the position of a pattern. It continues that of an earlier piece if both are of one process,
// and nine tenths of their kernels are the same.
func (l *Log) restorePattern(p loggedPattern) int32 {
	for i, old := range slices.Backward(l.patterns) {
		if old.GPU != p.GPU || old.PID != p.PID || old.Marked != p.Marked ||
			slices.Contains(l.restored.patterns, int32(i)) {
			continue
		}
		left, shared := map[int32]int{}, 0
		for _, name := range old.Order {
			left[name]++
		}
		for _, name := range p.Order {
			if left[name]--; left[name] >= 0 {
				shared++
			}
		}
		if 10*shared >= 9*max(len(old.Order), len(p.Order)) {
			return int32(i)
		}
	}
	l.patterns = append(l.patterns, p)
	return int32(len(l.patterns) - 1)
}

func (l *Log) restoreSteps(data []byte, within capture.Bounds) error {
	sound, r := true, &l.restored
	next := func(least, most int64) int64 {
		v, n := binary.Varint(data)
		if sound = sound && n > 0 && least <= v && v <= most; !sound {
			return 0
		}
		data = data[n:]
		return v
	}
	const mostCount = 1 << 32
	var items []item
	for lastNs := int64(0); len(data) > 0; {
		h := header{
			Pattern: next(0, int64(len(r.patterns))-1), BeginNs: lastNs + next(-2*maxStoredNs, 2*maxStoredNs),
			Steps: next(1, mostCount), Kernels: next(0, mostCount), Late: next(0, mostCount),
			Untimed: next(0, mostCount),
		}
		h.EndNs, items = h.BeginNs, items[:0]
		for n := next(0, int64(len(data))); n > 0 && sound; n-- {
			i := item{next(0, slotOf(0, int32(len(r.names)))-1), next(0, maxStoredNs-h.EndNs)}
			items, h.EndNs = append(items, i), h.EndNs+i.ns
		}
		if !sound || h.BeginNs < -maxStoredNs || h.EndNs > maxStoredNs {
			return errors.New("a step is cut short, or out of range")
		}
		if lastNs = h.EndNs; h.BeginNs >= within.FromNs && h.EndNs <= within.ToNs {
			for _, i := range items {
				if u := i.use(); u < lagging {
					l.spend(u, r.names[i.name()], i.ns)
				} else {
					l.spend(u, 0, i.ns)
				}
			}
			h.Pattern = int64(r.patterns[h.Pattern])
			l.add(h)
		}
	}
	return nil
}
