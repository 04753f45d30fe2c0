package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/metadata"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/secret"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/write/columnar"
	"github.com/rocspm/rocspm/internal/write/table"
)

// list returns the files below dir that are named as parts and as drafts. It follows no link.
func list(dir string) (parts, drafts []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		depth := strings.Count(path, "/")
		switch {
		case errors.Is(err, fs.ErrNotExist): // not yet made, or just removed by another conversion
		case err != nil:
			return fmt.Errorf("cannot read the dataset %s: %w", dir, err)
		case path == ".":
		case entry.IsDir() && (depth > 1 || !strings.HasPrefix(entry.Name(), []string{"host=", "gpu="}[depth])):
			return fs.SkipDir
		case depth != 2 || !entry.Type().IsRegular():
		case partPattern.MatchString(entry.Name()):
			parts = append(parts, path)
		case partPattern.MatchString(outfile.DraftOf(entry.Name())):
			drafts = append(drafts, path)
		}
		return nil
	})
	return parts, drafts, err
}

// identity is what the parts of a dataset have in common, and which stretch of which recording one
// holds, as their metadata has it.
type identity struct {
	Simulated bool              `json:"simulated"`
	Table     table.Description `json:"table"`

	WallOffsetNs int64    `json:"wall_offset_ns"`
	CommandLine  []string `json:"command_line"`
	Rank         int      `json:"rank"`
	FirstNs      int64    `json:"first_ns"`
	LastNs       int64    `json:"last_ns"`
}

// overlaps reports whether a part on a member's host holds some of its samples.
func (id *identity) overlaps(m *member) bool {
	h := m.header
	return id.WallOffsetNs == h.WallOffsetNs && id.Rank == h.Rank &&
		secret.SameCommand(id.CommandLine, h.CommandLine) &&
		id.FirstNs < m.summary.LastNs && m.summary.FirstNs < id.LastNs
}

// identify reads a file's footer. It reports false unless rocspm wrote the file as a part.
func identify(dir, part string) (identity, bool) {
	id, ours := readFooter(filepath.Join(dir, part))
	return id, ours && id.Table.Dataset
}

// readFooter reports false unless rocspm wrote the file.
func readFooter(path string) (id identity, ours bool) {
	ours = withFooter(path, func(footer *metadata.FileMetaData) bool {
		value := footer.KeyValueMetadata().FindValue(columnar.MetadataKey)
		return value != nil && json.Unmarshal([]byte(*value), &id) == nil
	})
	return id, ours
}

// withFooter returns what read makes of a Parquet file's footer, or false if the file has none.
func withFooter(path string, read func(*metadata.FileMetaData) bool) bool {
	defer func() { _ = recover() }() // the library panics on some damaged footers
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	reader, err := file.NewParquetReader(f)
	if err != nil {
		return false
	}
	return read(reader.MetaData())
}

// otherWidth is why parts with int64 counts and parts with narrow ones cannot be read as one table.
const otherWidth = "has counts of another width, which --int64 sets (narrow ones need --int64=false)"

// hasInt64 reports whether a column of a Parquet file has 64 bits. known is false if that cannot be read.
func hasInt64(path, column string) (wide, known bool) {
	known = withFooter(path, func(footer *metadata.FileMetaData) bool {
		i := footer.Schema.ColumnIndexByName(column)
		wide = i >= 0 && footer.Schema.Column(i).PhysicalType() == parquet.Types.Int64
		return i >= 0
	})
	return wide, known
}

// conflict says why parts of two identities cannot be read as one table, or is empty.
func (id *identity) conflict(added *identity) string {
	have, want := &id.Table, &added.Table
	switch {
	case id.Simulated != added.Simulated:
		return fmt.Sprintf("holds %s data, and this is %s", origin(id.Simulated), origin(added.Simulated))
	case have.Detail != want.Detail || have.EveryNs != want.EveryNs || have.Layout != want.Layout:
		every := ""
		if have.EveryNs != 0 {
			every = " --every " + strings.ReplaceAll(text.Duration(have.EveryNs), " ", "")
		}
		return fmt.Sprintf("was made with --detail %s%s --layout %s", have.Detail, every, have.Layout)
	case have.Columns != want.Columns && have.Columns == want.OtherWidth:
		return otherWidth
	case have.Columns != want.Columns:
		return "has other columns"
	}
	return ""
}
