package sense

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

const (
	// lastPatience is how long the end of sampling waits for its last reading.
	lastPatience = 100 * time.Millisecond
	// maxWaiting is the most records that wait for Flush. More come only if the GPU has stopped delivering.
	maxWaiting = 1 << 12
)

// Tap gathers the records of one GPU while that is sampled. Any goroutine may call it.
type Tap struct {
	gpu   int
	now   func() int64
	write func(...capture.Record)
	// flushing is held while write is called, which may take long. The poller never waits for it.
	flushing sync.Mutex
	// poller is nil if the board has no sensor.
	poller *poller
	// expected is the sensors that answered at first.
	expected capture.SensorSet

	mu   sync.Mutex
	open bool
	// from is where the next reading begins, or nil until the board has been read.
	from *moment
	// heardNs is when the tap was opened, or last got all its sensors. told is set once their silence has a note.
	heardNs int64
	told    bool
	// closing, if it is not nil, is closed by the first read that begins after closingNs.
	closing   chan struct{}
	closingNs int64
	waiting   []capture.Record

	// users is the latest list of the GPU's processes, and listed is the last that was recorded.
	users, listed []capture.Process
}

// Open begins the readings. Call it once sampling has begun.
func (t *Tap) Open() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open, t.from, t.heardNs = true, nil, t.now()
	t.list(t.users)
	if t.poller != nil {
		t.poller.poke()
	}
}

// Around calls stop, which ends the sampling, and ends the readings at the same time. It then calls Flush.
// It never delays stop, and afterwards waits only briefly for a board that does not answer.
func (t *Tap) Around(stop func() error) error {
	var last chan struct{}
	t.mu.Lock()
	if t.open && t.poller != nil {
		last = make(chan struct{})
		t.closing, t.closingNs = last, t.now()
		t.poller.poke()
	}
	t.mu.Unlock()
	err := stop()
	if last != nil {
		select {
		case <-last:
		case <-time.After(lastPatience):
		}
	}
	t.mu.Lock()
	t.open, t.closing = false, nil
	t.list(nil)
	t.mu.Unlock()
	t.Flush()
	return err
}

// Flush passes on the records that have come since its last call, in order.
func (t *Tap) Flush() {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	if records := t.take(); len(records) > 0 {
		t.write(records...)
	}
}

func (t *Tap) take() []capture.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open && t.expected != 0 && !t.told && t.now()-t.heardNs > capture.LongestReadingNs {
		t.told = true
		t.keep(&capture.Note{GPU: t.gpu, Code: capture.NoteSensors, Text: fmt.Sprintf("some sensors of GPU %d "+
			"stopped answering, so their figures leave out that time; the counters are not affected", t.gpu)})
	}
	records := t.waiting
	t.waiting = nil
	return records
}

func (t *Tap) keep(record capture.Record) {
	if len(t.waiting) < maxWaiting {
		t.waiting = append(t.waiting, record)
	}
}

func (t *Tap) isOpen() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open
}

// add takes the result of a read that began at some time.
func (t *Tap) add(to moment, beganNs int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.open {
		return
	}
	last := t.closing != nil && beganNs >= t.closingNs
	if last {
		close(t.closing)
		t.open, t.closing = false, nil
	}
	if sensorsOf(&to.State)&t.expected == t.expected {
		t.heardNs = to.ns
	}
	if t.from == nil || to.ns-t.from.ns > capture.LongestReadingNs {
		t.from = &to
		return
	}
	// Another partition may have asked for this read, just after the last.
	length := time.Duration(to.ns - t.from.ns)
	to.behind = stale(t.from, &to)
	if length <= 0 || !last && (length < Period/2 || to.behind && length < longestPeriod) {
		return
	}
	if r := between(t.gpu, t.from, &to); r.Present() != 0 {
		t.keep(r)
	}
	t.from = &to
}

// Users returns the processes that use the GPU now, whether or not it is sampled. The caller must not change them.
func (t *Tap) Users() []capture.Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.users
}

func (t *Tap) setUsers(users []capture.Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users = users; t.open {
		t.list(users)
	}
}

// list records some processes as the GPU's, if that is a change.
func (t *Tap) list(users []capture.Process) {
	if !slices.Equal(users, t.listed) {
		t.listed = users
		t.keep(&capture.Users{GPU: t.gpu, Ns: t.now(), Processes: append([]capture.Process{}, users...)})
	}
}
