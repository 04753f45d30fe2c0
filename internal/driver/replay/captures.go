package replay

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
)

// Capture is one input.
type Capture struct {
	Path    string
	Header  *capture.Header
	Summary *capture.Summary

	size int64
	name string // of its parts: the same for the same recording, whatever its file is called
}

// survey reads what the inputs are, without their samples. Of a recording that is given twice it
// keeps the longer copy, as both would count its samples twice.
func survey(ctx context.Context, inputs []string, warn func(string)) ([]*Capture, error) {
	var captures []*Capture
	for _, path := range inputs {
		c, err := read(ctx, path)
		if err != nil {
			return nil, err
		}
		if len(captures) > 0 && c.Header.Simulated != captures[0].Header.Simulated {
			return nil, fmt.Errorf("%s is %s and %s is %s: a dataset cannot hold both",
				captures[0].Path, origin(captures[0].Header.Simulated), path, origin(c.Header.Simulated))
		}
		i := slices.IndexFunc(captures, func(other *Capture) bool { return other.name == c.name })
		if i < 0 {
			captures = append(captures, c)
			continue
		}
		if c.Summary.Samples > captures[i].Summary.Samples {
			c, captures[i] = captures[i], c
		}
		if warn != nil {
			warn(fmt.Sprintf("%s is left out: it is the same recording as %s.", c.Path, captures[i].Path))
		}
	}
	return captures, nil
}

func origin(simulated bool) string {
	if simulated {
		return "simulated"
	}
	return "measured"
}

func read(ctx context.Context, path string) (*Capture, error) {
	c := &Capture{Path: path}
	if info, err := os.Stat(path); err == nil && !info.IsDir() { // Open explains the others
		if c.size = info.Size(); !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s cannot be read twice, as a dataset needs: save it to a file", path)
		}
	}
	src, err := ingest.Open(path)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	capture.Defer(src)
	c.Header, c.Summary = src.Header(), capture.NewSummary(src.Header())
	var first capture.ClockPair // tells apart the snapshots of one flight recording
	for ctx.Err() == nil {
		record, err := src.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, capture.ErrDamaged) { // the conversion reports damage
			break
		} else if err != nil {
			return nil, err
		}
		if s, ok := record.(*capture.Samples); ok && c.Summary.Samples == 0 {
			first = capture.ClockPair{Ticks: s.StartTicks, Ns: s.Earlier.Ns}
		}
		c.Summary.Add(record)
	}
	h := c.Header
	hash := sha256.Sum256(fmt.Appendln(nil, h.Host, h.BootID, h.Rank, h.StartNs, h.Devices, first))
	c.name = fmt.Sprintf("%s-%.8x.parquet", time.Unix(0, h.StartNs+h.WallOffsetNs).UTC().Format("20060102T150405Z"), hash)
	return c, context.Cause(ctx)
}

// partName returns the path of one GPU's part, below the dataset's folder.
func (c *Capture) partName(gpu int) string {
	return filepath.Join("host="+escape(c.Header.Host), fmt.Sprintf("gpu=%d", gpu), c.name)
}

// escape makes a host's name the value of a partition, in the percent encoding that readers undo.
// It alters the names that they would take for a null, or that would be too long for a folder.
func escape(host string) string {
	const longest = 240
	switch host = strings.ToValidUTF8(host, "\uFFFD"); {
	case host == "":
		return "unknown"
	case strings.EqualFold(host, "null"), host == "__HIVE_DEFAULT_PARTITION__":
		return host + "_"
	}
	var b strings.Builder
	for _, r := range host {
		if b.Len() > longest-24 {
			return fmt.Sprintf("%s-%.4x", &b, sha256.Sum256([]byte(host)))
		}
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r) {
			b.WriteRune(r)
			continue
		}
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// oneGPU is the recording that a capture would be, had it been of one of its GPUs alone.
type oneGPU struct {
	capture.Source
	header  capture.Header
	gpu     int
	streams []int // from the capture's positions to ours; -1 for another GPU's
	samples capture.Samples
}

func newOneGPU(src capture.Source, gpu int) *oneGPU {
	h := src.Header()
	s := &oneGPU{Source: src, header: *h, gpu: gpu, streams: slices.Repeat([]int{-1}, len(h.Streams))}
	s.header.Devices, s.header.Streams = []capture.Device{*h.Device(gpu)}, nil
	for i, stream := range h.Streams {
		if stream.GPU == gpu {
			s.streams[i], s.header.Streams = len(s.header.Streams), append(s.header.Streams, stream)
		}
	}
	return s
}

func (s *oneGPU) Header() *capture.Header { return &s.header }

// Defer is for export.Defer.
func (s *oneGPU) Defer() bool { return capture.Defer(s.Source) }

func (s *oneGPU) Next() (capture.Record, error) {
	for {
		record, err := s.Source.Next()
		if err != nil {
			return nil, err
		}
		if own := s.own(record); own != nil {
			return own, nil
		}
	}
}

// own returns a record as this recording has it, or nil.
func (s *oneGPU) own(record capture.Record) capture.Record {
	switch r := record.(type) {
	case *capture.Samples:
		if stream := s.streams[r.Stream]; stream >= 0 {
			s.samples.Set(r)
			s.samples.Stream = stream
			return &s.samples
		}
	case *capture.Span:
		if span := *r; s.streams[r.Stream] >= 0 {
			span.Stream = s.streams[r.Stream]
			return &span
		}
	case *capture.Clock:
		if r.GPU == s.gpu {
			return r
		}
	case *capture.Note:
		if r.GPU == s.gpu || r.GPU < 0 {
			return r
		}
	case *capture.End:
		return r
	}
	return nil
}
