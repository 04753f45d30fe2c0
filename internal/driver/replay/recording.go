package replay

import (
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
)

// recording is the inputs that hold one recording: a capture, with any copies and other snapshots.
type recording struct {
	paths  []string
	opener func(path string) (capture.Source, error)
	header *capture.Header           // nil until it is needed
	held   map[string]capture.Source // the pipes among them, until they are read
}

// recordings groups inputs by the recording that they hold. They must be closed.
type recordings []*recording

func findRecordings(inputs []string, open func(string) (capture.Source, error)) (all recordings, err error) {
	if open == nil {
		open = ingest.Open
	}
	if len(inputs) == 1 {
		return recordings{{paths: inputs, opener: open}}, nil
	}
	for _, path := range inputs {
		src, err := open(path)
		if err != nil {
			all.close()
			return nil, err
		}
		h := src.Header()
		i := slices.IndexFunc(all, func(r *recording) bool { return capture.SameRecording(r.header, h) })
		if i < 0 {
			i = len(all)
			if i > 0 && reflect.DeepEqual(h.Streams, all[i-1].header.Streams) {
				h.Streams = all[i-1].header.Streams // most of a header's memory
			}
			all = append(all, &recording{opener: open, header: h, held: map[string]capture.Source{}})
		} else if h.Reduced() || all[i].header.Reduced() {
			_ = src.Close() // it was only read
			all.close()
			return nil, fmt.Errorf("%s and %s are of the same recording, and a reduced capture cannot be joined "+
				"to another: give one of them", all[i].paths[0], path)
		}
		all[i].paths = append(all[i].paths, path)
		if isStream(path) {
			all[i].held[path] = src
		} else {
			_ = src.Close() // it was only read
		}
	}
	return all, nil
}

// isStream reports whether a path names something that can be read only once.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func (all recordings) close() {
	for _, r := range all {
		for _, src := range r.held {
			_ = src.Close() // it was only read
		}
	}
}

// name is what the recording is called.
func (r *recording) name() string {
	if len(r.paths) == 1 {
		return r.paths[0]
	}
	return fmt.Sprintf("%s and %d more", r.paths[0], len(r.paths)-1)
}

// joining tells that the recording is made of several captures, or is empty.
func (r *recording) joining() string {
	if len(r.paths) == 1 {
		return ""
	}
	return text.List(r.paths) + " are of the same recording, and are read as one: what they share counts once."
}

// open returns the records, each once.
func (r *recording) open() (capture.Source, error) {
	var parts []capture.Source
	for _, path := range r.paths {
		src, err := r.openPart(path)
		if err != nil {
			for _, part := range parts {
				_ = part.Close() // it was only read
			}
			return nil, err
		}
		parts = append(parts, src)
	}
	return capture.Join(parts...), nil
}

func (r *recording) openPart(path string) (capture.Source, error) {
	if src := r.held[path]; src != nil {
		delete(r.held, path)
		return src, nil
	}
	src, err := r.opener(path)
	if err != nil || r.header == nil {
		return src, err
	}
	if !capture.SameRecording(r.header, src.Header()) {
		_ = src.Close() // it was only read
		return nil, fmt.Errorf("%s was replaced while it was being read", path)
	}
	src.Header().Streams = r.header.Streams // the same, in memory that is shared
	return src, nil
}
