package perfetto

import (
	"encoding/binary"
	"io"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/base/spill"
)

// The fields that we write of Perfetto's messages, from protos/perfetto/trace.
const (
	tracePacket = 1

	packetTime       = 8
	packetSequence   = 10
	packetEvent      = 11
	packetInterned   = 12
	packetFlags      = 13
	packetCompressed = 50
	packetTrack      = 60

	trackUUID    = 1
	trackName    = 2
	trackProcess = 3
	trackParent  = 5
	trackCounter = 8
	processPID   = 1
	processName  = 6
	counterUnit  = 6

	eventCategory   = 3
	eventAnnotation = 4
	eventType       = 9
	eventName       = 10
	eventTrack      = 11
	eventValue      = 44
	eventFlow       = 47
	eventFlowEnd    = 48

	annotationName   = 1
	annotationInt    = 4
	annotationDouble = 5
	annotationString = 6

	internedCategory   = 1
	internedName       = 2
	internedAnnotation = 3
	internedID         = 1
	internedText       = 2
)

// The types of event.
const (
	sliceBegin = 1 + iota
	sliceEnd
	instant
	counterPoint
)

// The flags of a packet, about the names that were interned before it.
const (
	stateCleared = 1
	needsState   = 2
)

// chunkSize is the bytes of packets that are compressed together. With one more, they stay under the
// format's limit of 512 kB.
const chunkSize = 256 << 10

// message is an encoded one, or some of its fields.
type message []byte

