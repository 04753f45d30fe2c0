package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/table"
)

// member is one recording of a dataset.
type member struct {
	Input
	header  *capture.Header
	summary *capture.Summary
	// size is the bytes of its captures.
	size int64
	// file is the name of its parts.
	file string
	// events is nil until they have been loaded.
	events *table.Events
}

// survey reads what the recordings are, without their samples.
func survey(ctx context.Context, all []Input) ([]*member, error) {
	var members []*member
	for _, r := range all {
		m, err := readMember(ctx, r)
		if err != nil {
			return nil, err
		}
		if len(members) > 0 && m.header.Simulated != members[0].header.Simulated {
			return nil, fmt.Errorf("%s is %s and %s is %s: a dataset cannot hold both",
				members[0].Name, origin(members[0].header.Simulated), m.Name, origin(m.header.Simulated))
		}
		if i := slices.IndexFunc(members, func(other *member) bool { return other.file == m.file }); i >= 0 {
			return nil, fmt.Errorf("%s and %s are the same recording, described in two ways: give one of them",
				members[i].Name, m.Name)
		}
		members = append(members, m)
	}
	return members, nil
}

func origin(simulated bool) string {
	if simulated {
		return "simulated"
	}
	return "measured"
}

func readMember(ctx context.Context, r Input) (*member, error) {
	src, err := r.Open()
	if err != nil {
		return nil, err
	}
	defer src.Close()
	var first capture.ClockPair
	sampled := false
	m := &member{Input: r}
	m.header = src.Header()
	_, m.size = capture.Progress(src)
	m.summary, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if s, ok := record.(*capture.Samples); ok && !sampled {
			first = capture.ClockPair{Ticks: s.StartTicks, Ns: s.Earlier.Ns}
			sampled = s.Count > 0
		}
		return nil
	}), src, nil)
	m.file = fileName(m.header, first)
	return m, capture.UnlessDamage(err)
}
