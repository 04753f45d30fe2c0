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
	// roundsPerBatch is the number of timed rounds in one submission. One more comes first, and is not timed
	// because it includes the submission itself. At 18 dwords each, they must fit in the 16,383 dwords that one
	// predicate can cover.
	roundsPerBatch = 500
	// These are offsets in the shared memory. They keep ping, pong and the timestamps in separate cache lines.
	pingAt, pongAt, timestampsAt = 0, 256, 512
	// drainTimeout is how long the queue may take to finish once all of its waits have been ended.
	drainTimeout = 5 * time.Second
)

// round is one round trip.
type round struct {
	// sent and seen are CLOCK_BOOTTIME when the CPU wrote the ping and when it saw the pong.
	sent, seen int64
	// ticks is the GPU's clock between the two.
	ticks uint64
}

// pingPong holds the memory that the CPU and the GPU share, and the packet that runs the GPU's commands.
type pingPong struct {
	device     spm.Device
	ping, pong *atomic.Uint32
	timestamps []byte
	packet     [64]byte
	now        func() int64
}

// MeasureLatency times a number of round trips with the device's first XCC. It stops early if ctx ends, and in
// either case it leaves the queue idle.
func MeasureLatency(ctx context.Context, device spm.Device, xccs, iterations int) (*Latency, error) {
	c, err := newPingPong(device, xccs, min(iterations, roundsPerBatch)+1)
	if err != nil {
		return nil, err
	}
	rounds := make([]round, 0, iterations+roundsPerBatch)
	for len(rounds) < iterations {
		if rounds, err = c.runBatch(ctx, rounds); err != nil {
			return nil, fmt.Errorf("after %d of %d rounds: %w", len(rounds), iterations, err)
		}
	}
	return summarize(rounds[:iterations], device.TickHz()), nil
}

func newPingPong(device spm.Device, xccs, rounds int) (*pingPong, error) {
	memory, address, err := device.Alloc(timestampsAt + 8*rounds)
	if err != nil {
		return nil, err
	}
	dwords, err := gpuCommands(address, xccs, rounds)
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
	base, baseNs := readBothClocks()
	return &pingPong{
		device: device, timestamps: memory[timestampsAt:][:8*rounds],
		packet: aqlprofile.Packet(commandsAt, len(dwords)),
		ping:   (*atomic.Uint32)(unsafe.Pointer(&memory[pingAt])),
		pong:   (*atomic.Uint32)(unsafe.Pointer(&memory[pongAt])),
		now:    func() int64 { return baseNs + int64(time.Since(base)) },
	}, nil
}

// gpuCommands returns the GPU's side of the exchange, for shared memory at the given address.
func gpuCommands(address uint64, xccs, rounds int) ([]uint32, error) {
	var stream pm4.Stream
	for i := range uint32(rounds) {
		stream = append(stream,
			// The comparison is >= and not ==, so that one large value can end every wait at once.
			pm4.WaitPreemptible{Address: address + pingAt, Compare: pm4.GreaterEqual, Reference: i + 1},
			pm4.CopyClock{Address: address + timestampsAt + 8*uint64(i)},
			pm4.WriteMemory{Address: address + pongAt, Data: []uint32{i + 1}})
	}
	dwords, err := stream.Encode()
	if err != nil || xccs == 1 { // AMD sends no predicate to a GPU with one XCC
		return dwords, err
	}
	// If every XCC ran the commands, the fastest would answer and the slowest would overwrite its timestamp.
	return append(pm4.Stream{pm4.Predicate{Mask: 1, Dwords: len(dwords)}}, stream...).Encode()
}

// readBothClocks reads Go's clock and CLOCK_BOOTTIME as close together as it can.
func readBothClocks() (at time.Time, ns int64) {
	best := time.Duration(math.MaxInt64)
	for range 20 {
		before, now := time.Now(), sys.BootNs()
		if took := time.Since(before); took < best {
			best, at, ns = took, before.Add(took/2), now
		}
	}
	return at, ns
}

// runBatch submits one batch, and appends its rounds.
func (c *pingPong) runBatch(ctx context.Context, rounds []round) ([]round, error) {
	c.ping.Store(0)
	c.pong.Store(0)
	endWaits := func() { c.ping.Store(math.MaxUint32) }
	defer endWaits()
	defer crash.Protect(endWaits)()
	timeout := drainTimeout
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
	for n := uint32(1); stopped == nil && int(n) <= len(c.timestamps)/8; n++ {
		sent := c.now()
		c.ping.Store(n)
		stopped = c.await(ctx, n)
		if stopped == nil && n > 1 {
			rounds = append(rounds, round{sent: sent, seen: c.now()})
		}
	}
	endWaits()
	select {
	case err := <-done:
		if err != nil || stopped != nil {
			return rounds, cmp.Or(err, stopped)
		}
	case <-time.After(drainTimeout):
		hung := errors.New("the GPU did not finish even with nothing to wait for; see dmesg")
		return rounds, errors.Join(stopped, hung)
	}
	for i := range rounds[first:] {
		rounds[first+i].ticks = binary.LittleEndian.Uint64(c.timestamps[8*(i+1):])
	}
	return rounds, nil
}

// await spins until the GPU has answered round n.
func (c *pingPong) await(ctx context.Context, n uint32) error {
	if n == 1 && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for spins := 1; c.pong.Load() < n; spins++ {
		if spins%(1<<14) == 0 {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			runtime.Gosched() // on one core, the goroutine that submits has to run too
		}
	}
	return nil
}
