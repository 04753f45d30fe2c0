package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

const (
	tickHz = 100e6
	// drift is the fraction by which the GPU's clock runs fast.
	drift = 50e-6
)

// Device is a simulated GPU. It has the methods of spm.Device.
type Device struct {
	config   Config
	now      func() int64
	created  int64
	timeline *timeline
	closed   chan struct{}
	costFile string
	cost     atomic.Int64

	mu               sync.Mutex
	memory           [][]byte
	registers        registers
	locked, acquired bool
	// samplers has one for each program that has been run, since their pools take time to make.
	samplers []*sampler
	streams  []xccStream // one for each XCC
	// rings is the memory of all the streams' rings.
	rings  []byte
	buffer []byte
	used   bool // there has been a start since the last reset

	// Trace takes only this second lock, so that it never waits for a swap. Whatever changes the fields below
	// takes both locks.
	progress sync.Mutex
	sampler  *sampler // nil unless sampling
	origin   int64    // when the workload began: at the first start packet
	traced   int64    // how far Trace has reported, since origin
	stopped  int64    // when sampling last ended, since origin
	meters   meters   // which this second lock alone guards
}

// New returns a simulated GPU. The workload must have passed CheckWorkload.
func New(config Config) *Device {
	d := &Device{config: config, now: config.Now, closed: make(chan struct{}), costFile: os.Getenv(CostVariable)}
	if d.now == nil {
		d.now = sys.BootNs
	}
	d.created = d.now()
	d.registers.values, d.registers.index = map[registerKey]uint32{}, broadcastInstances
	d.Play(config.Workload, config.Faults, config.Shared)
	return d
}

// Play gives a device that has not been used yet another workload, other faults and other shared samples.
func (d *Device) Play(workload string, faults []Fault, shared *sync.Map) {
	d.config.Workload, d.config.Faults, d.config.Shared = workload, faults, shared
	d.timeline = newTimeline(d.config)
}

// lockBoth takes both locks, as anything that may start or end sampling must.
func (d *Device) lockBoth() (unlock func()) {
	d.mu.Lock()
	d.progress.Lock()
	return func() {
		d.progress.Unlock()
		d.mu.Unlock()
	}
}

// faulty reports whether a fault is in effect now.
func (d *Device) faulty(name string) bool {
	if d.origin == 0 {
		return d.config.onset(name) == 0
	}
	return d.now()-d.origin >= d.config.onset(name)
}

// ticks is the GPU's clock some nanoseconds after a host time.
func (d *Device) ticks(ns int64, after float64) uint64 {
	return uint64(d.config.Index+1)<<40 + uint64((float64(ns-d.created)+after)*(tickHz/1e9*(1+drift)))
}

// TickHz returns the nominal rate of the GPU's clock, which is not quite its true rate.
func (d *Device) TickHz() float64 { return tickHz }

// Clock reads both clocks, with the jitter of a read across PCIe.
func (d *Device) Clock() (ticks uint64, ns, errorNs int64, err error) {
	const jitter = 500
	ns = d.now()
	return d.ticks(ns, 0), ns + int64(rand.NewPCG(uint64(ns), 1).Uint64()%(2*jitter)) - jitter, jitter + 10, nil
}

// EnableCounting takes the simulated profiler lock.
func (d *Device) EnableCounting() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.faulty("no-lock"):
		return fmt.Errorf("the simulated profiler lock needs CAP_PERFMON: %w", syscall.EPERM)
	case d.faulty("busy"):
		return fmt.Errorf("another profiler holds the simulated lock; wait for it or stop it: %w", syscall.EBUSY)
	}
	d.locked = true
	return nil
}

// Acquire claims the simulated SPM unit, or resets the one that it has.
func (d *Device) Acquire() error {
	defer d.lockBoth()()
	if d.faulty("no-spm") {
		return fmt.Errorf("the simulated driver has no SPM; install AMD's DKMS amdgpu driver: %w", syscall.EINVAL)
	}
	d.endSampling(d.now())
	d.acquired, d.used, d.buffer = true, false, nil
	for i := range d.streams {
		s := &d.streams[i]
		s.out, s.ring, s.hint = nil, nil, false
	}
	return nil
}

