package columnar

// Type is the type of a column's values.
type Type uint8

// The column types.
const (
	Uint8 Type = iota
	Uint16
	Uint32
	Uint64
	Int32
	Int64
	Float64
	String
	Timestamp // nanoseconds of Unix time, UTC, held in Vector.I64
)

// Field describes a column.
type Field struct {
	Name string
	// Type is that of the values in a Frame.
	Type Type
	// Widen makes the file declare an Int64, whose sums and differences wrap in no reader. It is for a Uint16,
	// a Uint32, or an Int32 that is never negative. Frames keep the narrow type, which is quicker to encode.
	Widen    bool
	Nullable bool
	Unit     string // kept in the field's metadata; may be empty
}

// FileType returns the type that the column has for a reader of the file.
func (f Field) FileType() Type {
	if f.Widen {
		return Int64
	}
	return f.Type
}

// Vector holds one column of a Frame, in the slice that its field's type names.
type Vector struct {
	U8  []uint8
	U16 []uint16
	U32 []uint32
	U64 []uint64
	I32 []int32
	I64 []int64
	F64 []float64
	Str []string
	// Null marks the rows without a value, whose slots are ignored. It is nil when there are none.
	Null []bool
	// Absent says that every row is null. The slices are then ignored.
	Absent bool
}

// Frame is some rows of a table.
type Frame struct {
	// Key names the series that the rows belong to, such as one XCC. Rows of one key keep their
	// order, and a format with row groups gives each key its own.
	Key     int
	Rows    int
	Columns []Vector // one for each field
}
