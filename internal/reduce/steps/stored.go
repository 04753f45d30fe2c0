package steps

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/rocspm/rocspm/internal/capture"
)

// A reduced capture keeps steps in Results records of their own, whose Data is a storedLog as deflated JSON. A reader
// of ledgers finds no accounts in those. Their time ends before it begins, so that they count as no stretch of it.

// storedLog continues those of the records before it. Released captures hold it, so no key may change.
type storedLog struct {
	// First begins the numbers of names and patterns again, as each piece of a rotated capture does.
	First bool `json:"step_first,omitempty"`
	// Names and Patterns are the new ones.
	Names    []string        `json:"step_names,omitempty"`
	Patterns []loggedPattern `json:"step_patterns,omitempty"`
	// Labels has that of every pattern so far, and InGraph the position of every name that is mostly run by a graph.
	Labels  []string `json:"step_labels,omitempty"`
	InGraph []int32  `json:"step_in_graph,omitempty"`
	// Steps is varints. Each step has the fields of its header, and then the slot and the time of each item. Its
	// beginning counts from the end of the step before it in the record, and its end follows from its items.
	Steps []byte `json:"steps,omitempty"`
}

const (
	// Consecutive steps are joined until they last leastStoredNs, so that tiny steps cannot fill a reduced capture.
	leastStoredNs = 500_000
	// A record holds about storedSize bytes. A reader refuses one that inflates past maxStoredSize.
	storedSize, maxStoredSize = 1 << 20, 32 << 20
	// maxStoredNs is far beyond any uptime, and low enough that no sum of a few times overflows.
	maxStoredNs = 1 << 61
)

// store encodes the steps of a log as they are added.
type store struct {
	// chunks has the Steps of each record to come, and lastNs is where the last step in them ends.
	chunks [][]byte
	lastNs int64
	// open is the step that may still be joined to the next, with its items. It has no Steps if there is none.
	open  header
	items []item
	// These count what earlier records hold.
	names, patterns int
}

func (s *store) add(h *header, items []item) {
	o := &s.open
	if o.Steps > 0 && o.Pattern == h.Pattern && o.EndNs == h.BeginNs &&
		max(o.EndNs-o.BeginNs, h.EndNs-h.BeginNs) < leastStoredNs {
		o.EndNs, o.Steps, o.Kernels = h.EndNs, o.Steps+h.Steps, o.Kernels+h.Kernels
		o.Late, o.Untimed, s.items = o.Late+h.Late, o.Untimed+h.Untimed, sumItems(s.items, items)
		return
	}
	s.encodeOpen()
	*o, s.items = *h, append(s.items[:0], items...)
}

func (s *store) encodeOpen() {
	h := &s.open
	if h.Steps == 0 {
		return
	}
	if n := len(s.chunks); n == 0 || len(s.chunks[n-1]) > storedSize {
		s.chunks, s.lastNs = append(s.chunks, nil), 0
	}
	data := &s.chunks[len(s.chunks)-1]
	for _, v := range []int64{h.Pattern, h.BeginNs - s.lastNs, h.Steps, h.Kernels, h.Late, h.Untimed,
		int64(len(s.items))} {
		*data = binary.AppendVarint(*data, v)
	}
	for _, i := range s.items {
		*data = binary.AppendVarint(binary.AppendVarint(*data, i.slot), i.ns)
	}
	s.lastNs, h.Steps = h.EndNs, 0
}

// Store makes the log keep its steps for Records too, beginning with those that it has.
func (l *Log) Store() error {
	l.store = &store{}
	return l.each(func(h *header, items []item) error {
		l.store.add(h, items)
		return nil
	})
}

// Records returns the steps since its last call, as the records of a reduced capture. Without Store there are none.
func (l *Log) Records() (records []*capture.Results, _ error) {
	s := l.store
	if s == nil {
		return nil, nil
	}
	s.encodeOpen()
	for len(s.chunks) > 0 {
		next := storedLog{First: s.names == 0}
		size := 0
		for ; s.names < len(l.names) && size < storedSize; s.names++ {
			next.Names, size = append(next.Names, l.names[s.names].text), size+len(l.names[s.names].text)
		}
		for ; s.names == len(l.names) && s.patterns < len(l.patterns) && size < storedSize; s.patterns++ {
			p := l.patterns[s.patterns]
			next.Patterns, size = append(next.Patterns, p), size+4*len(p.Order)
		}
		if s.patterns == len(l.patterns) && s.names == len(l.names) {
			next.Steps, s.chunks = s.chunks[0], s.chunks[1:]
			for _, p := range l.patterns {
				next.Labels = append(next.Labels, p.Label)
			}
			for _, n := range l.names {
				if n.inGraph() {
					next.InGraph = append(next.InGraph, n.position)
				}
			}
		}
		var data bytes.Buffer
		w, _ := flate.NewWriter(&data, flate.BestSpeed) // It fails only for an invalid level.
		if err := errors.Join(json.NewEncoder(w).Encode(&next), w.Close()); err != nil {
			return nil, err
		}
		records = append(records, &capture.Results{FromNs: maxStoredNs, ToNs: -maxStoredNs, Data: data.Bytes()})
	}
	return records, nil
}

// IsStored reports whether a record is one of steps.
func IsStored(r *capture.Results) bool { return r.FromNs == maxStoredNs && r.ToNs == -maxStoredNs }
