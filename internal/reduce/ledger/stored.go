package ledger

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
)

// stored is a ledger, or a part of one, in the Data of a capture.Results: its JSON, deflated.
// Released captures hold it, so no key may change.
type stored struct {
	Findings []capture.Note `json:"findings,omitempty"`

	Accounts   []*Account    `json:"parts,omitempty"`
	Gaps       []*GapAccount `json:"gaps,omitempty"`
	Notes      []string      `json:"notes,omitempty"`
	Unrecorded int64         `json:"unrecorded,omitempty"`
	Estimated  bool          `json:"estimated,omitempty"`
}

// storedCredit is a Credit as it is stored. Its Influence is multiplied by InfluenceNs, in single precision.
type storedCredit struct {
	Stream        int       `json:"stream"`
	Sums          []float64 `json:"sums"`
	FittedNs      float64   `json:"fitted_ns,omitempty"`
	Influence     []float32 `json:"swings,omitempty"`
	InfluenceNs   float64   `json:"swings_ns,omitempty"`
	Inseparable   []string  `json:"inseparable,omitempty"`
	InseparableNs float64   `json:"inseparable_ns,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c *Credit) MarshalJSON() ([]byte, error) {
	s := storedCredit{c.Stream, c.Sums, c.FittedNs, nil, c.InfluenceNs, c.Inseparable, c.InseparableNs}
	for _, shift := range c.Influence {
		s.Influence = append(s.Influence, float32(shift*c.InfluenceNs))
	}
	return json.Marshal(s)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Credit) UnmarshalJSON(data []byte) error {
	var s storedCredit
	err := json.Unmarshal(data, &s)
	*c = Credit{s.Stream, s.Sums, s.FittedNs, nil, 0, s.Inseparable, s.InseparableNs}
	for i := 0; s.InfluenceNs > 0 && i < len(s.Influence); i++ {
		c.Influence, c.InfluenceNs = append(c.Influence, float64(s.Influence[i])/s.InfluenceNs), s.InfluenceNs
	}
	return err
}

// The JSON of a record is about storedSize bytes. A reader refuses one that is past the other two limits.
const (
	storedSize     = 1 << 20
	maxStoredSize  = 32 << 20
	maxStoredItems = 1 << 21
)

// kinds is the order in which accounts are stored.
var kinds = []events.Kind{events.Kernel, events.Range, events.Mark}

// Records encodes the ledger of one recording, with no filters, for a reduced capture. It is of the time
// from fromNs to toNs. A large ledger takes several records, whose ledgers add up to it.
func (l *Ledger) Records(fromNs, toNs int64) (records []*capture.Results, _ error) {
	accounts, notes := l.contents()
	head := &capture.Results{Kernels: l.Unrecorded, Dropped: l.Dropped, Witnesses: l.Witnesses.List()}
	whole := stored{Gaps: l.gaps.sorted(), Notes: notes, Unrecorded: l.Unrecorded, Estimated: l.Estimated}
	for _, kind := range kinds {
		for _, a := range keep(accounts, func(a *Account) bool { return a.Kind == kind && a.active() }) {
			whole.Accounts = append(whole.Accounts, a)
			if kind == events.Kernel {
				head.Kernels += a.Durations.Count
			} else {
				head.Markers += a.Durations.Count
			}
		}
	}
	whole.Findings = l.Findings
	for _, part := range whole.split() {
		data, err := part.encode()
		if err != nil {
			return nil, err
		}
		head.FromNs, head.ToNs, head.Data = fromNs, toNs, data
		records, head = append(records, head), &capture.Results{}
	}
	return records, nil
}

// split returns s in parts that each fit in a record.
func (s *stored) split() []*stored {
	parts := []*stored{{Notes: s.Notes, Unrecorded: s.Unrecorded, Estimated: s.Estimated}}
	size := 0
	parts[0].Findings = s.Findings
	partFor := func(item any) *stored {
		if size > storedSize {
			parts, size = append(parts, &stored{}), 0
		}
		encoded, _ := json.Marshal(item) // If this fails, encode does too, and reports it.
		size += len(encoded)
		return parts[len(parts)-1]
	}
	for _, account := range s.Accounts {
		p := partFor(account)
		p.Accounts = append(p.Accounts, account)
	}
	for _, gap := range s.Gaps {
		p := partFor(gap)
		p.Gaps = append(p.Gaps, gap)
	}
	return parts
}

func (s *stored) encode() ([]byte, error) {
	var data bytes.Buffer
	w, _ := flate.NewWriter(&data, flate.DefaultCompression) // It fails only for an invalid level.
	err := errors.Join(json.NewEncoder(w).Encode(s), w.Close())
	return data.Bytes(), err
}

// decode returns the contents of a record. It leaves out the kinds of account that a later release has added.
func decode(layout *Layout, data []byte) (*stored, error) {
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), maxStoredSize))
	if err == nil && bytes.Count(text, []byte{','}) > maxStoredItems {
		err = errors.New("too many items")
	}
	s := &stored{}
	if err == nil {
		err = json.Unmarshal(text, s)
	}
	s.Accounts = slices.DeleteFunc(s.Accounts, func(a *Account) bool {
		return a == nil || !slices.Contains(kinds, a.Kind)
	})
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g *GapAccount) bool { return g == nil })
	for i := 0; err == nil && i < len(s.Accounts); i++ {
		err = s.Accounts[i].restore(layout)
	}
	for _, g := range s.Gaps {
		g.Durations.restore()
		g.Untraced.restore()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the results of kernels and ranges are malformed: %w", capture.ErrDamaged, err)
	}
	return s, nil
}

// restore checks an account that has been decoded, and sets what is not stored.
func (a *Account) restore(layout *Layout) error {
	h := layout.Header
	a.Durations.restore()
	if a.Kind == events.Kernel && a.OverlappedNs == 0 { // Its writer credited overlapped calls too.
		a.Mixed = a.Overlapped
	}
	if a.Kind != events.Kernel {
		a.Key = events.Key{Kind: a.Kind, Name: a.Name} // Only names bound the number of such accounts.
	} else if h.Device(a.GPU) == nil {
		return fmt.Errorf("GPU %d was not recorded", a.GPU)
	}
	for _, c := range a.Credits {
		if c.Stream < 0 || c.Stream >= len(h.Streams) || a.Kind == events.Kernel && h.Streams[c.Stream].GPU != a.GPU {
			return fmt.Errorf("stream %d is not one that %.80q can have", c.Stream, a.Name)
		}
		width := layout.Streams[c.Stream].Width()
		if len(c.Sums) != width || c.Influence != nil && len(c.Influence) != fit.Terms*width {
			return fmt.Errorf("the sums of %.80q are not those of stream %d", a.Name, c.Stream)
		}
	}
	return nil
}
