package capture

import (
	"bufio"
	"errors"
	"io"
	"os"
)

// input is the bytes of a capture: a file, in which data can be passed over, or a pipe.
type input struct {
	// at reads the file at any offset. It is nil for a pipe.
	at io.ReaderAt
	// size is that of the file when it was opened. A recording in progress is read only that far.
	size     int64
	offset   int64
	buffered *bufio.Reader
}

// lookAhead is enough for an envelope and the usual fields, and wastes little when data is skipped.
const lookAhead = 1024

func newInput(r io.Reader) *input {
	in := &input{}
	switch r := r.(type) {
	case interface {
		io.ReaderAt
		Size() int64
	}:
		in.at, in.size = r, r.Size()
	case *os.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			in.at, in.size = r, info.Size()
		}
	}
	if in.at != nil {
		r = &fileTail{in: in}
	}
	in.buffered = bufio.NewReaderSize(r, lookAhead)
	return in
}

// fileTail reads a file from the input's offset. bufio asks only when its buffer is empty.
type fileTail struct{ in *input }

func (t *fileTail) Read(p []byte) (int, error) {
	left := t.in.size - t.in.offset
	if left <= 0 {
		return 0, io.EOF
	}
	return t.in.at.ReadAt(p[:min(int64(len(p)), left)], t.in.offset)
}

// read fills p, or returns io.EOF.
func (in *input) read(p []byte) error {
	for len(p) > 0 {
		n, err := in.buffered.Read(p)
		in.offset += int64(n)
		p = p[n:]
		if len(p) > 0 && err != nil {
			return err
		}
	}
	return nil
}

// skip passes over n bytes, or returns io.EOF.
func (in *input) skip(n int64) error {
	if in.at == nil {
		done, err := io.CopyN(io.Discard, in.buffered, n)
		in.offset += done
		return err
	}
	if n > in.size-in.offset {
		return io.EOF
	}
	in.offset += n
	_, err := in.buffered.Discard(int(min(n, int64(in.buffered.Buffered()))))
	return err
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) }
