package columnar

import (
	"bytes"
	"io"
	"os"
)

// spoolMemory is how much a spool holds before it turns to a temporary file.
const spoolMemory = 1 << 20

// spool collects bytes to be read back. If the temporary folder is missing or full, they stay in memory.
type spool struct {
	file    *os.File // has no name
	onDisk  int64
	pending []byte
	failed  bool
}

func (s *spool) write(b []byte) {
	s.pending = append(s.pending, b...)
	if len(s.pending) >= spoolMemory && !s.failed {
		s.failed = s.spill() != nil
	}
}

func (s *spool) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "rocspm-footer")
		if err != nil {
			return err
		}
		s.file = file
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.pending); err != nil {
		return err
	}
	s.onDisk, s.pending = s.onDisk+int64(len(s.pending)), s.pending[:0]
	return nil
}

func (s *spool) reader() io.Reader {
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.onDisk), bytes.NewReader(s.pending))
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
}
