package view

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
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

	// filled counts the samples that the overviews have taken.
	filled atomic.Int64
	// finished is set once the overviews will take no more.
	finished atomic.Bool

	mu     sync.Mutex
	report *report.Report
	// failure is the error that ended the analysis or the filling of an overview.
	failure error
	pending bool
}

type file struct {
	path     string
	source   capture.Source
	index    *capture.Index
	overview *zoom.Overview
	// recording is the file's position among the report's captures. Snapshots of one recording share one.
	recording int
}

type servedGPU struct {
	*file
	device *capture.Device
}

func openSession(ctx context.Context, options replay.Report) (*session, error) {
	s := &session{options: options, pending: true}
	recordings := 0
	for _, path := range options.Inputs {
		f, err := s.open(ctx, path)
		if err != nil {
			s.close()
			return nil, err
		}
		h := f.index.Header()
		i := slices.IndexFunc(s.files, func(old *file) bool { return capture.SameRecording(old.index.Header(), h) })
		if i >= 0 {
			f.recording = s.files[i].recording
		} else {
			f.recording = recordings
			recordings++
		}
		s.files = append(s.files, f)
		for i := range h.Devices {
			s.gpus = append(s.gpus, servedGPU{f, &h.Devices[i]})
		}
	}
	if !slices.ContainsFunc(s.files, func(f *file) bool { return f.index.Summary.Samples > 0 }) {
		defer s.close()
		// The analysis fails with an error that says why there are no samples.
		_, err := s.analyse(ctx)
		return nil, err
	}
	return s, nil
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
	o := zoom.Options{Length: time.Duration(whole.LastNs - whole.FirstNs), Captures: len(s.options.Inputs)}
	f.overview, err = zoom.New(&h, o)
	return err
}

func (s *session) close() {
	for _, f := range s.files {
		_ = f.source.Close() // it was only read
	}
}

// read fills the overviews and makes the report, side by side.
func (s *session) read(ctx context.Context) {
	var work sync.WaitGroup
	var unread error
	work.Go(func() {
		defer crash.Guard()
		defer s.finished.Store(true)
		for _, f := range s.files {
			unread = errors.Join(unread, s.fill(ctx, f))
		}
	})
	result, err := s.analyse(ctx)
	work.Wait()
	if err = errors.Join(err, unread); err != nil && ctx.Err() == nil {
		term.Notes{W: s.options.Stderr}.Warnf("%s", analysis.OneLine(err.Error()))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report, s.pending = result, false
	if result == nil || unread != nil {
		s.failure = err
	}
}

// fill leaves damage for the analysis to report.
func (s *session) fill(ctx context.Context, f *file) error {
	before := s.filled.Load()
	err := f.overview.Fill(ctx, f.index.All(), func(read *capture.Summary) {
		s.filled.Store(before + read.Samples)
	})
	if errors.Is(err, capture.ErrDamaged) {
		return nil
	}
	return err
}

// analyse returns what replay.Report.Run does.
func (s *session) analyse(ctx context.Context) (*report.Report, error) {
	r := s.options
	r.Stderr = io.Discard // the page shows the progress
	r.UntilSignal = func() (context.Context, func()) { return ctx, func() {} }
	r.Needs = write.Needs{MaxSpans: html.MaxSpans}
	r.Fold = true
	r.Open = func(path string) (capture.Source, error) {
		if i := slices.Index(r.Inputs, path); i >= 0 {
			return s.files[i].index.All(), nil
		}
		// Any other path is a baseline.
		return ingest.Open(path)
	}
	return r.Run()
}

// page describes what is known so far.
func (s *session) page() html.Page {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := html.Page{Report: s.report}
	if s.failure != nil {
		p.Failure = s.failure.Error()
	}
	for _, g := range s.gpus {
		h, whole := g.index.Header(), g.index.Summary
		shown := &html.GPU{
			Label: fmt.Sprint("GPU ", g.device.Index), File: g.path, Index: g.device.Index, XCCs: g.device.XCCs,
			StartNs: h.StartNs, WallOffsetNs: h.WallOffsetNs, Cut: !whole.Complete(), Overview: g.overview,
		}
		if whole.Samples > 0 {
			shown.BeginNs, shown.EndNs = whole.FirstNs-h.StartNs, whole.LastNs-h.StartNs
		}
		if len(s.files) > 1 {
			shown.Label = filepath.Base(g.path) + " " + shown.Label
		}
		if s.report != nil {
			analysed := s.report.Captures[g.recording].GPUs
			same := func(a *analysis.GPU) bool { return a.Index == shown.Index }
			shown.Analysis = analysed[slices.IndexFunc(analysed, same)]
			if len(s.report.Captures) == len(s.files) {
				shown.Label = shown.Analysis.Label
			}
		}
		p.GPUs = append(p.GPUs, shown)
		p.Simulated = p.Simulated || h.Simulated || s.report != nil && s.report.Simulated
	}
	return p
}
