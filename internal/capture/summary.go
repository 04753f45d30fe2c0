package capture

import (
	"cmp"
	"slices"
)

// The most that a Summary keeps of things whose number grows with a recording.
const (
	maxClockPairs = 64 // for each GPU
	maxNotes      = 100
)

// Summary is what the records of a recording add up to. Its size does not grow with theirs.
// It needs no sample data, so it can follow a Reader that defers.
type Summary struct {
	Counts             // of all GPUs
	XCCs   []XCCCounts // in the order of the header's devices
	// Values is the number of counts in all the samples.
	Values int64
	// RawBytes is how many bytes the driver delivered.
	RawBytes int64
	FirstNs  int64  // when the earliest sample's interval began; 0 without samples
	LastNs   int64  // when the latest sample's ended
	Summed   Bounds // from the first sample with FlagSummed to the last
	Notes    []Note // without repeats
	// OmittedNotes counts the notes for which there was no room.
	OmittedNotes int64
	Kernels      int64
	Markers      int64
	// Dropped counts the kernels and markers that the application could not deliver.
	Dropped int64
	End     *End // nil while recording, and if the capture was cut short

	header *Header
	first  map[int]int // from a GPU's index to its first entry in XCCs
	clocks map[int]*clockPairs
}

// Counts says how many samples arrived and how many did not.
type Counts struct {
	Samples     int64 `json:"samples"`
	LostSamples int64 `json:"lost_samples"` // estimated from timestamps
	Gaps        int64 `json:"gaps"`
	LossHints   int64 `json:"loss_hints"` // buffers in which the driver suspected loss
	// SummedSamples is those of Samples that have FlagSummed.
	SummedSamples int64 `json:"summed_samples,omitempty"`
}

// XCCCounts is the Counts of one XCC.
type XCCCounts struct {
	GPU int `json:"gpu"`
	XCC int `json:"xcc"`
	Counts
}

// NewSummary returns the summary of no records.
func NewSummary(h *Header) *Summary {
	s := &Summary{header: h, first: map[int]int{}, clocks: map[int]*clockPairs{}}
	for _, d := range h.Devices {
		s.first[d.Index] = len(s.XCCs)
		s.clocks[d.Index] = &clockPairs{every: 1}
		for xcc := range d.XCCs {
			s.XCCs = append(s.XCCs, XCCCounts{GPU: d.Index, XCC: xcc})
		}
	}
	return s
}

// Add takes records that pass Header.Check.
func (s *Summary) Add(records ...Record) {
	for _, record := range records {
		switch r := record.(type) {
		case *Samples:
			s.addSamples(r)
		case *Bins:
			s.addBins(r)
		case *Results:
			s.Kernels += r.Kernels
			s.Markers += r.Markers
			s.Dropped += r.Dropped
		case *Clock:
			s.clocks[r.GPU].add(*r)
		case *Span:
			s.addSpan(r)
		case *Note:
			s.addNote(*r)
		case *Trace:
			s.Kernels += int64(len(r.Kernels))
			s.Markers += int64(len(r.Markers))
			s.Dropped += r.Dropped
		case *End:
			s.End = &End{Ns: r.Ns, Complete: r.Complete}
			if r.Status != nil {
				s.End.Status = new(*r.Status)
			}
		}
	}
}

// Cut reports whether the records ended without an End.
func (s *Summary) Cut() bool { return s.End == nil }

// Complete reports whether the recording was shut down in order and nothing failed.
// A complete recording may still have lost samples.
func (s *Summary) Complete() bool { return s.End != nil && s.End.Complete }

func (s *Summary) addSamples(r *Samples) {
	if r.Count == 0 {
		return
	}
	line, stream := s.header.Timeline(r), &s.header.Streams[r.Stream]
	time := Bounds{line.Ns(r.StartTicks), line.Ns(r.LastTicks())}
	s.addCounts(stream.GPU, r.XCC, r.counts(), time)
	s.addRows(stream, int64(r.Count), r.Flags, time)
}

func (s *Summary) addBins(r *Bins) {
	s.addCounts(r.GPU, r.XCC, r.Counts, Bounds{r.FirstNs, r.LastNs})
	for _, binned := range r.Streams {
		samples, flags := binned.Columns[BinSamples], binned.Columns[BinFlags]
		for row, bin := range binned.Numbers {
			s.addRows(&s.header.Streams[binned.Stream], int64(samples[row]), uint8(flags[row]), s.header.Bin(bin))
		}
	}
}

