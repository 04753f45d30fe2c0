// Package spmjson reads the JSON in which rocprofv3 saves SPM samples.
package spmjson

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/textfile"
)

// NoteClock is the code of the note that says that a source's times are not CLOCK_BOOTTIME.
const NoteClock = "gpu_clock_only"

// IsJSON reports whether a file that begins with head holds a JSON object.
func IsJSON(head []byte) bool {
	text, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(head))) // a cut character does not matter
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// source is the SPM samples of a rocprofv3 JSON file, as a recording.
type source struct {
	name   string
	header capture.Header
	merger *merger
	gpus   map[uint32]*gpu // by agent

	current *gpu
	moment  []value
	ready   []capture.Record
	lent    *capture.Samples
	spare   [][]byte // the data of samples that were lent, to be filled again
	endNs   int64
	err     error // for Next, once the ready records are gone
}

// Open reads the JSON to its end, in memory that does not depend on its length, and sorts its
// values in a temporary file. name is for messages.
func Open(in io.Reader, name string) (capture.Source, error) {
	s, err := open(in, name, runLength)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func open(in io.Reader, name string, runLength int) (*source, error) {
	spool, err := newSpool(runLength)
	if err != nil {
		return nil, err
	}
	s := &source{name: name, header: capture.Header{Version: capture.Version()}, gpus: map[uint32]*gpu{}}
	err = s.load(&results{
		scanner: newScanner(textfile.NewReader(bufio.NewReaderSize(in, 64<<10)), name), spool: spool,
		agentIndex: map[uint64]uint32{}, counters: map[counterKey]counterInfo{}, seriesOf: map[series]uint32{},
	})
	if err != nil {
		_ = spool.file.Close()
		return nil, err
	}
	return s, nil
}

func (s *source) load(r *results) (err error) {
	switch r.readFile(); {
	case r.err != nil:
		return r.err
	case r.processes == 0:
		return fmt.Errorf("%s is JSON, but not rocprofv3's results: it has no \"rocprofiler-sdk-tool\"", s.name)
	case r.spool.count == 0:
		return fmt.Errorf("%s holds no SPM samples: rocprofv3 saves them under --spm with --output-format json", s.name)
	}
	surveyor := surveyor{results: r, surveys: map[uint32]*survey{}}
	if s.merger, err = r.spool.sort(surveyor.inspect); err != nil || r.err != nil {
		return errors.Join(err, r.err)
	}
	s.note(-1, NoteClock, false, "These samples are from rocprofv3. time_ns is their GPU timestamp at an assumed 100 MHz, and has no known relation to CLOCK_BOOTTIME or to traces.")
	if r.processes > 1 {
		s.note(-1, "processes_skipped", true, "The file holds %d processes, and only the first was read.", r.processes)
	}
	for _, index := range slices.Sorted(maps.Keys(surveyor.surveys)) {
		survey := surveyor.surveys[index]
		if survey.agent.gpu < 0 {
			survey.agent.gpu = r.gpus
			r.gpus++
		}
		if s.gpus[index], err = s.addGPU(survey, r.interval); err != nil {
			return fmt.Errorf("%s: GPU %d: %w", s.name, survey.agent.gpu, err)
		}
	}
	slices.SortFunc(s.header.Devices, func(a, b capture.Device) int { return a.Index - b.Index })
	if err := s.header.Validate(); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s *source) addGPU(survey *survey, interval int) (*gpu, error) {
	d := survey.device()
	g := &gpu{source: s, index: len(s.header.Streams), lanes: survey.lanes, xccs: make([]xcc, d.XCCs)}
	g.stream.GPU = d.Index
	g.stream.Interval, g.period = survey.timing(interval, d)
	if _, err := counters.Lookup(d.Target); err != nil {
		s.note(d.Index, "unknown_target", true, "GPU %d is a %q, for which rocspm has no tables: it gets no peaks, and some metrics are missing.", d.Index, d.Target)
	}
	xccs := survey.xccsWithValues()
	for _, lanes := range survey.byCounter() {
		if slices.ContainsFunc(lanes, func(l *lane) bool { return l.unfit }) {
			s.note(d.Index, "counter_skipped", true, "%s was left out: its values are not all 32-bit counts, as happens with a derived metric.", lanes[0].name)
			continue
		}
		before := len(g.stream.Columns)
		if addColumns(&g.stream, d, lanes); len(lanes) < xccs*(len(g.stream.Columns)-before) {
			s.note(d.Index, "instances_missing", true, "Some XCCs have no values for some instances of %s. Those read as 0.", lanes[0].name)
		}
	}
	if len(g.stream.Columns) == 0 {
		return nil, errors.New("no counter has values that are all whole numbers of up to 32 bits")
	}
	// Nanoseconds must fit 63 bits, so huge timestamps are counted from the first.
	const mostTicks = 1 << 58
	if survey.last-survey.first >= mostTicks {
		return nil, fmt.Errorf("timestamps run from %d to %d, which is decades", survey.first, survey.last)
	} else if survey.last >= mostTicks {
		g.origin = survey.first - min(survey.first, g.period)
	}
	for _, l := range g.lanes {
		if l.column >= 0 {
			g.xccs[l.xcc].width++
		}
	}
	if start := g.ns(survey.first - min(survey.first, g.period)); g.index == 0 || start < s.header.StartNs {
		s.header.StartNs = start
	}
	s.header.Devices, s.header.Streams = append(s.header.Devices, d), append(s.header.Streams, g.stream)
	return g, nil
}

func (s *source) note(gpu int, code string, warning bool, format string, args ...any) {
	s.ready = append(s.ready, &capture.Note{GPU: gpu, Code: code, Warning: warning, Text: fmt.Sprintf(format, args...)})
}

// Header describes the GPUs and counters that have values.
func (s *source) Header() *capture.Header { return &s.header }

// Next returns the records of one GPU after another, each in time order.
func (s *source) Next() (capture.Record, error) {
	if s.lent != nil {
		s.spare, s.lent = append(s.spare, s.lent.Data[:0]), nil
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
func (s *source) advance() (err error) {
	var next *gpu
	if s.moment, err = s.merger.moment(s.moment[:0]); err == nil {
		next = s.gpus[s.moment[0].agent]
	}
	if s.current != nil && s.current != next {
		s.current.finish()
	}
	if s.current = next; err == nil {
		err = next.add(s.moment)
	}
	if err == io.EOF {
		s.ready = append(s.ready, &capture.End{Ns: s.endNs, Complete: true})
	} else if err != nil {
		err = fmt.Errorf("%s: %w", s.name, err)
	}
	return err
}

// Progress returns how many bytes of sorted values have been read, and their total.
func (s *source) Progress() (done, total int64) {
	return s.merger.taken * valueSize, s.merger.spool.count * valueSize
}

// Close frees the temporary file.
func (s *source) Close() error { return s.merger.spool.file.Close() }
