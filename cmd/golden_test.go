package cmd_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/arrio"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/cmd"
	"github.com/rocspm/rocspm/internal/testenv"
)

var (
	update = flag.Bool("update", false, "rewrite the golden files")
	whole  = flag.Bool("whole", false, "with -update, abridge nothing, to see what lies behind a digest")
)

// TestGolden runs the command lines of each golden file in a folder that holds the fixed inputs, and
// compares all that they print and write with the rest of that file. See testdata/golden/README.md.
func TestGolden(t *testing.T) {
	dir := filepath.Join(testenv.Root(), "cmd", "testdata", "golden")
	paths := must(filepath.Glob(filepath.Join(dir, "*.golden")))
	if len(paths) == 0 {
		t.Fatalf("no golden files in %s", dir)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".golden"), func(t *testing.T) {
			want := string(must(os.ReadFile(path)))
			got := replay(t, want, filepath.Join(dir, "inputs"))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			if got != want {
				t.Errorf("%s%s\nTo see every change, run 'go test ./cmd -run TestGolden -update' and 'git diff'.",
					filepath.Base(path), firstDifference(got, want))
			}
		})
	}
}

const prompt = "$ rocspm"

// replay runs the command lines of a transcript, and returns a new transcript.
func replay(t *testing.T, transcript, inputs string) string {
	work := t.TempDir()
	if err := os.CopyFS(work, os.DirFS(inputs)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(work)
	t.Setenv("ROCSPM_SYSFS", t.TempDir()) // a machine without GPUs

	var out strings.Builder
	for line := range strings.Lines(transcript) {
		args, isCommand := strings.CutPrefix(line, prompt)
		if !isCommand {
			continue
		}
		before := readTree(t)
		var stdout, stderr bytes.Buffer
		status := cmd.Main(strings.Fields(args), strings.NewReader(""), &stdout, &stderr)
		fmt.Fprintf(&out, "%s\nstatus %d\n", strings.TrimSpace(line), status)
		show := func(title string, data []byte) {
			text := normalise(render(title, data), work)
			fmt.Fprintf(&out, "--- %s\n%s", title, abridge(title, text))
		}
		if stdout.Len() > 0 {
			show("stdout", stdout.Bytes())
		}
		if stderr.Len() > 0 {
			show("stderr", stderr.Bytes())
		}
		after := readTree(t)
		for _, name := range slices.Sorted(maps.Keys(after)) {
			if old, existed := before[name]; !existed || !bytes.Equal(old, after[name]) {
				show(name, after[name])
			}
		}
		for _, name := range slices.Sorted(maps.Keys(before)) {
			if _, exists := after[name]; !exists {
				fmt.Fprintf(&out, "--- %s is gone\n", name)
			}
		}
		out.WriteString("\n")
	}
	if out.Len() == 0 {
		t.Fatalf("no line starts with %q", prompt)
	}
	return out.String()
}

// readTree returns every file under the working folder.
func readTree(t *testing.T) map[string][]byte {
	files := map[string][]byte{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// variable lists what differs from one run or build to the next, and what stands for it.
var variable = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(rocspm version |"version": ?")[^"\s]+`), "${1}VERSION"},
	{regexp.MustCompile(`rocspm-\S+-\d{4}-\d\d-\d\d_\d\d\.\d\d\.\d\d-\d+`), "rocspm-HOST-TIME-PID"},
	{regexp.MustCompile(`(?m)^free +.*`), "free      SPACE"},
	// The sizes of files depend on the encoder.
	{regexp.MustCompile(`(?m)^((?:Wrote|Converted|Reduced) .*)\([\d.]+ [kM]?B\)`), "${1}(SIZE)"},
}

func normalise(text, work string) string {
	text = strings.ReplaceAll(text, work, "WORK")
	for _, v := range variable {
		text = v.pattern.ReplaceAllString(text, v.with)
	}
	return text
}

// pageCode matches a page's script, its deflated data, its style, and the script's hash.
var pageCode = regexp.MustCompile(`(?s)<script.*</script>|<style>.*?</style>|'sha256-[^']*'`)

// render turns an output into text that does not depend on how it was encoded.
func render(name string, data []byte) string {
	switch {
	case filepath.Ext(name) == ".spm":
		return "a capture\n" // a later command shows what it holds
	case filepath.Ext(name) == ".html":
		return pageCode.ReplaceAllString(string(data), "[code]")
	case bytes.HasPrefix(data, []byte("PAR1")):
		return readParquet(data).String()
	case bytes.HasPrefix(data, []byte("ARROW1")):
		reader := must(ipc.NewFileReader(bytes.NewReader(data)))
		return readArrow(reader.Schema(), reader).String()
	case bytes.HasPrefix(data, []byte("\xff\xff\xff\xff")):
		reader := must(ipc.NewReader(bytes.NewReader(data)))
		return readArrow(reader.Schema(), reader).String()
	}
	return string(data)
}

// A goldenTable is a Parquet or Arrow file as text.
type goldenTable struct {
	columns  []string
	cells    [][]string // by column
	metadata map[string]string
}

// String gives the count and digest of the rows, the first of them, the metadata and the columns.
func (g goldenTable) String() string {
	var rows []string
	for row := range g.cells[0] {
		var cells []string
		for _, column := range g.cells {
			cells = append(cells, column[row])
		}
		rows = append(rows, strings.Join(cells, "|")+"\n")
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%d rows, sha256 %s\n", len(rows), digest(strings.Join(rows, "")))
	if !*whole {
		rows = rows[:min(len(rows), 1)]
	}
	out.WriteString(strings.Join(rows, ""))
	for _, key := range slices.Sorted(maps.Keys(g.metadata)) {
		fmt.Fprintf(&out, "metadata %s: %s\n", key, g.metadata[key])
	}
	for _, column := range g.columns {
		fmt.Fprintf(&out, "column %s\n", column)
	}
	return out.String()
}

func readArrow(schema *arrow.Schema, records arrio.Reader) goldenTable {
	g := goldenTable{cells: make([][]string, schema.NumFields()), metadata: schema.Metadata().ToMap()}
	for _, field := range schema.Fields() {
		g.columns = append(g.columns, strings.Join(strings.Fields(field.String()), " "))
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
		g.metadata["ARROW:schema"] = fmt.Sprint(hints.columns, hints.metadata)
	}
	for i := range g.cells {
		c := schema.Column(i)
		repetition := c.SchemaNode().RepetitionType()
		column := fmt.Sprintf("%s: %s %s %s", c.Name(), repetition, c.PhysicalType(), c.LogicalType())
		g.columns = append(g.columns, column)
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
		cells[row] = "(null)"
		if must(n, err) == 1 {
			cells[row] = fmt.Sprint(value[0])
		}
	}
	return cells
}

// abridge keeps the start of a long text and of each long line. A digest stands for the whole.
func abridge(name, text string) string {
	if *whole {
		return strings.TrimSuffix(text, "\n") + "\n"
	}
	const width = 200
	keep := 100
	switch filepath.Ext(name) {
	case ".csv":
		keep = 4
	case ".parquet", ".arrow", ".json":
		keep = 16
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	var out strings.Builder
	for _, line := range lines[:min(len(lines), keep)] {
		if runes := []rune(line); len(runes) > width {
			line = fmt.Sprintf("%s [%d bytes, sha256 %.12s]", string(runes[:width]), len(line), digest(line))
		}
		out.WriteString(line + "\n")
	}
	if len(lines) > keep {
		fmt.Fprintf(&out, "[%d lines in all, sha256 %s]\n", len(lines), digest(text))
	}
	if !strings.HasSuffix(text, "\n") {
		out.WriteString("[no final newline]\n")
	}
	return out.String()
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// firstDifference describes the first line in which two unequal transcripts differ.
func firstDifference(got, want string) string {
	gotLines := strings.Split(got+"\n[end]", "\n")
	wantLines := strings.Split(want+"\n[end]", "\n")
	i, command := 0, ""
	for ; gotLines[i] == wantLines[i]; i++ {
		if strings.HasPrefix(gotLines[i], prompt) {
			command = gotLines[i]
		}
	}
	return fmt.Sprintf(":%d, after %s\n got: %s\nwant: %s", i+1, command, gotLines[i], wantLines[i])
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
