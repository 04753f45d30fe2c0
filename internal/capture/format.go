package capture

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// A file is magic, a 32-bit version, and records. docs/formats.md describes every byte.
const (
	magic        = "\x89SPM\r\n\x1a\n" // does not survive a transfer as text
	preambleSize = len(magic) + 4
)

// The versions. Only a reduced capture has the second, since a reader that skipped its records would
// take it for an empty one.
const fullVersion, reducedVersion = 1, 2

func (h *Header) version() uint32 {
	if h.Reduced() {
		return reducedVersion
	}
	return fullVersion
}

// The kinds of record. A reader skips those that it does not know.
const (
	kindHeader = 1 + iota
	kindRawSamples
	kindPackedSamples
	kindClock
	kindSpan
	kindNote
	kindTrace
	kindEnd
	kindBins
	kindResults
	kindReading
	kindUsers
)

var le = binary.LittleEndian

// ErrDamaged is wrapped by errors that mean that a capture's bytes are not those that were written.
// The records before the damage are sound.
var ErrDamaged = errors.New("the capture is damaged")

var (
	errChecksum = errors.New("a checksum does not match")
	errShort    = errors.New("a record lacks some of its fields")
)

// UnlessDamage returns an error, or nil if it is ErrDamaged. It is for a reader that can do with the sound records.
func UnlessDamage(err error) error {
	if errors.Is(err, ErrDamaged) {
		return nil
	}
	return err
}

func damaged(file string, offset int64, cause error) error {
	return fmt.Errorf("%s: %w at byte %d: %w", file, ErrDamaged, offset, cause)
}

// envelope precedes the two parts of a record: its fields, which are small, and its data.
// It ends with its own checksum, so that a damaged size is not mistaken for a file that was cut.
type envelope struct {
	kind, fieldsSize, dataSize, fieldsSum, dataSum uint32
}

const envelopeSize = 24

// beginRecord appends room for an envelope. The caller appends the fields and calls sealRecord.
func beginRecord(dst []byte) []byte { return append(dst, make([]byte, envelopeSize)...) }

// sealRecord fills in the envelope at the start of record, whose rest is the fields.
func sealRecord(record []byte, kind uint32, data []byte) {
	fields := record[envelopeSize:]
	for i, v := range [...]uint32{
		kind, uint32(len(fields)), uint32(len(data)),
		simd.Checksum(0, fields), simd.Checksum(0, data),
	} {
		le.PutUint32(record[4*i:], v)
	}
	le.PutUint32(record[20:], simd.Checksum(0, record[:20]))
}

func parseEnvelope(b []byte) (envelope, error) {
	if simd.Checksum(0, b[:20]) != le.Uint32(b[20:]) {
		return envelope{}, errChecksum
	}
	return envelope{le.Uint32(b), le.Uint32(b[4:]), le.Uint32(b[8:]), le.Uint32(b[12:]), le.Uint32(b[16:])}, nil
}

// appendJSON appends a record whose fields are JSON.
func appendJSON(dst []byte, kind uint32, v any, data []byte) ([]byte, error) {
	fields, err := json.Marshal(v)
	if err == nil {
		err = checkJSONSize(fields)
	}
	if err != nil {
		return dst, err
	}
	start := len(dst)
	dst = append(beginRecord(dst), fields...)
	sealRecord(dst[start:], kind, data)
	return append(dst, data...), nil
}

func parseJSON(fields []byte, v any) error {
	if err := checkJSONSize(fields); err != nil {
		return err
	}
	return json.Unmarshal(fields, v)
}

func checkJSONSize(fields []byte) error {
	if len(fields) > maxFieldsSize || bytes.Count(fields, []byte{','}) > maxJSONItems {
		return fmt.Errorf("a description is over the limit of %d bytes or %d items", maxFieldsSize, maxJSONItems)
	}
	return nil
}

// storedHeader is a Header in which a stream with the columns of an earlier one omits them.
type storedHeader struct {
	Header
	ColumnsFrom []int `json:"columns_from"` // for each stream, the first with the same columns
}

func appendPreamble(dst []byte, h *Header) ([]byte, error) {
	stored := storedHeader{Header: *h}
	stored.Streams = slices.Clone(h.Streams)
	for i := range h.Streams {
		from := slices.IndexFunc(h.Streams[:i], func(s Stream) bool {
			return slices.Equal(s.Columns, h.Streams[i].Columns)
		})
		if from < 0 {
			from = i
		} else {
			stored.Streams[i].Columns = nil
		}
		stored.ColumnsFrom = append(stored.ColumnsFrom, from)
	}
	return appendJSON(le.AppendUint32(append(dst, magic...), h.version()), kindHeader, stored, nil)
}

func parseHeader(fields []byte) (*Header, error) {
	var stored storedHeader
	if err := parseJSON(fields, &stored); err != nil {
		return nil, err
	}
	for i, from := range stored.ColumnsFrom {
		if i >= len(stored.Streams) || from < 0 || from > i {
			return nil, fmt.Errorf("stream %d cannot take the columns of stream %d", i, from)
		}
		stored.Streams[i].Columns = stored.Streams[from].Columns
	}
	// Not every release has written the key, or masked the commands.
	stored.Flight = stored.Flight || asksForRing(stored.CommandLine, stored.Application)
	stored.SetCommands(stored.CommandLine, stored.Application)
	return &stored.Header, stored.Validate()
}

// asksForRing reports whether rocspm's own part of a command line has the flag of a flight recording.
func asksForRing(commandLine, application []string) bool {
	own := commandLine
	if n := len(own) - len(application); n >= 0 && slices.Equal(own[n:], application) {
		own = own[:n]
	}
	return slices.ContainsFunc(own, func(word string) bool {
		return word == "--ring" || strings.HasPrefix(word, "--ring=")
	})
}
