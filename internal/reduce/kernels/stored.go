package kernels

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// stored is the data of a capture.Results, which is its JSON, deflated. All its figures add up, over
// any stretches of time. Released captures hold it, so no key may change.
type stored struct {
	Parts      []storedPart `json:"parts,omitempty"`
	Gaps       []storedGap  `json:"gaps,omitempty"`
	Notes      []string     `json:"notes,omitempty"`
	Unrecorded int64        `json:"unrecorded,omitempty"`
	Estimated  bool         `json:"estimated,omitempty"`
}

// storedPart is a variant, a range or a mark.
type storedPart struct {
	Kind string `json:"kind"` // as in names
	Name string `json:"name"`

	GPU       int       `json:"gpu,omitempty"`
	Grid      [3]uint32 `json:"grid,omitzero"`
	Workgroup [3]uint32 `json:"workgroup,omitzero"`
	Resources [5]uint32 `json:"resources,omitzero"`
	Operator  string    `json:"operator,omitempty"`

	Durations  storedDurations `json:"durations"`
	BusyNs     int64           `json:"busy_ns,omitempty"`
	Kernels    int64           `json:"kernels,omitempty"`
	Overlapped int64           `json:"overlapped,omitempty"`
	Short      int64           `json:"short,omitempty"`
	Credits    []credit        `json:"credits,omitempty"`
}

type storedDurations struct {
	Count   int64            `json:"count"`
	SumNs   int64            `json:"sum_ns"`
	Squares float64          `json:"squares"` // of the distances from the mean
	LeastNs int64            `json:"least_ns"`
	MostNs  int64            `json:"most_ns"`
	Buckets map[uint32]int64 `json:"buckets"`
}

// credit is a tally. Its times are parts of the one in Sums.
type credit struct {
	Stream        int       `json:"stream"`
	Sums          []float64 `json:"sums"`
	FittedNs      float64   `json:"fitted_ns,omitempty"`
	Swings        []float32 `json:"swings,omitempty"` // times SwingsNs
	SwingsNs      float64   `json:"swings_ns,omitempty"`
	Inseparable   []string  `json:"inseparable,omitempty"`
	InseparableNs float64   `json:"inseparable_ns,omitempty"`
}

type storedGap struct {
	After     string             `json:"after"`
	Before    string             `json:"before"`
	Durations storedDurations    `json:"durations"`
	Late      int64              `json:"late,omitempty"`
	CauseNs   [len(causes)]int64 `json:"cause_ns"`
}

func (d *durations) stored(count, sumNs int64) storedDurations {
	return storedDurations{count, sumNs, d.squares, d.least, d.most, d.buckets}
}

func (s *storedDurations) addTo(count, sumNs *int64, d *durations) {
	if s.Count > 0 {
		*count += s.Count
		*sumNs += s.SumNs
		mean := float64(s.SumNs) / float64(s.Count)
		d.merge(&durations{moments{float64(s.Count), mean, s.Squares}, s.LeastNs, s.MostNs, s.Buckets})
	}
}

// add adds a credit of the same stream.
func (c *credit) add(other *credit) {
	const mostNames = 6
	addScaled(c.Sums, other.Sums, 1)
	if c.Swings == nil && other.Swings != nil {
		c.Swings = make([]float32, len(other.Swings))
	}
	for i, swing := range other.Swings {
		c.Swings[i] += swing
	}
	for _, name := range other.Inseparable {
		if len(c.Inseparable) < mostNames && !slices.Contains(c.Inseparable, name) {
			c.Inseparable = append(c.Inseparable, name)
		}
	}
	c.FittedNs += other.FittedNs
	c.SwingsNs += other.SwingsNs
	c.InseparableNs += other.InseparableNs
}

// The JSON of a record is about storedSize bytes, and a reader refuses more than these limits.
const (
	storedSize      = 1 << 20
	mostStoredSize  = 32 << 20
	mostStoredItems = 1 << 21
)

// split returns s in pieces that each fit in a record.
func (s *stored) split() []*stored {
	pieces := []*stored{{Notes: s.Notes, Unrecorded: s.Unrecorded, Estimated: s.Estimated}}
	size := 0
	piece := func(item any) *stored {
		if size > storedSize {
			pieces, size = append(pieces, &stored{}), 0
		}
		encoded, _ := json.Marshal(item) // encode reports an error
		size += len(encoded)
		return pieces[len(pieces)-1]
	}
	for _, part := range s.Parts {
		p := piece(part)
		p.Parts = append(p.Parts, part)
	}
	for _, gap := range s.Gaps {
		p := piece(gap)
		p.Gaps = append(p.Gaps, gap)
	}
	return pieces
}

func (s *stored) encode() ([]byte, error) {
	var data bytes.Buffer
	w, _ := flate.NewWriter(&data, flate.DefaultCompression) // the level is valid
	err := errors.Join(json.NewEncoder(w).Encode(s), w.Close())
	return data.Bytes(), err
}

func decodeStored(h *capture.Header, data []byte) (*stored, error) {
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), mostStoredSize))
	if err == nil && bytes.Count(text, []byte{','}) > mostStoredItems {
		err = errors.New("too many items")
	}
	s := &stored{}
	if err == nil {
		err = json.Unmarshal(text, s)
	}
	for i := 0; err == nil && i < len(s.Parts); i++ {
		err = s.Parts[i].check(h)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the results of kernels and ranges are malformed: %w", capture.ErrDamaged, err)
	}
	return s, nil
}

func (p *storedPart) check(h *capture.Header) error {
	if p.Kind == kernelKind && h.Device(p.GPU) == nil {
		return fmt.Errorf("GPU %d was not recorded", p.GPU)
	}
	for _, c := range p.Credits {
		if c.Stream < 0 || c.Stream >= len(h.Streams) || p.Kind == kernelKind && h.Streams[c.Stream].GPU != p.GPU {
			return fmt.Errorf("stream %d is not one that %.80q can have", c.Stream, p.Name)
		}
		width := h.Streams[c.Stream].BinColumns() - capture.BinCounters + sumCounters
		if len(c.Sums) != width || c.Swings != nil && len(c.Swings) != groups*width {
			return fmt.Errorf("the sums of %.80q are not those of stream %d", p.Name, c.Stream)
		}
	}
	return nil
}
