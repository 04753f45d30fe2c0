package write

import (
	"context"

	"github.com/rocspm/rocspm/internal/write/table"
)

// asAnswers turns the format of a table into that of a drawing which holds the report's rows.
func (f format) asAnswers() format {
	return format{extension: f.extension, kind: drawingKind, encode: f.encode, draw: drawAnswers}
}

func drawAnswers(ctx context.Context, f *File, s Subject) error {
	return table.WriteAnswers(ctx, table.Output{To: f.out, Format: f.format.encode}, s.Report.Run, s.Report.Baseline)
}
