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

// source presents the values of a Set as a recording. It implements capture.Source.
type source struct {
	name   string
	header capture.Header
	// surveys is keyed by the position of the agent.
	surveys map[uint32]*gpuSurvey
	// builders has one builder for each GPU that has values left.
	builders []*sampleBuilder

	// taken and total count the values that have been read, and all of them.
	taken, total int64
	// ready holds the records that Next returns next.
	ready []capture.Record
	// lastReturned is the batch that the caller of Next may still be using.
	lastReturned *capture.Samples
	// spare holds the buffers of earlier batches, for reuse.
	spare [][]byte
	endNs int64
	// err is what Next returns once ready is empty.
	err error
}

// Source returns the values as a recording, which stays valid after the set is closed. name is the file's name
// in error messages. describe returns the counter instance that a Value's Series stands for on an agent.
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
	s.surveys = map[uint32]*gpuSurvey{}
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

func (s *source) addGPU(survey *gpuSurvey, interval int) error {
	d := survey.device()
	g := &sampleBuilder{source: s, index: len(s.header.Streams), survey: survey, xccs: make([]xccTimeline, d.XCCs)}
	g.values = survey.values.Read()
	g.stream.GPU = d.Index
	g.stream.Interval, g.period = survey.timing(interval, d)
	if _, err := counters.Lookup(d.Target); err != nil {
		s.note(d.Index, capture.NoteUnknownTarget, true, "GPU %d is a %q, for which rocspm has no tables: "+
			"it gets no peaks, and some metrics are missing.", d.Index, d.Target)
	}
	survey.numberInstances()
	xccs := survey.xccsWithValues()
	for _, series := range survey.byCounter() {
		if slices.ContainsFunc(series, func(l *seriesStats) bool { return l.notCount }) {
			s.note(d.Index, capture.NoteCounterSkipped, true, "%s was left out: "+
				"its values are not all 32-bit counts, as happens with a derived metric.", series[0].Name)
			continue
		}
		before := len(g.stream.Columns)
		addColumns(&g.stream, d, series)
		if len(series) < xccs*(len(g.stream.Columns)-before) {
			s.note(d.Index, capture.NoteInstancesMissing, true,
				"Some XCCs have no values for some instances of %s. Those read as 0.", series[0].Name)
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
	for _, l := range survey.series {
		if l.column >= 0 {
			g.xccs[l.XCC].valuesPerSample++
		}
	}
	if start := g.ns(survey.first - min(survey.first, g.period)); g.index == 0 || start < s.header.StartNs {
		s.header.StartNs = start
	}
	s.header.Devices = append(s.header.Devices, d)
	s.header.Streams = append(s.header.Streams, g.stream)
	s.builders = append(s.builders, g)
	return nil
}

func (s *source) note(gpu int, code string, warning bool, format string, args ...any) {
	s.ready = append(s.ready, &capture.Note{GPU: gpu, Code: code, Warning: warning, Text: fmt.Sprintf(format, args...)})
}

// Header describes the GPUs and counters that have values.
func (s *source) Header() *capture.Header { return &s.header }

// Next returns the records of one GPU after another, each in time order.
func (s *source) Next() (capture.Record, error) {
	if s.lastReturned != nil {
		s.spare = append(s.spare, s.lastReturned.Data[:0])
		s.lastReturned = nil
	}
	for len(s.ready) == 0 && s.err == nil {
		s.err = s.advance()
	}
	if len(s.ready) == 0 {
		return nil, s.err
	}
	record := s.ready[0]
	s.ready = slices.Delete(s.ready, 0, 1)
	s.lastReturned, _ = record.(*capture.Samples)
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
	if len(s.builders) == 0 {
		s.ready = append(s.ready, &capture.End{Ns: s.endNs, Complete: true})
		return io.EOF
	}
	g := s.builders[0]
	if g.values.Peek() == nil {
		g.finish()
		s.builders = slices.Delete(s.builders, 0, 1)
		return g.survey.values.Err()
	}
	if err := g.addTimestamp(); err != nil {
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
