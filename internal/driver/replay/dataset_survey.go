package replay

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// member is one capture of a dataset.
type member struct {
	path    string
	size    int64
	header  *capture.Header
	summary *capture.Summary
	name    string          // of its parts
	events  *kernels.Events // once they are loaded
}

// survey reads what the inputs are, without their samples. Of a recording that is given twice it
// keeps the longer copy, as both would count its samples twice.
func survey(ctx context.Context, inputs []string, notes term.Notes) ([]*member, error) {
	var members []*member
	for _, path := range inputs {
		m, err := readMember(ctx, path)
		if err != nil {
			return nil, err
		}
		if len(members) > 0 && m.header.Simulated != members[0].header.Simulated {
			return nil, fmt.Errorf("%s is %s and %s is %s: a dataset cannot hold both",
				members[0].path, origin(members[0].header.Simulated), path, origin(m.header.Simulated))
		}
		i := slices.IndexFunc(members, func(other *member) bool { return other.name == m.name })
		if i < 0 {
			members = append(members, m)
			continue
		}
		if m.summary.Samples > members[i].summary.Samples {
			m, members[i] = members[i], m
		}
		notes.Warnf("%s is left out: it is the same recording as %s.", m.path, members[i].path)
	}
	return members, nil
}

func origin(simulated bool) string {
	if simulated {
		return "simulated"
	}
	return "measured"
}

func readMember(ctx context.Context, path string) (*member, error) {
	m := &member{path: path}
	if info, err := os.Stat(path); err == nil && !info.IsDir() { // Open explains the others
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s cannot be read twice, as a dataset needs: save it to a file", path)
		}
		m.size = info.Size()
	}
	src, err := ingest.Open(path)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	var first capture.ClockPair
	sampled := false
	m.header = src.Header()
	m.summary, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if s, ok := record.(*capture.Samples); ok && !sampled {
			first = capture.ClockPair{Ticks: s.StartTicks, Ns: s.Earlier.Ns}
			sampled = s.Count > 0
		}
		return nil
	}), src, nil)
	m.name = fileName(m.header, first)
	return m, unlessDamage(err)
}
