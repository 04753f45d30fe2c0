package capture

// Visitor is a Sink that calls a function for each record.
type Visitor func(Record) error

// Write stops at the first error.
func (v Visitor) Write(records ...Record) error {
	for _, record := range records {
		if err := v(record); err != nil {
			return err
		}
	}
	return nil
}

// Close does nothing.
func (Visitor) Close() error { return nil }

// Discard is the Sink for a Copy that is made only for its summary.
var Discard Sink = Visitor(func(Record) error { return nil })

// Batches returns a Sink that decodes samples for yield, as Decoder.Decode does, and ignores other records.
func Batches(h *Header, yield func(*Batch) error) Visitor {
	d := NewDecoder(h)
	return func(record Record) error {
		if s, ok := record.(*Samples); ok {
			return d.Decode(s, yield)
		}
		return nil
	}
}