func (m message) uint(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) fixed(field protowire.Number, v uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), v)
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// string mends bad UTF-8, which protobuf forbids, and cuts what would not fit in a chunk.
func (m message) string(field protowire.Number, v string) message {
	const longest = 16 << 10
	v = strings.ToValidUTF8(v[:min(len(v), longest)], "?")
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// Stream writes Perfetto's own format. Captures are added one after another, and it needs no ending.
type Stream struct {
	out io.Writer
	err error
	// chunk holds the packets that are yet to be compressed. packing is nil while no chunk is.
	chunk   message
	packing *ordered.Pipe[*packedChunk]

	// ids counts those that have been given to tracks, names and flows.
	ids       uint64
	interned  spill.Cache[internKey, uint64]
	processes uint64
	// wallOffset is the WallOffsetNs of the first capture.
	wallOffset int64
	begun      bool

	// moment is the time of the last point.
	moment moment

	// The event that is being made.
	fields, names, scratch message
	// arguments counts those of that event, and usual has the name that each position among them had last.
	arguments int
	usual     []usualArgument
}

type usualArgument struct {
	name string
	id   uint64
}

type internKey struct {
	kind protowire.Number
	text string
}

// NewStream writes nothing yet.
func NewStream(w io.Writer) *Stream {
	s := &Stream{out: w}
	s.packet(message{}.uint(packetFlags, stateCleared))
	return s
}

func (s *Stream) newID() uint64 {
	s.ids++
	return s.ids
}

func (s *Stream) packet(m message) {
	s.chunk = s.chunk.bytes(tracePacket, m.uint(packetSequence, 1))
	if len(s.chunk) >= chunkSize {
		s.pack()
	}
}

func (s *Stream) describe(track message) (uuid uint64) {
	uuid = s.newID()
	s.packet(message{}.bytes(packetTrack, track.uint(trackUUID, uuid)))
	return uuid
}

// process adds a group of tracks. Its pid is made up, as those of several hosts could be the same.
func (s *Stream) process(name string) (uuid uint64) {
	s.processes++
	return s.describe(message{}.bytes(trackProcess, message{}.uint(processPID, s.processes).string(processName, name)))
}

func (s *Stream) track(parent uint64, name string) (uuid uint64) {
	return s.describe(message{}.uint(trackParent, parent).string(trackName, name))
}

func (s *Stream) counterTrack(parent uint64, name, unit string) (uuid uint64) {
	counter := message{}.string(counterUnit, unit)
	return s.describe(message{}.uint(trackParent, parent).string(trackName, name).bytes(trackCounter, counter))
}

// intern returns the number of a text, which goes out with the next event if it is new.
func (s *Stream) intern(kind protowire.Number, text string) uint64 {
	key := internKey{kind, text}
	id, known := s.interned.Get(key)
	if !known {
		id = s.newID()
		s.interned.Set(key, id, len(text))
		s.names = s.names.bytes(kind, message{}.uint(internedID, id).string(internedText, text))
	}
	return id
}

// label names the next event. The category may be empty.
func (s *Stream) label(category, name string) {
	if category != "" {
		s.fields = s.fields.uint(eventCategory, s.intern(internedCategory, category))
	}
	s.fields = s.fields.uint(eventName, s.intern(internedName, name))
}

// argument gives the next event a string, an int64 or a float64. What is empty or NaN is left out.
func (s *Stream) argument(name string, value any) {
	a := s.scratch[:0]
	switch v := value.(type) {
	case int64:
		a = a.uint(annotationInt, uint64(v))
	case float64:
		if math.IsNaN(v) {
			return
		}
		a = a.fixed(annotationDouble, math.Float64bits(v))
	case string:
		if v == "" {
			return
		}
		a = a.string(annotationString, v)
	}
	// Most events have the same arguments as the one before, in the same order.
	if s.arguments == len(s.usual) {
		s.usual = append(s.usual, usualArgument{})
	}
	usual := &s.usual[s.arguments]
	if s.arguments++; usual.name != name {
		*usual = usualArgument{name, s.intern(internedAnnotation, name)}
	}
	s.scratch = a.uint(annotationName, usual.id)
	s.fields = s.fields.bytes(eventAnnotation, s.scratch)
}

// event writes the one that has been made. The format has no time before boot, which only a wrong clock gives.
func (s *Stream) event(kind, track uint64, ns int64) {
	s.fields = s.fields.uint(eventType, kind).uint(eventTrack, track)
	p := s.scratch[:0].bytes(packetEvent, s.fields)
	if len(s.names) > 0 {
		p = p.bytes(packetInterned, s.names)
	}
	if kind == sliceBegin || kind == instant {
		p = p.uint(packetFlags, needsState)
	}
	s.scratch = p.uint(packetTime, uint64(max(ns, 0)))
	s.packet(s.scratch)
	s.fields, s.names, s.arguments = s.fields[:0], s.names[:0], 0
}

// slice writes both ends at once. Perfetto sorts by time, and keeps the order of equal times.
func (s *Stream) slice(track uint64, begin, end int64) {
	s.event(sliceBegin, track, begin)
	s.event(sliceEnd, track, end)
}

// pointEncoder makes the points of one counter track, which are most of a trace. Only their values and times differ.
type pointEncoder struct {
	// packet is a whole one, with its value at valueAt, and its time in timeSize bytes at timeAt.
	packet                    message
	valueAt, timeAt, timeSize int
}

// moment is a time, encoded once for all the points that have it.
type moment struct {
	ns      int64
	encoded message
}

func (s *Stream) point(e *pointEncoder, track uint64, ns int64, value float64) {
	if ns != s.moment.ns || s.moment.encoded == nil {
		s.moment = moment{ns, protowire.AppendVarint(s.moment.encoded[:0], uint64(max(ns, 0)))}
	}
	time := s.moment.encoded
	if len(time) != e.timeSize {
		about := message{}.uint(eventType, counterPoint).uint(eventTrack, track)
		sequence := message{}.uint(packetSequence, 1)
		rest := append(message{}.uint(packetTime, uint64(max(ns, 0))), sequence...)
		event := message{}.bytes(packetEvent, append(message{}.fixed(eventValue, 0), about...))
		e.packet, e.timeSize = message{}.bytes(tracePacket, append(event, rest...)), len(time)
		e.valueAt, e.timeAt = len(e.packet)-len(rest)-len(about)-8, len(e.packet)-len(sequence)-len(time)
	}
	at := len(s.chunk)
	s.chunk = append(s.chunk, e.packet...)
	copy(s.chunk[at+e.timeAt:], time)
	binary.LittleEndian.PutUint64(s.chunk[at+e.valueAt:], math.Float64bits(value))
	if len(s.chunk) >= chunkSize {
		s.pack()
	}
}
