package doctor

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/pm4"
	"github.com/rocspm/rocspm/spm"
)

// The latency check times round trips between the CPU and a GPU's command processor.
//
//	CPU: t0; ping = n ................................ sees pong == n; t1
//	GPU:        waits for ping >= n; stores its clock; pong = n
//
// The GPU read its clock between t0 and t1, so the fastest rounds also bound the clocks' offset.

// MaxIterations bounds the memory for the rounds' times.
const MaxIterations = 10_000_000

const (
	// batch is the rounds in one submission, after one that is not timed because it includes the
	// submission itself. At 18 dwords each, they must fit the 16,383 that one predicate can cover.
	batch = 500
	// Each word has cache lines of its own, and the GPU's stamps follow them.
	pingAt, pongAt, stampsAt = 0, 256, 512
	// grace is how long a queue that has been let go may take to finish.
	grace = 5 * time.Second
)

// round is one round trip: CLOCK_BOOTTIME around it, and the GPU's clock within it.
type round struct {
	sent, seen int64
	ticks      uint64
}

// court is the memory that both sides play on.
type court struct {
	device     spm.Device
	ping, pong *atomic.Uint32
	stamps     []byte
	packet     [64]byte
	now        func() int64
}

// MeasureLatency plays so many rounds with the first of the device's XCCs, unless ctx ends first. Either
// way it leaves the queue idle.
func MeasureLatency(ctx context.Context, device spm.Device, xccs, iterations int) (*Latency, error) {
	c, err := newCourt(device, xccs, min(iterations, batch)+1)
	if err != nil {
		return nil, err
	}
	rounds := make([]round, 0, iterations+batch)
	for len(rounds) < iterations {
		if rounds, err = c.play(ctx, rounds); err != nil {
			return nil, fmt.Errorf("after %d of %d rounds: %w", len(rounds), iterations, err)
		}
	}
	return summarize(rounds[:iterations], device.TickHz()), nil
}

func newCourt(device spm.Device, xccs, rounds int) (*court, error) {
	memory, address, err := device.Alloc(stampsAt + 8*rounds)
	if err != nil {
		return nil, err
	}
	dwords, err := script(address, xccs, rounds)
	if err != nil {
		return nil, err
	}
	commands, commandsAt, err := device.Alloc(4 * len(dwords))
	if err == nil {
		_, err = binary.Encode(commands, binary.LittleEndian, dwords)
	}
	if err != nil {
		return nil, err
	}
	// Go's clock is read without a system call, and keeps pace with CLOCK_BOOTTIME.
	base, baseNs := steadyPair()
	return &court{
		device: device, stamps: memory[stampsAt:][:8*rounds], packet: aqlprofile.Packet(commandsAt, len(dwords)),
		ping: (*atomic.Uint32)(unsafe.Pointer(&memory[pingAt])),
		pong: (*atomic.Uint32)(unsafe.Pointer(&memory[pongAt])),
		now:  func() int64 { return baseNs + int64(time.Since(base)) },
	}, nil
}

// script returns the GPU's side of the game, for a court at address.
func script(address uint64, xccs, rounds int) ([]uint32, error) {
	var stream pm4.Stream
	for i := range uint32(rounds) {
		stream = append(stream,
			// Not Equal: a large value must be able to end every wait at once.
			pm4.WaitPreemptible{Address: address + pingAt, Compare: pm4.GreaterEqual, Reference: i + 1},
			pm4.CopyClock{Address: address + stampsAt + 8*uint64(i)},
			pm4.WriteMemory{Address: address + pongAt, Data: []uint32{i + 1}})
	}
	dwords, err := stream.Encode()
	if err != nil || xccs == 1 { // AMD sends no predicate to a GPU with one XCC
		return dwords, err
	}
	// If all XCCs played, the fastest would answer and the slowest would overwrite its stamp.
	return append(pm4.Stream{pm4.Predicate{Mask: 1, Dwords: len(dwords)}}, stream...).Encode()
}

// steadyPair reads Go's clock and CLOCK_BOOTTIME as close together as it can.
func steadyPair() (at time.Time, ns int64) {
	best := time.Duration(math.MaxInt64)
	for range 20 {
		before, now := time.Now(), sys.BootNs()
		if took := time.Since(before); took < best {
			best, at, ns = took, before.Add(took/2), now
		}
	}
	return at, ns
}

// play submits one batch, and appends its rounds.
func (c *court) play(ctx context.Context, rounds []round) ([]round, error) {
	c.ping.Store(0)
	c.pong.Store(0)
	letGo := func() { c.ping.Store(math.MaxUint32) }
	defer letGo()
	defer crash.Protect(letGo)()
	timeout := grace
	if deadline, ok := ctx.Deadline(); ok {
		timeout += max(time.Until(deadline), 0)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		err := c.device.Submit(c.packet, timeout)
		done <- err
		if err != nil {
			cancel()
		}
	}()

	first, stopped := len(rounds), error(nil)
	for n := uint32(1); stopped == nil && int(n) <= len(c.stamps)/8; n++ {
		sent := c.now()
		c.ping.Store(n)
		stopped = c.await(ctx, n)
		if stopped == nil && n > 1 {
			rounds = append(rounds, round{sent: sent, seen: c.now()})
		}
	}
	letGo()
	select {
	case err := <-done:
		if err != nil || stopped != nil {
			return rounds, cmp.Or(err, stopped)
		}
	case <-time.After(grace):
		hung := errors.New("the GPU did not finish even with nothing to wait for; see dmesg")
		return rounds, errors.Join(stopped, hung)
	}
	for i := range rounds[first:] {
		rounds[first+i].ticks = binary.LittleEndian.Uint64(c.stamps[8*(i+1):])
	}
	return rounds, nil
}

// await spins until the GPU has answered round n.
func (c *court) await(ctx context.Context, n uint32) error {
	if n == 1 && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for spins := 1; c.pong.Load() < n; spins++ {
		if spins%(1<<14) == 0 {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			runtime.Gosched() // with one core, the submission needs it too
		}
	}
	return nil
}