// Release stops the stream and drops whatever the rings hold, as the driver does.
func (d *Device) Release() error {
	defer d.lockBoth()()
	d.endSampling(d.now())
	_ = syscall.Munmap(d.rings) // there may be none
	d.locked, d.acquired, d.streams, d.rings, d.buffer = false, false, nil, nil, nil
	return nil
}

// Close releases the device.
func (d *Device) Close() error {
	select {
	case <-d.closed:
	default:
		close(d.closed)
		d.reportCost()
	}
	return d.Release()
}

// State is what a simulated GPU knows for certain, and a recording can only infer.
type State struct {
	// Held says that the profiler lock or the SPM unit is held.
	Held     bool
	Sampling bool
	Made     []int64 // samples that each XCC put in its ring
	// Lost counts the samples that each XCC had no room for, or dropped.
	Lost []int64
}

// State returns the truth, for tests. The counts last until the device is released.
func (d *Device) State() State {
	d.mu.Lock()
	defer d.mu.Unlock()
	state := State{Held: d.locked || d.acquired, Sampling: d.sampler != nil}
	for _, s := range d.streams {
		state.Made, state.Lost = append(state.Made, s.made), append(state.Lost, s.lost)
	}
	return state
}

func (d *Device) start() error {
	if d.buffer == nil {
		return errors.New("a start before the driver had a buffer")
	}
	if d.used {
		return errors.New("a second start with no reset after the first")
	}
	prog, err := d.registers.program(d.config.Product)
	if err != nil {
		return err
	}
	d.sampler, d.used = d.samplerFor(prog), true
	now := d.now()
	if d.origin == 0 {
		d.origin, d.config.OriginNs = now, now
		if d.timeline.collective {
			d.timeline.keepStep(d.config)
		}
	}
	if d.traced >= d.stopped {
		d.traced = max(d.traced, now-d.origin-longestPause)
	}
	for i := range d.streams {
		// The XCCs start a moment apart, and so sample out of phase.
		d.streams[i].xccPosition = xccPosition{
			last: i == len(d.streams)-1,
			ns:   float64(now-d.origin) + 130*float64(i),
		}
	}
	return nil
}

// samplerFor prepares a program's samples before its time starts to run.
func (d *Device) samplerFor(prog program) *sampler {
	for _, s := range d.samplers {
		if reflect.DeepEqual(s.program, prog) {
			return s
		}
	}
	s := &sampler{
		program: prog, product: d.config.Product, timeline: d.timeline,
		random: rand.NewPCG(uint64(d.config.Index), 1),
		pools:  map[poolKey]*pool{}, shared: cmp.Or(d.config.Shared, &sync.Map{}),
		imbalance: float64(d.config.onset("imbalance")), ghosts: float64(d.config.onset("ghost-cu")),
		corrupt: float64(d.config.onset("high-half")),
		counts:  make([]float64, len(prog.lanes)), prepared: make([]prepared, len(d.timeline.slots)),
	}
	s.shifts = prog.halfShifts()
	for _, slot := range d.timeline.slots {
		s.pool(poolKey{slot.load, s.flawsAt(0, false)})
		s.pool(poolKey{slot.floor, s.flawsAt(0, false)})
	}
	d.samplers = append(d.samplers, s)
	return s
}

func (d *Device) stop() error {
	if d.sampler == nil {
		return nil
	}
	if d.faulty("stop-hangs") {
		return os.ErrDeadlineExceeded
	}
	now := d.now()
	d.advance()
	d.endSampling(now)
	return nil
}

func (d *Device) endSampling(ns int64) {
	if d.sampler != nil {
		d.sampler, d.stopped = nil, ns-d.origin
	}
}
