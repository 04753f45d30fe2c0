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
	maxExpansion    = 400
	alwaysAllowed   = 64 << 20 // up to this size, any ratio is accepted
	maxDecompressed = 64 << 30
)

// input is an open file or pipe. Reading it gives the decompressed bytes if it is gzipped.
type input struct {
	path string
	// head is a copy of the first bytes, by which the format is recognized. Read still returns them.
	head []byte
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
		in.Reader = &gzipReader{ctx: ctx, compressed: countingReader{in: in.Reader}}
		in.peek()
	}
	return in, nil
}

// peek fills head from an input that cannot seek, without consuming those bytes.
func (in *input) peek() {
	buffered := bufio.NewReader(in.Reader)
	head, _ := buffered.Peek(cap(in.head)) // an error comes again with the next read
	in.head = append(in.head[:0], head...)
	in.Reader = buffered
}

// seekable reports whether the input is an uncompressed file that can be read in any order.
func (in *input) seekable() bool { return in.Reader == io.Reader(in.file) }

func (in *input) isFolder() bool {
	info, err := in.file.Stat()
	return err == nil && info.IsDir()
}

func (in *input) Close() error { return in.file.Close() }

type countingReader struct {
	in    io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.bytes += int64(n)
	return n, err
}

// gzipReader decompresses gzip, and fails if the data expands past the limits. Its errors are sticky.
type gzipReader struct {
	ctx                      context.Context
	compressed, decompressed countingReader
	err                      error
}

func (u *gzipReader) Read(p []byte) (n int, err error) {
	if u.decompressed.in == nil && u.err == nil {
		u.decompressed.in, u.err = gzip.NewReader(bufio.NewReaderSize(&u.compressed, 64<<10))
	}
	if u.err == nil {
		n, u.err = u.decompressed.Read(p)
	}
	switch {
	case u.err == io.EOF:
		return n, io.EOF
	case u.ctx.Err() != nil:
		return n, context.Cause(u.ctx)
	case u.decompressed.bytes > max(alwaysAllowed, maxExpansion*u.compressed.bytes),
		u.decompressed.bytes > maxDecompressed:
		return n, fmt.Errorf("it expands past the limit for gzip, of %d times its size or %d GiB: "+
			"unpack it yourself, if it is a real trace", maxExpansion, maxDecompressed>>30)
	case u.err != nil: // not %w, or a parser would take the wrapped error for the end of the file
		return n, fmt.Errorf("its gzip data is damaged or cut short (%v): copy it again", u.err) //nolint:errorlint
	}
	return n, nil
}
