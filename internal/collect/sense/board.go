package sense

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/board"
)

const (
	// Period is the least time between two reads of a board.
	Period = time.Duration(capture.ReadingNs)
	// boardsInPeriod is how many boards are read in each Period. Waking for one costs more than its read.
	boardsInPeriod = 4
	// longestPeriod bounds that of a slow driver, and the wait for firmware that has nothing new.
	longestPeriod = 500 * time.Millisecond
	// restFactor is the time between reads over the time that all the boards' reads take. The driver spins while it
	// waits for the firmware, so this keeps them to 0.4% of a core.
	restFactor = 250
	// probePatience is how long the start of a recording waits for a board's first answer.
	probePatience = 500 * time.Millisecond
)

// poller reads one board, on a goroutine of its own, for the taps of its partitions.
type poller struct {
	now func() int64
	// boards counts those that the process reads.
	boards *atomic.Int64
	// wake asks for a read at once.
	wake chan struct{}
	// probed is closed once description and trouble are set.
	probed      chan struct{}
	description capture.Board
	// trouble says why some sensors cannot be read. A file that does not exist is no trouble.
	trouble error

	mu   sync.Mutex
	taps []*Tap
}

func startPoller(open func() *board.Board, now func() int64, boards *atomic.Int64, done <-chan struct{}) *poller {
	boards.Add(1)
	p := &poller{now: now, boards: boards, wake: make(chan struct{}, 1), probed: make(chan struct{})}
	go func() {
		defer crash.Guard()
		b := open()
		p.probe(b)
		p.run(b, done)
	}()
	return p
}

func (p *poller) probe(b *board.Board) {
	defer close(p.probed)
	state, err := b.Probe()
	for tries := 1; board.Passing(err) && tries < 3; tries++ {
		time.Sleep(5 * time.Millisecond)
		state, err = b.Probe()
	}
	if !errors.Is(err, fs.ErrNotExist) {
		p.trouble = err
	}
	p.description = capture.Board{
		Sensors: sensorsOf(&state), PowerCap: b.PowerCap(), NoEnergyCounter: !state.Energy.Known,
	}
}

// run reads the board for as long as any tap is open, and otherwise leaves it alone.
func (p *poller) run(b *board.Board, done <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	// The least of some reads is their cost. The others also waited for a core.
	var costs [16]int64
	for reads := 0; ; {
		select {
		case <-done:
			return
		case <-p.wake:
		case <-timer.C:
		}
		taps := p.openTaps()
		if len(taps) == 0 {
			continue
		}
		before := p.now()
		state, _ := b.Read() // what failed is absent from the state
		after := p.now()
		if ns, known := timeOf(&state, before, after); known {
			for _, t := range taps {
				t.add(moment{ns: ns, State: state}, before)
			}
		}
		costs[reads%len(costs)] = after - before
		reads++
		// Boards are read at multiples of their period, so that the process wakes once for them all.
		period := periodFor(p.boards.Load(), time.Duration(slices.Min(costs[:])))
		timer.Reset(period - time.Duration(after)%period)
	}
}

// periodFor returns the multiple of Period at which to read each of some boards, given the time of one read.
func periodFor(boards int64, cost time.Duration) time.Duration {
	least := time.Duration(boards) * max(Period/boardsInPeriod, cost*restFactor)
	return min((least+Period-1)/Period*Period, longestPeriod)
}

// timeOf returns when a state was taken, given the times around its read. On a busy host those can lie far apart, which
// would move energy from one reading to the next, so the driver's own stamp comes first. That is of no use in a time
// namespace, where it is of another clock.
func timeOf(s *board.State, before, after int64) (ns int64, known bool) {
	const cachedNs = 20e6 // for which the driver may give the same table again
	if ns := int64(s.Stamp.Value); s.Stamp.Known && ns >= before-cachedNs && ns <= after {
		return ns, true
	}
	return before + (after-before)/2, after-before < int64(longestPeriod)
}

// attach takes a tap that has not been used. The tap tells if some sensors, which it expects, stop answering.
func (p *poller) attach(t *Tap, expected capture.SensorSet) {
	t.poller, t.expected = p, expected
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taps = append(p.taps, t)
}

func (p *poller) openTaps() (open []*Tap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.taps {
		if t.isOpen() {
			open = append(open, t)
		}
	}
	return open
}

// poke never waits.
func (p *poller) poke() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
