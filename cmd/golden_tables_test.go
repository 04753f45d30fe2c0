package cmd_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/arrio"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/parquet/file"
)

// A goldenTable is the contents of a Parquet, Arrow or CSV file.
type goldenTable struct {
	// names and types describe the columns. A CSV file has no types, and only Parquet has arrowTypes.
	names, types, arrowTypes []string
	// cells has the values of each column.
	cells    [][]string
	metadata map[string]string
}

// null is how Arrow prints a missing value.
const null = "(null)"

// fewRows is the most rows of which every value is shown.
const fewRows = 6

// instanceSuffix tells apart the columns of one counter.
var instanceSuffix = regexp.MustCompile(`(_se\d+)?(_i\d+)?$`)

// paragraphs gives the values, the types and the metadata. The instances of a counter share a line.
func (g goldenTable) paragraphs() []string {
	values := fmt.Sprintf("%d rows\n", len(g.cells[0]))
	var types string
	for from, to := 0, 0; from < len(g.names); from = to {
		name := instanceSuffix.ReplaceAllString(g.names[from], "")
		for to < len(g.names) && instanceSuffix.ReplaceAllString(g.names[to], "") == name {
			to++
		}
		if name = g.names[from]; to > from+1 {
			name += " to " + g.names[to-1]
		}
		values += fmt.Sprintf("  %s: %s\n", name, describe(slices.Concat(g.cells[from:to]...)))
		if g.types != nil {
			types += fmt.Sprintf("  %s: %s", name, strings.Join(slices.Compact(g.types[from:to]), ", "))
			if g.arrowTypes != nil {
				types += ", read as " + g.arrowTypes[from]
			}
			types += "\n"
		}
	}
	all := []string{values}
	if types != "" {
		all = append(all, "types\n"+types)
	}
	for _, key := range slices.Sorted(maps.Keys(g.metadata)) {
		all = append(all, "metadata "+key+"\n"+foldJSON([]byte(g.metadata[key])))
	}
	return all
}

// describe gives a few cells whole. Of more, it gives the first, the last, and what they come to.
func describe(cells []string) string {
	short := func(cell string) string { return roundFloats(fmt.Sprintf("%.60s", cell)) }
	distinct := slices.Compact(slices.Sorted(slices.Values(cells)))
	switch {
	case len(distinct) == 1:
		return "always " + short(cells[0])
	case len(cells) <= fewRows:
		return roundFloats(strings.Join(cells, " | "))
	}
	var sum big.Float
	sum.SetPrec(128)
	nulls, numeric := 0, true
	for _, cell := range cells {
		if value, ok := new(big.Float).SetPrec(128).SetString(cell); ok {
			sum.Add(&sum, value)
		} else if cell == null {
			nulls++
		} else {
			numeric = false
		}
	}
	text := short(cells[0]) + " ... " + short(cells[len(cells)-1])
	if numeric {
		text += ", sum " + roundFloats(sum.Text('f', -1))
	} else {
		text += fmt.Sprintf(", %d different", len(distinct))
	}
	if nulls > 0 {
		text += fmt.Sprintf(", %d null", nulls)
	}
	return text
}

func readCSV(data []byte) goldenTable {
	rows := must(csv.NewReader(bytes.NewReader(data)).ReadAll())
	g := goldenTable{names: rows[0], cells: make([][]string, len(rows[0]))}
	for _, row := range rows[1:] {
		for i, cell := range row {
			g.cells[i] = append(g.cells[i], cmp.Or(cell, null))
		}
	}
	return g
}

func readArrow(schema *arrow.Schema, records arrio.Reader) goldenTable {
	g := goldenTable{cells: make([][]string, schema.NumFields()), metadata: schema.Metadata().ToMap()}
	for _, field := range schema.Fields() {
		g.names = append(g.names, field.Name)
		described := strings.TrimPrefix(field.String(), field.Name+": type=")
		g.types = append(g.types, strings.Join(strings.Fields(described), " "))
	}
	for {
		record, err := records.Read()
		if errors.Is(err, io.EOF) {
			return g
		}
		for i, column := range must(record, err).Columns() {
			for row := range column.Len() {
				g.cells[i] = append(g.cells[i], column.ValueStr(row))
			}
		}
	}
}

func readParquet(data []byte) goldenTable {
	reader := must(file.NewParquetReader(bytes.NewReader(data)))
	schema := reader.MetaData().Schema
	g := goldenTable{cells: make([][]string, schema.NumColumns()), metadata: map[string]string{}}
	for _, pair := range reader.MetaData().KeyValueMetadata() {
		g.metadata[pair.Key] = pair.GetValue()
	}
	if encoded, ok := g.metadata["ARROW:schema"]; ok {
		stored := must(ipc.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))))
		hints := readArrow(stored.Schema(), stored)
		g.arrowTypes = hints.types
		delete(g.metadata, "ARROW:schema")
		if !maps.Equal(hints.metadata, g.metadata) {
			g.metadata["of the Arrow schema"] = fmt.Sprint(hints.metadata)
		}
	}
	for i := range g.cells {
		c := schema.Column(i)
		repetition := c.SchemaNode().RepetitionType()
		g.names = append(g.names, c.Name())
		g.types = append(g.types, fmt.Sprint(repetition, " ", c.PhysicalType(), " ", c.LogicalType()))
		for group := range reader.NumRowGroups() {
			rows := reader.RowGroup(group)
			g.cells[i] = append(g.cells[i], readChunk(must(rows.Column(i)), rows.NumRows())...)
		}
	}
	return g
}

func readChunk(chunk file.ColumnChunkReader, rows int64) []string {
	switch c := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return readCells(c.ReadBatch, rows)
	case *file.Int32ColumnChunkReader:
		return readCells(c.ReadBatch, rows)
	case *file.Int64ColumnChunkReader:
		return readCells(c.ReadBatch, rows)
	case *file.Float32ColumnChunkReader:
		return readCells(c.ReadBatch, rows)
	case *file.Float64ColumnChunkReader:
		return readCells(c.ReadBatch, rows)
	case *file.ByteArrayColumnChunkReader:
		return readCells(c.ReadBatch, rows)
	}
	panic(fmt.Sprintf("no reader for %T", chunk))
}

// readCells takes one value at a time, since the reader reuses the memory of strings.
func readCells[T any](read func(int64, []T, []int16, []int16) (int64, int, error), rows int64) []string {
	cells := make([]string, rows)
	value, level := make([]T, 1), make([]int16, 1)
	for row := range cells {
		_, n, err := read(1, value, level, nil)
		cells[row] = null
		if must(n, err) == 1 {
			cells[row] = fmt.Sprint(value[0])
		}
	}
	return cells
}
