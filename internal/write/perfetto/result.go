package perfetto

import (
	"fmt"
	"iter"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/write/report"
)

// This file has what both formats take from a report, so that they say the same.

// notice is a caveat as a trace shows it: an instant event on a track of its own.
type notice struct {
	job.Caveat
	// ns is its time. Notices lie a little apart, because Perfetto would nest those at one time.
	ns int64
	// title is the caveat's text, after the name of its kernel or range if it has one.
	title string
}

// category is "warning" for a flaw in the data, and otherwise empty.
func (n *notice) category() string {
	if n.Warning {
		return "warning"
	}
	return ""
}

// notices yields the caveats of the run, and then those of its kernels and ranges.
func notices(r *report.Report) iter.Seq[notice] {
	const apartNs = 1000
	return func(yield func(notice) bool) {
		ns := r.Captures[0].StartNs + int64(r.Captures[0].From)
		all := func(subject string, caveats []job.Caveat) bool {
			for _, c := range caveats {
				if !yield(notice{c, ns, subject + c.Text}) {
					return false
				}
				ns += apartNs
			}
			return true
		}
		if !all("", r.Caveats) {
			return
		}
		for _, e := range r.KernelsByName {
			if !all("Kernel "+term.ShortenMiddle(e.ShortName, 100)+": ", e.Caveats) {
				return
			}
		}
		for _, e := range r.Ranges {
			if !all("Range "+term.ShortenMiddle(e.Name, 100)+": ", e.Caveats) {
				return
			}
		}
	}
}

// judgement is what the slice of each call says about its kernel. Either part may be empty.
type judgement struct{ verdict, caveats string }

// judgements returns one for each kernel's name.
func judgements(r *report.Report) map[string]judgement {
	all := map[string]judgement{}
	for i := range r.KernelsByName {
		e := &r.KernelsByName[i]
		all[e.Name] = judgement{string(e.Verdict), e.CaveatWords()}
	}
	return all
}

// turnTracks names a track for each stream of a GPU whose counters take turns, which shows when that
// stream was sampled. It names a stream by the first counters that are its alone.
func turnTracks(h *capture.Header, gpu int) (names []string) {
	const mostCounters = 3
	var streams [][]capture.Counter
	holders := map[string]int{}
	for i := range h.Streams {
		if h.Streams[i].GPU == gpu {
			streams = append(streams, capture.Counters(&h.Streams[i]))
			for _, c := range streams[len(streams)-1] {
				holders[c.Name]++
			}
		}
	}
	for slot := 0; len(streams) > 1 && slot < len(streams); slot++ {
		var own []string
		for _, c := range streams[slot] {
			if holders[c.Name] == 1 && len(own) < mostCounters {
				own = append(own, c.Name)
			}
		}
		names = append(names, strings.TrimSuffix(fmt.Sprintf("turn %d: %s", slot+1, strings.Join(own, ", ")), ": "))
	}
	return names
}
