package ledger

import (
	"regexp"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Ledger is the accounts of one or more recordings. The zero Ledger is empty, and ready for Add.
type Ledger struct {
	events.Quality
	Selection Selection

	books []*book
	gaps  gapBook
}

// Selection is what was asked of the events. It lets a Result explain why it is empty.
type Selection struct {
	// Filter and Range are as in events.Options. RangeFound says that some range matched Range.
	Filter, Range *regexp.Regexp
	RangeFound    bool
	// Gaps says that the gaps between kernels were asked for.
	Gaps bool
}

// book is the accounts of one recording.
type book struct {
	layout   *Layout
	accounts []*Account
	// catalog numbers accounts. It is nil while they are just those of one other ledger, which the book
	// shares and must not change. Merging many captures therefore copies no account.
	catalog *events.Catalog
}

// New returns the ledger of one recording. It keeps the accounts, which must not change afterwards.
func New(layout *Layout, accounts []*Account, gaps []*GapAccount) *Ledger {
	for _, a := range accounts {
		a.layout = layout
	}
	l := &Ledger{books: []*book{{layout: layout, accounts: accounts}}}
	l.gaps.add(gaps)
	return l
}

// Add adds another ledger, which stays as it is. Recordings are told apart by the address of their header:
// the accounts of one are joined by key, within the limits of a catalog, and those of different ones are
// kept side by side. The Selection becomes that of other.
func (l *Ledger) Add(other *Ledger) {
	l.Quality.Add(&other.Quality)
	l.Selection = other.Selection
	l.gaps.add(other.gaps.accounts)
	for _, more := range other.books {
		at := slices.IndexFunc(l.books, func(b *book) bool { return b.layout.Header == more.layout.Header })
		if at < 0 && more.catalog == nil {
			l.books = append(l.books, new(*more))
			continue
		}
		if at < 0 {
			at, l.books = len(l.books), append(l.books, &book{layout: more.layout})
		}
		accounts, notes := more.final()
		l.books[at].add(accounts)
		l.AddNotes(notes...)
	}
}

func (b *book) add(accounts []*Account) {
	if b.catalog == nil {
		accounts = slices.Concat(b.accounts, accounts)
		b.catalog, b.accounts = events.NewCatalog(), nil
	}
	for _, a := range accounts {
		id := b.catalog.Find(a.Key)
		if int(id) == len(b.accounts) {
			b.accounts = append(b.accounts, &Account{Key: b.catalog.Key(id), layout: b.layout})
		}
		b.accounts[id].add(a)
	}
}

// final returns the accounts under the names to show, with notes that say which names were joined.
func (b *book) final() (accounts []*Account, notes []string) {
	if b.catalog != nil {
		notes = b.catalog.Notes()
	}
	if len(notes) == 0 {
		return b.accounts, nil
	}
	joined := map[events.Key]*Account{}
	for id, a := range b.accounts {
		key := b.catalog.Key(events.ID(id))
		if joined[key] == nil {
			joined[key] = &Account{Key: key, layout: b.layout}
			accounts = append(accounts, joined[key])
		}
		joined[key].add(a)
	}
	return accounts, notes
}

// contents returns the accounts of all the recordings, and the notes.
func (l *Ledger) contents() ([]*Account, []string) {
	var all []*Account
	told := events.Quality{Notes: slices.Clone(l.Notes)}
	for _, b := range l.books {
		accounts, notes := b.final()
		all = append(all, accounts...)
		told.AddNotes(notes...)
	}
	return all, told.Notes
}

// Empty reports whether the ledger has no event, not even a dropped one.
func (l *Ledger) Empty() bool {
	ended := func(a *Account) bool { return a.Durations.Count > 0 }
	return l.Unrecorded+l.Dropped == 0 &&
		!slices.ContainsFunc(l.books, func(b *book) bool { return slices.ContainsFunc(b.accounts, ended) })
}

// Forget drops all that the samples of a GPU were credited with. It is for a GPU whose counters turn out
// not to have counted. gpu is a Device.Index.
func (l *Ledger) Forget(gpu int) {
	for _, b := range l.books {
		ofGPU := func(c Credit) bool { return b.layout.Header.Streams[c.Stream].GPU == gpu }
		b.accounts = slices.Clone(b.accounts) // They may be shared with another ledger.
		for i, a := range b.accounts {
			kept := *a
			kept.Credits = slices.DeleteFunc(slices.Clone(a.Credits), ofGPU)
			if a.GPU == gpu {
				kept.Folds = nil
			}
			b.accounts[i] = &kept
		}
	}
}

// KernelTime is the calls of one kernel name on one GPU.
type KernelTime struct {
	// GPU is a Device.Index.
	GPU int
	// Name is demangled. Past the limit on names, it is a pattern or events.OtherName.
	Name              string
	Calls, DurationNs int64
}

// KernelTimes returns an item for each kernel name on each GPU, in order of first appearance. It includes the
// kernels that the filters hide. GPUs are told apart only by index, so it is for the ledger of one recording.
func (l *Ledger) KernelTimes() (times []KernelTime) {
	accounts, _ := l.contents()
	ran := keep(accounts, func(a *Account) bool { return a.Kind == events.Kernel && a.active() })
	for _, same := range partition(ran, func(a *Account) KernelTime { return KernelTime{GPU: a.GPU, Name: a.Name} }) {
		t := KernelTime{GPU: same[0].GPU, Name: same[0].Name}
		for _, a := range same {
			t.Calls, t.DurationNs = t.Calls+a.Durations.Count, t.DurationNs+a.Durations.SumNs
		}
		times = append(times, t)
	}
	return times
}

// keep returns a new list of the accounts that are wanted.
func keep(accounts []*Account, wanted func(*Account) bool) []*Account {
	return slices.DeleteFunc(slices.Clone(accounts), func(a *Account) bool { return !wanted(a) })
}
