package replay

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Recording is one recording, which can be read any number of times. It may lie in several captures: copies,
// the snapshots of one flight recording, or the pieces of a rotated capture.
type Recording struct {
	parts []*part
	// header is that of the first part.
	header *capture.Header
	// imported, if it is not nil, is the recording's share of the traces that were given.
	imported *events.Imported
}

// part is one capture of a recording.
type part struct {
	// name is its path, or whatever else the user knows it by.
	name string
	open func() (capture.Source, error)
	// lasting says that name is a path which a later command could be given.
	lasting bool
	// spool keeps the records of an input that can be read only once.
	spool *capture.Spool
	// piece is its number among the pieces of a rotated capture, or 0 if it is none.
	piece int
}

// Recordings are those of one run. They must be closed.
type Recordings []*Recording

// Opener opens the capture that a path names.
type Opener func(path string) (capture.Source, error)

// OpenRecordings groups inputs by the recording that they hold. An input that can be read only once, such as a pipe
// or a compressed file, is read to its end, into a temporary file. If open is nil, it is ingest.Open.
func OpenRecordings(ctx context.Context, inputs []string, open Opener) (all Recordings, err error) {
	if open == nil {
		open = ingest.Open
	}
	for _, path := range inputs {
		src, err := open(path)
		if err == nil {
			err = all.add(ctx, path, src, open)
			_ = src.Close() // it was only read
		}
		if err != nil {
			all.Close()
			return nil, err
		}
	}
	return all, nil
}

// Temporary returns a recording whose capture the user will not keep, and calls it name.
func Temporary(name string, open func() (capture.Source, error)) Recordings {
	return Recordings{{parts: []*part{{name: name, open: open}}}}
}

// add puts an open input with the other parts of its recording.
func (all *Recordings) add(ctx context.Context, path string, src capture.Source, open Opener) (err error) {
	h := src.Header()
	i := slices.IndexFunc(*all, func(r *Recording) bool { return capture.SameRecording(r.header, h) })
	p := &part{name: path, lasting: !ingest.IsStream(path), open: func() (capture.Source, error) { return open(path) }}
	if !capture.Defer(src) {
		if p.spool, err = capture.NewSpool(ctx, src, path); err != nil {
			return err
		}
		p.open = p.spool.Open
	}
	if h.Flight {
		p.piece = pieceIn(p)
	}
	if i >= 0 && (h.Reduced() || (*all)[i].header.Reduced()) &&
		(p.piece == 0 || !(*all)[i].inPieces() || h.Resolution != (*all)[i].header.Resolution) {
		if p.spool != nil {
			p.spool.Close()
		}
		return fmt.Errorf("%s and %s are of the same recording, and a reduced capture cannot be joined "+
			"to another: give one of them", (*all)[i].parts[0].name, path)
	}
	if i < 0 {
		i = len(*all)
		if i > 0 && reflect.DeepEqual(h.Streams, (*all)[i-1].header.Streams) {
			h.Streams = (*all)[i-1].header.Streams // which are most of a header's memory
		}
		*all = append(*all, &Recording{header: h})
	}
	(*all)[i].parts = append((*all)[i].parts, p)
	return nil
}

// Close removes the temporary files.
func (all Recordings) Close() {
	for _, r := range all {
		for _, p := range r.parts {
			if p.spool != nil {
				p.spool.Close()
			}
		}
	}
}

// request returns what a request for all the recordings of a run asks of this one.
func (r *Recording) request(ofAll credit.Request) credit.Request {
	if r.imported != nil {
		ofAll.Imported = *r.imported
	}
	return ofAll
}

// name is what the recording is called.
func (r *Recording) name() string {
	if len(r.parts) == 1 {
		return r.parts[0].name
	}
	return fmt.Sprintf("%s and %d more", r.parts[0].name, len(r.parts)-1)
}

func (r *Recording) partNames() (names []string) {
	for _, p := range r.parts {
		names = append(names, p.name)
	}
	return names
}

// files returns the paths from which a later command could read the recording, or nil if there are none.
func (r *Recording) files() []string {
	if slices.ContainsFunc(r.parts, func(p *part) bool { return !p.lasting }) {
		return nil
	}
	return r.partNames()
}

// joining tells that the recording is made of several captures, or is empty.
func (r *Recording) joining() string {
	if len(r.parts) == 1 {
		return ""
	}
	if r.inPieces() {
		return r.name() + " are pieces of the same recording, and are read as one."
	}
	return text.List(r.partNames()) + " are of the same recording, and are read as one: what they share counts once."
}

// open returns the records, each once.
func (r *Recording) open() (capture.Source, error) {
	var sources []capture.Source
	for _, p := range r.parts {
		src, err := r.openPart(p)
		if err != nil {
			for _, src := range sources {
				_ = src.Close() // it was only read
			}
			return nil, err
		}
		sources = append(sources, src)
	}
	if len(r.parts) > 1 && r.inPieces() {
		return joinPieces(r.parts, sources), nil
	}
	return capture.Join(sources...), nil
}

func (r *Recording) openPart(p *part) (capture.Source, error) {
	src, err := p.open()
	if err != nil || r.header == nil || p.spool != nil {
		return src, err
	}
	if !capture.SameRecording(r.header, src.Header()) {
		_ = src.Close() // it was only read
		return nil, fmt.Errorf("%s was replaced while it was being read", p.name)
	}
	src.Header().Streams = r.header.Streams // the same, in memory that is shared
	return src, nil
}
