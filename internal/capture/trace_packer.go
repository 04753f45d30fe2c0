package capture

import "slices"

// TracePacker turns the kernels and markers of a live recording into the bytes that a capture would store, and back.
// They then take a tenth of the memory, and hold no pointer for the garbage collector to follow. The zero value is
// ready. It serves one goroutine.
type TracePacker struct {
	encoder traceEncoder
	decoder traceDecoder
	packed  []byte
	trace   Trace
}

// Pack returns new memory that holds the kernels and markers of a trace.
func (p *TracePacker) Pack(t *Trace) []byte {
	p.packed = p.encoder.appendTrace(p.packed[:0], Trace{Kernels: t.Kernels, Markers: t.Markers})
	return slices.Clone(p.packed)
}

// Unpack takes what any number of calls of Pack have returned, joined together. It returns the first of those events,
// which are lent until the next call, and the bytes of the others.
func (p *TracePacker) Unpack(packed []byte) (t *Trace, rest []byte) {
	e, _ := parseEnvelope(packed) // What Pack has made cannot be malformed.
	_ = p.decoder.parse(&p.trace, packed[envelopeSize:][:e.fieldsSize])
	return &p.trace, packed[envelopeSize+int(e.fieldsSize):]
}
