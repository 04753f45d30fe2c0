package write

import (
	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/table"
)

// shaped is a table other than the lossless one. It passes on only the records that can add to it.
type shaped struct {
	body
	table  *table.Table
	wanted []capture.Record
}

func newShaped(create newFormat, out *outfile.File, h *capture.Header, o Options) (body, error) {
	t, err := table.New(h, o.Shape)
	if err != nil {
		return nil, err
	}
	options := tableOptions(h, o)
	options.Metadata = t.Metadata(options.Metadata)
	format, err := create(out, t.Fields, options)
	if err != nil {
		return nil, err
	}
	if t.Summed() {
		return &shaped{body: t.NewWriter(format, o.Workers), table: t}, nil
	}
	layout := NewLayout(h)
	return &shaped{body: newLossless(h, layout, t.Project(format, layout.Fields), o.Workers), table: t}, nil
}

func (s *shaped) Write(records ...capture.Record) error {
	s.wanted = s.wanted[:0]
	for _, record := range records {
		if s.table.Wants(record) {
			s.wanted = append(s.wanted, record)
		}
	}
	return s.body.Write(s.wanted...)
}