func (s *Summary) addRows(stream *Stream, samples int64, flags uint8, time Bounds) {
	s.Values += samples * int64(len(stream.Columns))
	s.RawBytes += samples * int64(stream.SegmentSize)
	if flags&FlagSummed != 0 {
		s.Summed = cmp.Or(s.Summed, time)
		s.Summed.Include(time.FromNs, time.ToNs)
	}
}

func (s *Summary) addCounts(gpu, xcc int, c Counts, time Bounds) {
	if s.Samples == 0 && c.Samples > 0 {
		s.FirstNs, s.LastNs = time.FromNs, time.ToNs
	}
	if c.Samples > 0 {
		s.FirstNs, s.LastNs = min(s.FirstNs, time.FromNs), max(s.LastNs, time.ToNs)
	}
	s.Counts.Add(c)
	s.XCCs[s.first[gpu]+xcc].Add(c)
}

// Counts returns the samples and the loss of a batch.
func (b *Batch) Counts() Counts {
	has := func(flag uint8) int64 { return int64(min(b.Flags[0]&flag, 1)) }
	return Counts{
		Samples: int64(b.Rows), LostSamples: b.Missing, Gaps: has(FlagGap), LossHints: has(FlagLossHint),
		SummedSamples: has(FlagSummed) * int64(b.Rows),
	}
}

func (s *Samples) counts() Counts {
	c := Counts{Samples: int64(s.Count), Gaps: int64(len(s.Gaps))}
	for _, gap := range s.Gaps {
		c.LostSamples += gap.Missing
	}
	if s.LossHint {
		c.LossHints = 1
	}
	if s.Flags&FlagSummed != 0 {
		c.SummedSamples = c.Samples
	}
	return c
}

// Add adds other counts.
func (c *Counts) Add(other Counts) {
	c.Samples += other.Samples
	c.LostSamples += other.LostSamples
	c.Gaps += other.Gaps
	c.LossHints += other.LossHints
	c.SummedSamples += other.SummedSamples
}

func (s *Summary) addSpan(r *Span) {
	xccs := s.XCCs[s.first[s.header.Streams[r.Stream].GPU]:]
	for xcc, missing := range r.Missing {
		if missing > 0 {
			s.LostSamples += missing
			s.Gaps++
			xccs[xcc].LostSamples += missing
			xccs[xcc].Gaps++
		}
	}
}

// addNote keeps room for as many warnings again when other notes have filled the list.
func (s *Summary) addNote(n Note) {
	switch {
	case slices.Contains(s.Notes, n):
	case len(s.Notes) < maxNotes || n.Warning && len(s.Notes) < 2*maxNotes:
		s.Notes = append(s.Notes, n)
	default:
		s.OmittedNotes++
	}
}

// Clocks returns clock pairs spread evenly over the recording, with each GPU's first and last.
func (s *Summary) Clocks() []Clock {
	all := []Clock{}
	for _, d := range s.header.Devices {
		c := s.clocks[d.Index]
		all = append(all, c.kept...)
		if c.seen > 0 && (c.seen-1)%c.every != 0 {
			all = append(all, c.last)
		}
	}
	return all
}

// clockPairs keeps one pair in every so many, and halves that share whenever it has too many.
type clockPairs struct {
	kept        []Clock
	last        Clock
	seen, every int
}

func (c *clockPairs) add(pair Clock) {
	if c.seen%c.every == 0 {
		c.kept = append(c.kept, pair)
	}
	c.last = pair
	c.seen++
	if len(c.kept) == maxClockPairs {
		for i := range maxClockPairs / 2 {
			c.kept[i] = c.kept[2*i]
		}
		c.kept, c.every = c.kept[:maxClockPairs/2], 2*c.every
	}
}

// LossCauses reports whether samples were lost because a GPU failed, and whether any were for another reason, such as
// a ring that overflowed. A GPU that fails loses those that were still in its buffers, whatever the settings.
func (s *Summary) LossCauses() (byFailure, otherwise bool) {
	for _, xcc := range s.XCCs {
		failed := slices.ContainsFunc(s.Notes, func(n Note) bool {
			return n.Code == NoteDeviceFailed && n.GPU == xcc.GPU
		})
		byFailure = byFailure || xcc.LostSamples > 0 && failed
		otherwise = otherwise || xcc.LostSamples > 0 && (!failed || xcc.LossHints > 0)
	}
	return byFailure, otherwise
}
