package capture

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// ErrNotCapture is wrapped by the error for a file that does not begin as a capture does.
var ErrNotCapture = errors.New("not a rocspm capture")

// Reader is a Source that reads a capture file. Every record that it yields has passed
// Header.Check. A file that was cut ends with io.EOF after its last whole record, and has no End.
type Reader struct {
	name     string
	from     io.Reader
	in       *input
	header   *Header
	deferred bool
	noEvents bool
	err      error
	// learning is the Route that is being filled in, or nil. ahead is what is left of one that is being followed.
	learning  *Route
	following bool
	ahead     []extent

	fields, data []byte
	samples      Samples
	trace        Trace
	traces       traceDecoder
	bins         Bins
	binsCodec    binsCodec
}

// NewReader reads the header of a capture. name stands for it in errors.
// Closing the Reader closes r, if that can be closed.
func NewReader(r io.Reader, name string) (*Reader, error) {
	reader := &Reader{name: name, from: r, in: newInput(r)}
	err := reader.readHeader()
	if isEOF(err) {
		err = fmt.Errorf("%s was cut short after %d bytes, within its description, and holds no samples",
			name, reader.in.offset)
	}
	if err != nil {
		return nil, err
	}
	return reader, nil
}

func (r *Reader) readHeader() error {
	preamble := make([]byte, preambleSize)
	err := r.in.read(preamble)
	switch got := string(preamble[:min(int(r.in.offset), len(magic))]); {
	case err != nil && !isEOF(err):
		return err
	case got == "":
		return fmt.Errorf("%s is empty: it was cut short before anything was recorded", r.name)
	case !strings.HasPrefix(magic, got):
		return fmt.Errorf("%s is %w%s", r.name, ErrNotCapture, guessKind(got))
	case err != nil:
		return err
	}
	version := le.Uint32(preamble[len(magic):])
	if version != fullVersion && version != reducedVersion {
		return fmt.Errorf("%s is in capture format %d, and this rocspm reads formats %d and %d: use a newer rocspm",
			r.name, version, fullVersion, reducedVersion)
	}
	e, err := r.readEnvelope()
	if err == nil {
		err = r.readPart(&r.fields, e.fieldsSize, maxFieldsSize, e.fieldsSum)
	}
	if err != nil {
		return err
	}
	r.header, err = parseHeader(r.fields)
	if e.kind != kindHeader {
		err = errors.New("the description is missing")
	} else if err == nil && r.header.version() != version {
		err = fmt.Errorf("the description is not one of format %d", version)
	}
	if err != nil {
		return damaged(r.name, int64(preambleSize), err)
	}
	return r.in.skip(int64(e.dataSize))
}

// guessKind says what a file that is not a capture seems to be.
func guessKind(start string) string {
	switch {
	case strings.HasPrefix(start, "PAR1"), strings.HasPrefix(start, "ARROW1"):
		return ": it is a table already; give the .spm file that it was made from"
	case strings.HasPrefix(start, "\x1f\x8b"), strings.HasPrefix(start, "\x28\xb5\x2f\xfd"),
		strings.HasPrefix(start, "PK"):
		return ": it is compressed; unpack it first"
	case strings.Contains(start, "SPM"):
		return ": it was altered as if it were text; copy it again in binary mode"
	}
	return ": give a .spm file made by 'rocspm record'"
}

// Header returns the description of the recording.
func (r *Reader) Header() *Header { return r.header }

// Defer makes Next leave the data of samples in the file, as Samples.Stored. A pass that wants only
// the other records then costs almost nothing, and another can load samples on several cores.
// It reports false, and changes nothing, if the input is a pipe.
func (r *Reader) Defer() bool {
	r.deferred = r.in.at != nil
	return r.deferred
}

// SkipEvents makes Next pass over kernels and markers, which are most of the work of a pass that defers.
func (r *Reader) SkipEvents() { r.noEvents = true }

// Progress returns the bytes passed so far, and the size of the file or else 0.
func (r *Reader) Progress() (done, total int64) { return r.in.offset, r.in.size }

// Close closes the input.
func (r *Reader) Close() error {
	if c, ok := r.from.(io.Closer); ok {
		return c.Close()
	}
	return nil
}

