package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// The columns that say where and when a row's values were counted.
var (
	gpuField      = columnar.Field{Name: "gpu", Type: columnar.Int32}
	xccField      = columnar.Field{Name: "xcc", Type: columnar.Int32}
	timeField     = columnar.Field{Name: "time_ns", Type: columnar.Int64}
	ticksField    = columnar.Field{Name: "gpu_ticks", Type: columnar.Uint64}
	flagsField    = columnar.Field{Name: "flags", Type: columnar.Uint8}
	durationField = columnar.Field{Name: "duration_ns", Type: columnar.Int64}
	coverageField = columnar.Field{Name: "coverage", Type: columnar.Float64}
	samplesField  = columnar.Field{Name: "samples", Type: columnar.Int64}
	wallField     = columnar.Field{Name: "wall_time", Type: columnar.Timestamp, Nullable: true}
	rankField     = columnar.Field{Name: "rank", Type: columnar.Int32}
)

// Schema is the columns of a table, over one recording or several.
type Schema struct {
	Fields []columnar.Field // of the file

	// keys are the columns that say where and when a row was counted, before a dataset changes them.
	keys   []columnar.Field
	values []value
	wide   []columnar.Field // the keys and then the values, as a Framer gives them
	// shared is how many of Fields are keys.
	shared int
	// streams is the most streams that one GPU has.
	streams int
	// sourceSize is the bytes that a row takes while it waits to be written. A sample waits whole,
	// whichever of its columns are chosen.
	sourceSize int
}

// value is a column of counts, or a metric.
type value struct {
	columnar.Field
	counter      string // empty for a metric
	formula      string // of a metric that the user defined
	se, instance int    // at Instance detail
	// asked says that the value is in the table even when no column is named.
	asked bool
	// streams counts the streams that have the value.
	streams int
}

func (v *value) isMetric() bool { return v.Type == columnar.Float64 }

// NewDataset returns the one schema of the parts that some recordings make.
func NewDataset(o Options, headers ...*capture.Header) (*Schema, error) {
	return newSchema(&o, true, headers)
}

func newSchema(o *Options, dataset bool, headers []*capture.Header) (*Schema, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	s := &Schema{}
	s.addCounters(o, dataset, headers)
	if o.Detail != bins.Instance {
		if err := s.addMetrics(o, headers); err != nil {
			return nil, err
		}
	}
	s.addKeys(o)
	s.Fields = slices.Clone(s.keys)
	if dataset { // the folders say which GPU it is, and readers refuse to be told twice
		s.Fields = s.Fields[1:]
		s.Fields = slices.Insert(s.Fields, slices.Index(s.Fields, timeField)+1, wallField)
		s.Fields = slices.Insert(s.Fields, 0, rankField)
	}
	s.shared = len(s.Fields)
	s.sourceSize = columnar.RowSize(s.keys) + columnar.RowSize(s.valueFields())
	if err := s.choose(o, headers); err != nil {
		return nil, err
	}
	s.wide = slices.Concat(s.keys, s.valueFields())
	if o.Detail != bins.Instance || o.binned() {
		s.sourceSize = columnar.RowSize(s.wide)
	}
	if o.Long {
		s.Fields = append(s.Fields, s.longFields(o)...)
	} else {
		s.Fields = append(s.Fields, s.valueFields()...)
	}
	s.Fields = withWidth(s.Fields, o.Int64)
	if !dataset && o.Lossless() { // Header.Validate has seen to the names
		return s, nil
	}
	return s, s.checkNames()
}

// withWidth returns the fields with the counts declared as int64, or as the narrow types that they have.
func withWidth(fields []columnar.Field, wide bool) []columnar.Field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		// Signed 32-bit columns are identifiers, such as gpu and pid, except for the sizes of a kernel's resources.
		count := f.Type == columnar.Uint16 || f.Type == columnar.Uint32 ||
			f.Type == columnar.Int32 && slices.Contains(resourceColumns, f.Name)
		fields[i].Widen = wide && count
	}
	return fields
}

func (s *Schema) addKeys(o *Options) {
	switch {
	case o.Detail == bins.GPU:
		s.keys = []columnar.Field{gpuField, timeField, flagsField, durationField, coverageField, samplesField}
	case o.binned():
		s.keys = []columnar.Field{gpuField, xccField, timeField, flagsField, durationField, coverageField, samplesField}
	case o.Detail == bins.XCC:
		s.keys = []columnar.Field{gpuField, xccField, timeField, ticksField, flagsField, durationField}
	default:
		s.keys = []columnar.Field{gpuField, xccField, timeField, ticksField, flagsField}
	}
	for i := 0; o.binned() && s.streams > 1 && i < s.streams; i++ {
		name := fmt.Sprintf("coverage_%d", i)
		s.keys = append(s.keys, columnar.Field{Name: name, Type: columnar.Float64, Nullable: true})
	}
}

func (s *Schema) addCounters(o *Options, dataset bool, headers []*capture.Header) {
	positions, streams := map[string]int{}, 0
	for _, h := range headers {
		perGPU := map[int]int{}
		for i := range h.Streams {
			stream := &h.Streams[i]
			perGPU[stream.GPU]++
			streams++
			s.streams = max(s.streams, perGPU[stream.GPU])
			seen := map[string]bool{}
			for _, c := range bins.Counters(stream, o.Detail) {
				column := &stream.Columns[c.From]
				at, known := positions[c.Name]
				if !known {
					at = len(s.values)
					positions[c.Name] = at
					s.values = append(s.values, value{
						Field:    columnar.Field{Name: c.Name},
						counter:  column.Counter,
						se:       column.SE,
						instance: column.Instance,
						asked:    true,
					})
				}
				v := &s.values[at]
				v.Type = max(v.Type, countType(o, column))
				if !seen[c.Name] {
					seen[c.Name] = true
					v.streams++
				}
			}
		}
	}
	for i := range s.values {
		s.values[i].Nullable = dataset || o.binned() || s.values[i].streams != streams
	}
}

// countType makes sums signed, so that the difference of two is safe in any reader.
func countType(o *Options, c *capture.Column) columnar.Type {
	switch {
	case o.Detail != bins.Instance || o.binned():
		return columnar.Int64
	case c.Bits == 32:
		return columnar.Uint32
	}
	return columnar.Uint16
}

func (s *Schema) valueFields() []columnar.Field {
	var fields []columnar.Field
	for _, v := range s.values {
		fields = append(fields, v.Field)
	}
	return fields
}

// checkNames refuses a value that is named as a reserved column or as another, in any letter case,
// since SQL cannot tell them apart.
func (s *Schema) checkNames() error {
	taken := map[string]bool{"simulated": true} // the last column of a CSV file
	for _, key := range s.keys {
		taken[key.Name] = true
	}
	for _, v := range s.values {
		name := strings.ToLower(v.Name)
		if taken[name] || capture.Reserved(name) {
			return usage.Errorf(
				"the column name %.80q is taken: give the metric another, or leave it out with --columns",
				v.Name)
		}
		taken[name] = true
	}
	return nil
}
