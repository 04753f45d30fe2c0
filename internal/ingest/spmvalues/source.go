package spmvalues

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unsafe"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
)

// source is the SPM samples of a Set, as a recording.
type source struct {
	name    string
	header  capture.Header
	surveys map[uint32]*survey // by agent
	gpus    []*gpu             // that have values left

	taken, total int64 // values
	ready        []capture.Record
	lent         *capture.Samples
	spare        [][]byte // the data of samples that were lent, to be filled again
	endNs        int64
	err          error // for Next, once the ready records are gone
}

// Source returns the values as a recording, which outlives the set. name is for messages.
// describe tells what a series of an agent is.
func (set *Set) Source(name string, describe func(*Agent, uint32) (Series, error)) (capture.Source, error) {
	if set.count == 0 {
		return nil, fmt.Errorf("%s %s, or run rocprofv3 with --spm", name, NoSamples)
	}
	s := &source{name: name, header: capture.Header{Version: capture.Version()}}
	if err := s.load(set, describe); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *source) load(set *Set, describe func(*Agent, uint32) (Series, error)) error {
	s.total = set.count
	s.surveys = map[uint32]*survey{}
	if err := set.survey(s.surveys, describe); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.note(-1, capture.NoteGPUClockOnly, false, "These samples are from rocprofv3. time_ns is their GPU timestamp "+
		"at an assumed 100 MHz, and has no known relation to CLOCK_BOOTTIME or to traces.")
	if set.Processes > 1 {
		s.note(-1, capture.NoteProcessesSkipped, true,
			"The file holds %d processes, and only the first was read.", set.Processes)
	}
	gpus := 0
	for _, a := range set.Agents {
		gpus = max(gpus, a.GPU+1)
	}
	for _, index := range slices.Sorted(maps.Keys(s.surveys)) {
		survey := s.surveys[index]
		if survey.agent.GPU < 0 {
			survey.agent.GPU = gpus
			gpus++
		}
		if err := s.addGPU(survey, set.Interval); err != nil {
			return fmt.Errorf("%s: GPU %d: %w", s.name, survey.agent.GPU, err)
		}
	}
	slices.SortFunc(s.header.Devices, func(a, b capture.Device) int { return a.Index - b.Index })
	if err := s.header.Validate(); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s *source) addGPU(survey *survey, interval int) error {
	d := survey.device()
	g := &gpu{source: s, index: len(s.header.Streams), survey: survey, xccs: make([]xcc, d.XCCs)}
	g.values = survey.values.Read()
	g.stream.GPU = d.Index
	g.stream.Interval, g.period = survey.timing(interval, d)
	if _, err := counters.Lookup(d.Target); err != nil {
		s.note(d.Index, capture.NoteUnknownTarget, true, "GPU %d is a %q, for which rocspm has no tables: "+
			"it gets no peaks, and some metrics are missing.", d.Index, d.Target)
	}
	xccs := survey.xccsWithValues()
	for _, lanes := range survey.byCounter() {
		if slices.ContainsFunc(lanes, func(l *lane) bool { return l.unfit }) {
			s.note(d.Index, capture.NoteCounterSkipped, true, "%s was left out: "+
				"its values are not all 32-bit counts, as happens with a derived metric.", lanes[0].Name)
			continue
		}
		before := len(g.stream.Columns)
		addColumns(&g.stream, d, lanes)
		if len(lanes) < xccs*(len(g.stream.Columns)-before) {
			s.note(d.Index, capture.NoteInstancesMissing, true,
				"Some XCCs have no values for some instances of %s. Those read as 0.", lanes[0].Name)
		}
	}
	if len(g.stream.Columns) == 0 {
		return errors.New("no counter has values that are all whole numbers of up to 32 bits")
	}
	// Nanoseconds must fit 63 bits, so huge timestamps are counted from the first.
	const mostTicks = 1 << 58
	if survey.last-survey.first >= mostTicks {
		return fmt.Errorf("timestamps run from %d to %d, which is decades", survey.first, survey.last)
	}
	if survey.last >= mostTicks {
		g.origin = survey.first - min(survey.first, g.period)
	}
	for _, l := range survey.lanes {
		if l.column >= 0 {
			g.xccs[l.XCC].width++
		}
	}
	if start := g.ns(survey.first - min(survey.first, g.period)); g.index == 0 || start < s.header.StartNs {
		s.header.StartNs = start
	}
	s.header.Devices = append(s.header.Devices, d)
	s.header.Streams = append(s.header.Streams, g.stream)
	s.gpus = append(s.gpus, g)
	return nil
}

func (s *source) note(gpu int, code string, warning bool, format string, args ...any) {
	s.ready = append(s.ready, &capture.Note{GPU: gpu, Code: code, Warning: warning, Text: fmt.Sprintf(format, args...)})
}

// Header describes the GPUs and counters that have values.
func (s *source) Header() *capture.Header { return &s.header }

// Next returns the records of one GPU after another, each in time order.
func (s *source) Next() (capture.Record, error) {
	if s.lent != nil {
		s.spare = append(s.spare, s.lent.Data[:0])
		s.lent = nil
	}
	for len(s.ready) == 0 && s.err == nil {
		s.err = s.advance()
	}
	if len(s.ready) == 0 {
		return nil, s.err
	}
	record := s.ready[0]
	s.ready = slices.Delete(s.ready, 0, 1)
	s.lent, _ = record.(*capture.Samples)
	return record, nil
}

// buffer returns an empty slice for the data of a batch.
func (s *source) buffer() (data []byte) {
	if last := len(s.spare) - 1; last >= 0 {
		data, s.spare = s.spare[last], s.spare[:last]
	}
	return data
}

// advance takes the values of the next timestamp.
func (s *source) advance() error {
	if len(s.gpus) == 0 {
		s.ready = append(s.ready, &capture.End{Ns: s.endNs, Complete: true})
		return io.EOF
	}
	g := s.gpus[0]
	if g.values.Peek() == nil {
		g.finish()
		s.gpus = slices.Delete(s.gpus, 0, 1)
		return g.survey.values.Err()
	}
	if err := g.addMoment(); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// Progress returns how many bytes of sorted values have been read, and their total.
func (s *source) Progress() (done, total int64) {
	const valueSize = int64(unsafe.Sizeof(Value{}))
	return s.taken * valueSize, s.total * valueSize
}

// Close frees the temporary files.
func (s *source) Close() error {
	for _, survey := range s.surveys {
		survey.values.Close()
	}
	return nil
}
