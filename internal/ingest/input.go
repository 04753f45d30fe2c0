package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
)

// Limits on what a gzip file expands to. Real traces shrink 10 to 40 times.
const (
	maxExpansion = 400
	freeSize     = 64 << 20 // up to which any expansion will do
	maxUnpacked  = 64 << 30
)

// input is an open file or pipe, unpacked if it was gzipped.
type input struct {
	path string
	head []byte // its first bytes, which are still to be read
	file *os.File
	io.Reader
}

func openInput(ctx context.Context, path string) (*input, error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", path, pathErr.Err)
	}
	in := &input{path: path, file: file, Reader: file, head: make([]byte, 256)}
	if n, err := file.ReadAt(in.head, 0); err == nil || err == io.EOF {
		in.head = in.head[:n]
	} else {
		in.peek()
	}
	if bytes.HasPrefix(in.head, []byte("\x1f\x8b")) {
		in.Reader = &unpacker{ctx: ctx, packed: counter{in: in.Reader}}
		in.peek()
	}
	return in, nil
}

func (in *input) peek() {
	buffered := bufio.NewReader(in.Reader)
	head, _ := buffered.Peek(cap(in.head)) // an error comes again with the next read
	in.head = append(in.head[:0], head...)
	in.Reader = buffered
}

// inPlace reports whether the bytes are those of a file that can be read in any order.
func (in *input) inPlace() bool { return in.Reader == io.Reader(in.file) }

func (in *input) isFolder() bool {
	info, err := in.file.Stat()
	return err == nil && info.IsDir()
}

func (in *input) Close() error { return in.file.Close() }

type counter struct {
	in    io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.bytes += int64(n)
	return n, err
}

// unpacker expands gzip within the limits. Its errors stick.
type unpacker struct {
	ctx           context.Context
	packed, plain counter
	err           error
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.plain.in == nil && u.err == nil {
		u.plain.in, u.err = gzip.NewReader(bufio.NewReaderSize(&u.packed, 64<<10))
	}
	if u.err == nil {
		n, u.err = u.plain.Read(p)
	}
	switch {
	case u.err == io.EOF:
		return n, io.EOF
	case u.ctx.Err() != nil:
		return n, context.Cause(u.ctx)
	case u.plain.bytes > max(freeSize, maxExpansion*u.packed.bytes), u.plain.bytes > maxUnpacked:
		return n, fmt.Errorf("it expands past the limit for gzip, of %d times its size or %d GiB: "+
			"unpack it yourself, if it is a real trace", maxExpansion, maxUnpacked>>30)
	case u.err != nil: // %v, or else a parser would take a cut for the end of the file
		return n, fmt.Errorf("its gzip data is damaged or cut short (%v): copy it again", u.err) //nolint:errorlint
	}
	return n, nil
}