// Next returns the next record, which is lent until the following call.
func (r *Reader) Next() (record Record, err error) {
	for record == nil && r.err == nil {
		if r.err = r.keepToRoute(); r.err != nil {
			break
		}
		from := r.in.offset
		if record, r.err = r.next(); r.learning != nil && record != nil {
			r.learning.add(r.header, record, extent{from, r.in.offset})
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return record, nil
}

// keepToRoute moves on to the next record on the route, if one is being followed.
func (r *Reader) keepToRoute() error {
	for len(r.ahead) > 0 && r.ahead[0].to <= r.in.offset {
		r.ahead = r.ahead[1:]
	}
	switch {
	case !r.following:
		return nil
	case len(r.ahead) == 0:
		return io.EOF
	}
	return r.in.skip(max(r.ahead[0].from-r.in.offset, 0))
}

// next returns nil for a record that is passed over.
func (r *Reader) next() (Record, error) {
	start := r.in.offset
	e, err := r.readEnvelope()
	if err != nil {
		return nil, err
	}
	ofReduced := e.kind == kindBins || e.kind == kindResults
	if e.kind < kindHeader || e.kind > kindUsers || ofReduced && !r.header.Reduced() {
		return nil, r.in.skip(int64(e.fieldsSize) + int64(e.dataSize))
	}
	if err := r.readPart(&r.fields, e.fieldsSize, maxFieldsSize, e.fieldsSum); err != nil {
		return nil, err
	}
	if e.kind == kindTrace && r.noEvents { // Its checksum was tested, so that all passes end at the same damage.
		return nil, r.in.skip(int64(e.dataSize))
	}
	record, err := r.parse(e.kind)
	if err != nil {
		return nil, damaged(r.name, start, err)
	}
	switch record := record.(type) {
	case *Samples:
		err = r.readData(record, e)
	case *Results:
		err = r.readPart(&r.data, e.dataSize, maxDataSize, e.dataSum)
		record.Data = r.data
	default:
		err = r.in.skip(int64(e.dataSize))
	}
	if err != nil {
		return nil, err
	}
	if err := r.header.Check(record); err != nil {
		return nil, damaged(r.name, start, err)
	}
	return record, nil
}

func (r *Reader) parse(kind uint32) (Record, error) {
	var record Record
	switch kind {
	case kindRawSamples, kindPackedSamples:
		err := parseSampleFields(&r.samples, r.fields)
		r.samples.Packed = kind == kindPackedSamples
		return &r.samples, err
	case kindTrace:
		return &r.trace, r.traces.parse(&r.trace, r.fields)
	case kindBins:
		return &r.bins, r.binsCodec.parse(&r.bins, r.fields)
	case kindReading:
		return parseReading(r.fields)
	case kindUsers:
		record = &Users{}
	case kindResults:
		record = &Results{}
	case kindClock:
		record = &Clock{}
	case kindSpan:
		record = &Span{}
	case kindNote:
		record = &Note{}
	case kindEnd:
		record = &End{}
	default:
		return nil, errors.New("a second description")
	}
	return record, parseJSON(r.fields, record)
}

func (r *Reader) readData(s *Samples, e envelope) error {
	if r.deferred && e.dataSize <= maxDataSize {
		s.Stored = Stored{From: r.in.at, Offset: r.in.offset, Size: int(e.dataSize), file: r.name, checksum: e.dataSum}
		return r.in.skip(int64(e.dataSize))
	}
	err := r.readPart(&r.data, e.dataSize, maxDataSize, e.dataSum)
	s.Data = r.data
	return err
}

func (r *Reader) readEnvelope() (envelope, error) {
	r.fields = simd.Resize(r.fields, envelopeSize)
	if err := r.in.read(r.fields); err != nil {
		return envelope{}, err
	}
	e, err := parseEnvelope(r.fields)
	if err != nil && string(r.fields[:len(magic)]) == magic {
		err = errors.New("another capture begins here; captures cannot be joined with cat")
	}
	if err != nil {
		return e, damaged(r.name, r.in.offset-envelopeSize, err)
	}
	return e, nil
}

func (r *Reader) readPart(buf *[]byte, size, limit, checksum uint32) error {
	start := r.in.offset
	if size > limit {
		return damaged(r.name, start, fmt.Errorf("a record of %d bytes is over the limit of %d", size, limit))
	}
	*buf = simd.Resize(*buf, int(size))
	if err := r.in.read(*buf); err != nil {
		return err
	}
	if simd.Checksum(0, *buf) != checksum {
		return damaged(r.name, start, errChecksum)
	}
	return nil
}
