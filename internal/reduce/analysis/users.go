package analysis

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// maxUsers is how many processes are remembered for a GPU: so many of the application's, and as many others.
const maxUsers = 64

// userLog is the processes that used one GPU.
type userLog struct {
	// before is the last list before the window, and inside has the processes of the lists in it.
	before, inside []capture.Process
}

func (l *userLog) add(u *capture.Users, window capture.Bounds) {
	if u.Ns <= window.FromNs {
		l.before = slices.Clone(u.Processes)
	} else if u.Ns <= window.ToNs {
		l.inside = includeUsers(l.inside, u.Processes)
	}
}

// includeUsers keeps the latest description of each process, since one that has just begun may yet change its name.
func includeUsers(all, more []capture.Process) []capture.Process {
	for _, p := range more {
		at := slices.IndexFunc(all, func(old capture.Process) bool { return old.PID == p.PID })
		if at >= 0 {
			all[at] = p
		} else if len(all) < maxUsers || p.Other && len(all) < 2*maxUsers {
			all = append(all, p)
		}
	}
	return all
}

// findOthers sets a GPU's Users, and tells of those that are not the application's. A queue does not prove that work
// was done, but the counters cannot tell one process from another.
func (l *userLog) findOthers(g *GPU, findings *findingList) {
	g.Users = includeUsers(includeUsers(nil, l.before), l.inside)
	launched := len(g.Capture.Application) > 0 || g.Capture.Simulated
	var others []string
	for i := range g.Users {
		p := &g.Users[i]
		traced := launched && slices.Contains(g.PIDs, p.PID)
		if p.Other = p.Other && !traced; p.Other {
			others = append(others, text.Line(text.CutMiddle(p.String(), 160)))
		}
	}
	if others == nil {
		return
	}
	const most = 3
	if len(others) > most+1 {
		others = append(others[:most], fmt.Sprintf("%d more processes", len(others)-most))
	}
	list := text.List(others)
	if launched {
		findings.add(g.Index, warning("other_users", "Besides the application, %s had the GPU in use. Any work of "+
			"theirs is counted in these figures, and slows the application: record on a GPU of your own.", list))
	} else {
		findings.add(g.Index, note("users", "The work is that of %s.", list))
	}
}
