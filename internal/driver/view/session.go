package view

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/calls"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/report"
	"github.com/rocspm/rocspm/internal/write/table"
)

// session is the captures that are served. Each is opened once, and is shown as it was then.
type session struct {
	options replay.Report
	files   []*file
	// gpus lists those of all the files, in the page's order.
	gpus []servedGPU
	held *replay.Held

	// filled counts the samples that the overviews have taken.
	filled atomic.Int64
	// finished is set once the overviews will take no more.
	finished atomic.Bool

	mu     sync.Mutex
	report *report.Report
	groups *html.Groups
	lists  calls.Lists
	// analysed is closed once the three above are final.
	analysed chan struct{}
	// faulty is set after a panic.
	faulty bool
	// failure is the error that ended the analysis or the filling of an overview.
	failure error
	pending bool
}

type file struct {
	path   string
	source capture.Source
	index  *capture.Index
	// overview is nil for a file that is not drawn.
	overview *zoom.Overview
	// beginNs and endNs enclose its samples within --from and --to. They count from its start.
	beginNs, endNs int64
	// recording is the file's position among the report's captures. Snapshots of one recording share one.
	recording int
}

type servedGPU struct {
	*file
	device *capture.Device
}

// in returns the GPU's part of an analysis of its recording.
func (g servedGPU) in(c *analysis.Capture) *analysis.GPU {
	return c.GPUs[slices.IndexFunc(c.GPUs, func(a *analysis.GPU) bool { return a.Index == g.device.Index })]
}

func openSession(ctx context.Context, options replay.Report) (*session, error) {
	s := &session{options: options, pending: true, groups: html.NewGroups(nil), analysed: make(chan struct{})}
	if err := s.openAll(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) openAll(ctx context.Context) (err error) {
	for _, path := range s.options.Inputs {
		f, err := s.open(ctx, path)
		if err != nil {
			return err
		}
		s.files = append(s.files, f)
	}
	r, files := s.options, slices.Clone(s.files)
	r.Needs, r.Fold = write.Needs{MaxSpans: html.MaxSpans, Calls: true}, true
	r.Open = func(path string) (capture.Source, error) {
		if i := slices.Index(r.Inputs, path); i >= 0 {
			return files[i].index.All(), nil
		}
		// Any other path is a baseline.
		return ingest.Open(path)
	}
	if s.held, err = r.Hold(ctx); err != nil {
		return err
	}
	for _, f := range s.files {
		// Of repeated runs, the page draws the first, as the report does.
		if f.recording = s.held.Position(f.path); f.recording < 0 {
			f.overview = nil
			continue
		}
		for i := range f.index.Header().Devices {
			s.gpus = append(s.gpus, servedGPU{f, &f.index.Header().Devices[i]})
		}
	}
	if !slices.ContainsFunc(s.gpus, func(g servedGPU) bool { return g.beginNs < g.endNs }) {
		// The analysis fails with an error that says why there are no samples.
		var lists calls.Lists
		_, lists, err = s.held.Whole(ctx)
		lists.Close()
	}
	return err
}

// drawn returns the files that the page shows.
func (s *session) drawn() []*file {
	return slices.DeleteFunc(slices.Clone(s.files), func(f *file) bool { return f.overview == nil })
}

func (s *session) open(ctx context.Context, path string) (_ *file, err error) {
	f := &file{path: path}
	if f.source, err = ingest.Open(path); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, f); err != nil {
		_ = f.source.Close() // it was only read
		return nil, err
	}
	if f.index.Summary.Cut() && f.index.Damage == nil {
		term.Notes{W: s.options.Stderr}.Warnf("%s was cut short, or is still being recorded. "+
			"It is shown as it is now: start view again to see more.", path)
	}
	return f, nil
}

func (s *session) prepare(ctx context.Context, f *file) (err error) {
	reader, ok := f.source.(*capture.Reader)
	if !ok {
		return fmt.Errorf("view reads only .spm captures: make one with 'rocspm convert %s -o run.spm'", f.path)
	}
	line := term.NewProgress(s.options.Stderr)
	defer line.Clear()
	f.index, err = capture.NewIndex(ctx, reader, func(done, total int64) { line.Bytes("Opening", done, total) })
	if err != nil {
		return err
	}
	h, whole := *f.index.Header(), f.index.Summary
	if h.Metrics, err = table.Definitions(&h, s.options.Metrics); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	window := s.options.Window.Snap(&h)
	if b := window.Bounds(&h); whole.Samples > 0 && b.Touches(whole.FirstNs, whole.LastNs) {
		f.beginNs, f.endNs = max(whole.FirstNs, b.FromNs)-h.StartNs, min(whole.LastNs, b.ToNs)-h.StartNs
	}
	o := zoom.Options{Window: window, Length: time.Duration(f.endNs - f.beginNs), Captures: len(s.options.Inputs)}
	f.overview, err = zoom.New(&h, o)
	return err
}

func (s *session) close() {
	for _, f := range s.files {
		_ = f.source.Close() // it was only read
	}
	if s.held != nil {
		s.held.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists.Close()
}

// page describes what is known so far.
func (s *session) page() html.Page {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, files := html.Page{Report: s.report, Flags: s.options.Flags()}, len(s.drawn())
	if s.failure != nil {
		p.Failure = s.failure.Error()
	}
	for _, g := range s.gpus {
		h, whole := g.index.Header(), g.index.Summary
		shown := &html.GPU{
			Label: fmt.Sprint("GPU ", g.device.Index), File: g.path, Index: g.device.Index, XCCs: g.device.XCCs,
			StartNs: h.StartNs, WallOffsetNs: h.WallOffsetNs, Cut: !whole.Complete(), Overview: g.overview,
			BeginNs: g.beginNs, EndNs: g.endNs,
		}
		if files > 1 {
			shown.Label = filepath.Base(g.path) + " " + shown.Label
		}
		if s.report != nil {
			shown.Analysis = g.in(s.report.Captures[g.recording])
			if len(s.report.Captures) == files {
				shown.Label = shown.Analysis.Label
			}
		}
		p.GPUs = append(p.GPUs, shown)
		p.Simulated = p.Simulated || h.Simulated || s.report != nil && s.report.Simulated
	}
	return p
}
