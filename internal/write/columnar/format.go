package columnar

import "github.com/rocspm/rocspm/internal/capture"

// Format is a table file that is built from groups of rows. Groups can be filled and sealed on
// several goroutines at once. A Writer does it on one.
type Format interface {
	// NewGroup returns an empty group, which lasts until Close. Calls do not overlap.
	NewGroup() Group
	// GroupSize is the size at which a group should be sealed, as RowSize measures it, and in rows.
	GroupSize() (bytes, rows int)
	// Cost is the most bytes in the file for a row, without the text of its strings, and for a group
	// besides its rows.
	Cost() (row, group int)
	// HasDictionaries reports whether a group needs many rows, to repay a dictionary for each column.
	HasDictionaries() bool
	// Commit appends a sealed group to the file and empties it for reuse. Calls do not overlap.
	Commit(Group) error
	// Close finishes the file, as far as it can be read after a failed Commit.
	Close(final capture.Metadata) error
}

// Group is rows on their way to a Format: a row group, a record batch, or lines of text.
type Group interface {
	// Reserve tells an empty group how many rows will come. It is only a hint, and may be left out.
	// The memory that it takes is held until the Format is closed.
	Reserve(rows int)
	// Append encodes a frame, which is only lent until it returns.
	Append(*Frame)
	// Seal finishes the encoding of a group that has at least one row.
	Seal() error
}

// Output is the file or stream under a Format.
type Output interface {
	// WriteAll appends the pieces. If it fails, some of their bytes may have been written.
	WriteAll(pieces ...[]byte) error
	// Truncate cuts the output back to size bytes, and continues from there. A stream cannot.
	Truncate(size int64) error
	// Size returns the bytes written so far. Any goroutine may call it.
	Size() int64
	// Room returns how large the output can become, as far as can be known.
	Room() int
	// Live reports whether the rows come from a recording, which must not be kept waiting.
	Live() bool
}

// NewFormat makes a kind of table file, given its metadata as far as that is known at the start.
// It writes nothing yet.
type NewFormat func(Output, []Field, capture.Metadata) (Format, error)

// MetadataKey is the key in a schema's metadata that holds our JSON.
const MetadataKey = "rocspm"

// Size returns the bytes that a value of the type takes in memory, without a string's text.
func (t Type) Size() int {
	switch t {
	case Uint8:
		return 1
	case Uint16:
		return 2
	case Uint32, Int32, String:
		return 4
	}
	return 8
}

// RowSize returns the bytes that a row takes in a Frame, without the text of its strings.
func RowSize(fields []Field) int {
	size := 0
	for _, f := range fields {
		size += f.Type.Size()
	}
	return size
}

// FileRowSize is RowSize for the types that the columns have in the file.
func FileRowSize(fields []Field) int {
	size := 0
	for _, f := range fields {
		size += f.FileType().Size()
	}
	return size
}
