package credit

import (
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// gapFinder finds the times in which a GPU ran no kernel, and why.
type gapFinder struct {
	table *events.Table
	// gpus is in the order of the header.
	gpus     []idleState
	accounts []*ledger.GapAccount
	// byPair is keyed by the IDs of the names before and after a gap.
	byPair map[[2]events.ID]*ledger.GapAccount

	copies   *spill.Merger[events.Copy]
	nextCopy *spill.Item[events.Copy]
}

// idleState is what a GPU has done since its dispatches so far ended.
type idleState struct {
	// started says that the GPU has had a dispatch of the table, and busy that it has had one of any.
	started, busy bool
	// last is the dispatch that ends last, at sinceNs.
	last    neighbour
	sinceNs int64
	// copyNs is the time after sinceNs in which any memory copy ran. The last of them ends at copyEndNs.
	copyNs, copyEndNs int64
	untraced          audit.Cursor
}

// neighbour is the kernel on one side of a gap.
type neighbour struct {
	// id is that of the name. It is negative for a kernel of Options.Previous.
	id     events.ID
	name   string
	hidden bool
}

func newGapFinder(t *events.Table, previous map[int]capture.Kernel) *gapFinder {
	f := &gapFinder{
		table: t, gpus: make([]idleState, len(t.Header.Devices)), byPair: map[[2]events.ID]*ledger.GapAccount{},
		copies: t.Copies.Sorted(),
	}
	f.nextCopy = f.copies.Next()
	for at, d := range t.Header.Devices {
		if k, ran := previous[d.Index]; ran {
			last := neighbour{id: events.ID(-1 - at), name: symbol.Demangle(k.Name)}
			f.gpus[at] = idleState{busy: true, last: last, sinceNs: k.EndNs}
		}
	}
	return f
}

// add takes the dispatches in order.
func (f *gapFinder) add(d *events.Dispatch) { f.measure(d) }

// measure is add, and returns what came before the dispatch. A gap is counted unless the kernels on both sides of
// it are hidden.
func (f *gapFinder) measure(d *events.Dispatch) Wait {
	wait := Wait{After: events.NoID}
	if d.BeginNs == d.EndNs {
		return wait
	}
	g := &f.gpus[d.Device]
	if !g.started && (!g.busy || g.sinceNs > d.BeginNs) || f.table.Paused(d.Device, g.sinceNs, d.BeginNs) {
		g.sinceNs = d.BeginNs
	} else {
		wait.After, wait.Ns = g.last.id, d.BeginNs-g.sinceNs
	}
	g.started, g.busy = true, true
	for c := f.nextCopy; c != nil && c.Key < d.BeginNs; c = f.nextCopy {
		on := &f.gpus[c.Value.Device]
		on.copyNs += max(0, c.Value.EndNs-max(c.Key, on.copyEndNs, on.sinceNs))
		on.copyEndNs = max(on.copyEndNs, c.Value.EndNs)
		f.nextCopy = f.copies.Next()
	}
	next := neighbour{f.table.NameIDs[d.ID], f.table.Keys[d.ID].Name, d.Hidden}
	if ns := d.BeginNs - g.sinceNs; ns > 0 && (!next.hidden || !g.last.hidden) {
		account, untracedNs := f.between(&g.last, &next), min(g.untraced.Between(g.sinceNs, d.BeginNs), ns)
		if untracedNs > 0 {
			account.Untraced.Observe(untracedNs)
		}
		if wait.cause = causeNumber(g.cause(d)); 2*untracedNs > ns {
			wait.cause = causeNumber(ledger.Untraced)
		}
		if untracedNs < ns {
			account.Observe(ns-untracedNs, g.cause(d))
		}
	}
	if d.EndNs > g.sinceNs {
		g.last, g.sinceNs, g.copyNs = next, d.EndNs, max(0, g.copyEndNs-d.EndNs)
	}
	return wait
}

// cause returns that of the gap which a dispatch ends.
func (g *idleState) cause(d *events.Dispatch) ledger.Cause {
	switch copyNs := g.copyNs - max(0, g.copyEndNs-d.BeginNs); {
	case 2*copyNs > d.BeginNs-g.sinceNs:
		return ledger.Copying
	case d.LaunchNs == 0:
		return ledger.UnknownCause
	case d.LaunchNs > g.sinceNs:
		return ledger.LateLaunch
	}
	return ledger.Queued
}

func (f *gapFinder) between(last, next *neighbour) *ledger.GapAccount {
	pair, after, before := [2]events.ID{last.id, next.id}, last.name, next.name
	if account := f.byPair[pair]; account != nil {
		return account
	}
	if len(f.accounts) >= ledger.MaxGapPairs {
		pair, after, before = [2]events.ID{events.NoID, events.NoID}, events.OtherName, events.OtherName
	}
	if f.byPair[pair] == nil {
		f.byPair[pair] = &ledger.GapAccount{After: after, Before: before}
		f.accounts = append(f.accounts, f.byPair[pair])
	}
	return f.byPair[pair]
}
