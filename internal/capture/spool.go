package capture

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// Spool is a temporary capture without a name. It keeps records that come only once, as from a pipe,
// for the outputs that read a recording more than once. It must be closed.
type Spool struct {
	name string
	file spill.File
	// damage is the error at which the records ended early, if they did.
	damage error
}

// NewSpool keeps all the records of src, and calls the recording name. Damage to src is kept too:
// whoever reads the spool meets it at the same place.
func NewSpool(ctx context.Context, src Source, name string) (*Spool, error) {
	s := &Spool{name: name}
	w, err := NewWriter(&s.file, src.Header(), WriterOptions{})
	if err != nil {
		return nil, err
	}
	if _, err = Copy(ctx, w, src, nil); errors.Is(err, ErrDamaged) {
		s.damage, err = err, nil
	}
	if err = cmp.Or(err, w.Close()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Open returns the records from their beginning. Several sources may be open at once.
func (s *Spool) Open() (Source, error) {
	r, err := NewReader(io.NewSectionReader(&s.file, 0, s.file.Size()), s.name)
	if err != nil {
		return nil, err
	}
	return spooled{r, s.damage}, nil
}

// Close frees the memory and the disk space.
func (s *Spool) Close() { s.file.Close() }

// spooled reads a Spool, and ends as the original did.
type spooled struct {
	*Reader
	damage error
}

func (s spooled) Next() (Record, error) {
	record, err := s.Reader.Next()
	if isEOF(err) && s.damage != nil {
		return nil, s.damage
	}
	return record, err
}
