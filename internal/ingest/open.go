// Package ingest opens every input: it turns a path into a source of records.
package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/spmjson"
)

// Open opens a recording: a capture, or rocprofv3's JSON. Every input of every command is opened here.
func Open(path string) (capture.Source, error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", path, pathErr.Err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		_ = file.Close()
		return nil, fmt.Errorf("%s is a folder: name the .spm files in it", path)
	}
	head, in := peek(file)
	if spmjson.IsJSON(head) || strings.EqualFold(filepath.Ext(path), ".json") {
		defer file.Close()
		return spmjson.Open(in, path)
	}
	reader, err := capture.NewReader(in, path)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return reader, nil
}

// peek returns the first bytes of a file or a pipe, and all of it still to be read.
func peek(file *os.File) ([]byte, io.ReadCloser) {
	head := make([]byte, 256)
	if n, err := file.ReadAt(head, 0); err == nil || err == io.EOF {
		return head[:n], file
	}
	buffered := bufio.NewReader(file)
	head, _ = buffered.Peek(len(head)) // an error comes again with the next read
	return head, struct {
		io.Reader
		io.Closer
	}{buffered, file}
}

// Summarize reads a recording without its samples' data, which for a capture file is quick.
// After an error from the records, the summary holds those before it.
func Summarize(path string) (*capture.Summary, error) {
	src, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	return capture.Copy(context.Background(), capture.Discard, src, nil)
}
