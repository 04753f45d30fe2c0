// Package ingest opens every file that a command reads, and recognizes its format from its first bytes.
//
// There are two kinds of input. A recording holds SPM samples: it is a capture, or rocprofv3's SPM results as
// JSON or as a database. Open returns any of them as a capture.Source. A trace holds kernels, markers and
// copies that another tool recorded during the same run, and Traces.Read joins it to a capture. Either may be
// gzipped, or come from a pipe.
//
// formats.go lists the formats, and each has its reader in a package below this one. The readers of recordings
// share package spmvalues, and the readers of traces share package trace.
package ingest

import (
	"context"
	"fmt"
	"os"

	"github.com/rocspm/rocspm/internal/capture"
)

// Open opens a recording: a capture, or rocprofv3's SPM results. Every input of every command is opened here.
func Open(path string) (capture.Source, error) {
	in, err := openInput(context.Background(), path)
	if err != nil {
		return nil, err
	}
	var src capture.Source
	format := formatOf(in, captureFormat)
	switch {
	case in.isFolder():
		err = fmt.Errorf("%s is a folder: name the .spm files in it", path)
	case format.samples == nil:
		err = format.refuse(in)
	default:
		src, err = format.samples(in)
	}
	if err != nil {
		_ = in.Close()
		return nil, err
	}
	if format != captureFormat {
		_ = in.Close() // it has been read to its end
	}
	return src, nil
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

// IsStream reports whether a path names something that can be read only once, such as a pipe.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}
