package capture

import (
	"encoding/json"
	"slices"
)

// Metadata is the JSON that tables keep under their schema's key "rocspm".
type Metadata struct {
	Version      string           `json:"version"`
	Simulated    bool             `json:"simulated"`
	Complete     bool             `json:"complete"`
	CommandLine  []string         `json:"command_line"`
	Application  []string         `json:"application"`
	ExitStatus   *int             `json:"exit_status"`
	Host         string           `json:"host"`
	BootID       string           `json:"boot_id"`
	Rank         int              `json:"rank"`
	WallOffsetNs int64            `json:"wall_offset_ns"`
	StartNs      int64            `json:"start_ns"`
	FirstNs      int64            `json:"first_ns"`
	LastNs       int64            `json:"last_ns"`
	Devices      []Device         `json:"devices"`
	Events       []string         `json:"events"`
	Interval     int              `json:"interval"`
	ResolutionNs int64            `json:"resolution_ns,omitempty"`
	Streams      []streamMetadata `json:"streams"`
	Metrics      []string         `json:"metrics"`
	ClockPairs   []Clock          `json:"clock_pairs"`
	Samples      int64            `json:"samples"`
	LostSamples  int64            `json:"lost_samples"`
	Summed       int64            `json:"summed_samples,omitempty"`
	Loss         []XCCCounts      `json:"loss"`
	Dropped      int64            `json:"dropped_events"`
	Notes        []Note           `json:"notes"`
	// Truncated says that the table has fewer rows than the rest describes.
	Truncated bool `json:"truncated,omitempty"`
	// Table describes a table other than the lossless one.
	Table any `json:"table,omitempty"`
}

type streamMetadata struct {
	GPU      int      `json:"gpu"`
	Interval int      `json:"interval"`
	Events   []string `json:"events"`
	Wrapping []string `json:"wrapping"` // counters of which only the low half was sampled
	Partial  []string `json:"partial"`  // counters of which only some instances were
}

// JSON encodes the metadata. A truncated table is never called complete.
func (m Metadata) JSON() []byte {
	m.Complete = m.Complete && !m.Truncated
	encoded, _ := json.Marshal(m) // fails only for an infinite rate, which Validate refuses
	return encoded
}

// Describe returns the metadata of the records so far.
func (s *Summary) Describe() Metadata {
	h := s.header
	m := Metadata{
		Version: h.Version, Simulated: h.Simulated, Complete: s.Complete(),
		CommandLine: list(h.CommandLine), Application: list(h.Application),
		Host: h.Host, BootID: h.BootID, Rank: h.Rank,
		WallOffsetNs: h.WallOffsetNs, StartNs: h.StartNs, FirstNs: s.FirstNs, LastNs: s.LastNs,
		Devices: list(h.Devices), Streams: []streamMetadata{}, Metrics: list(h.Metrics),
		ClockPairs: s.Clocks(), Samples: s.Samples, LostSamples: s.LostSamples, Loss: list(s.XCCs),
		ResolutionNs: int64(h.Resolution), Summed: s.SummedSamples, Dropped: s.Dropped, Notes: list(s.Notes),
	}
	if s.End != nil {
		m.ExitStatus = s.End.Status
	}
	for i, stream := range h.Streams {
		if i == 0 {
			m.Interval = stream.Interval
		}
		described := describeStream(&stream)
		m.Streams = append(m.Streams, described)
		m.Events = append(m.Events, described.Events...)
	}
	m.Events = distinct(m.Events)
	return m
}

func describeStream(stream *Stream) streamMetadata {
	var events, wrapping, partial []string
	for _, c := range stream.Columns {
		events = append(events, c.Counter)
		if c.Wraps {
			wrapping = append(wrapping, c.Counter)
		}
		if c.Partial {
			partial = append(partial, c.Counter)
		}
	}
	return streamMetadata{stream.GPU, stream.Interval, distinct(events), distinct(wrapping), distinct(partial)}
}

// distinct drops the repeats from names.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return list(slices.DeleteFunc(names, func(name string) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	}))
}

// list makes an empty list appear as [] instead of null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
