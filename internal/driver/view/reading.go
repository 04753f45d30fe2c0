package view

import (
	"context"
	"errors"
	"sync"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/html"
)

// This file has the work that goes on in the background, while the page is already served.

// read fills the overviews and makes the report, side by side.
func (s *session) read(ctx context.Context) {
	defer close(s.analysed)
	var work sync.WaitGroup
	var unread error
	work.Go(func() {
		defer crash.Guard()
		defer s.finished.Store(true)
		for _, f := range s.drawn() {
			unread = errors.Join(unread, s.fill(ctx, f))
		}
	})
	whole, lists, err := s.held.Whole(ctx)
	groups := html.NewGroups(whole)
	work.Wait()
	err = errors.Join(err, unread)
	s.warn(ctx, err)
	s.change(func() {
		if s.pending = false; whole == nil || unread != nil {
			s.failure = err
		}
		s.report, s.lists, s.groups = whole, lists, groups
	})
}

func (s *session) change(set func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set()
}

func (s *session) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		term.Notes{W: s.options.Stderr}.Warnf("%s", analysis.OneLine(err.Error()))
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

// outlast tells of each panic, until ctx ends.
func (s *session) outlast(ctx context.Context, panics <-chan error) {
	for {
		select {
		case cause := <-panics:
			s.change(func() { s.faulty = true })
			term.Notes{W: s.options.Stderr}.Warnf("view goes on after a fault of its own. Please report it:")
			_, _ = s.options.Stderr.Write([]byte(cause.Error())) // there is nowhere else to tell
		case <-ctx.Done():
			return
		}
	}
}

// status is how far the reading has come.
type status struct {
	// Filled says that the overviews hold all the samples.
	Filled bool `json:"filled"`
	// Pending says that the page has no analysis yet.
	Pending bool   `json:"pending"`
	Text    string `json:"text"`
}

func (s *session) status() status {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := status{Filled: s.finished.Load(), Pending: s.pending}
	var samples int64
	for _, f := range s.drawn() {
		samples += f.index.Summary.Samples
		if f.overview.Damage() != nil {
			st.Text = "Damaged samples are drawn as not sampled."
		}
	}
	switch {
	case !st.Pending:
	case s.faulty:
		st.Text = "rocspm view met a fault of its own, and may get no further. It has printed the details."
	case !st.Filled:
		share := text.WholePercent(float64(s.filled.Load()) / float64(samples))
		st.Text = "Reading: " + share + ". What is still to come is blank, but can be zoomed into."
	default:
		st.Text = "Working out the verdicts and the kernels…"
	}
	return st
}
