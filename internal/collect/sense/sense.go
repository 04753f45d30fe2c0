// Package sense finds out what the counters cannot tell: the readings of each GPU's sensors, and the processes that
// use it. Both become records of the recording.
//
// Each board is read on a goroutine of its own, and the processes on one more. Nothing else touches the driver's
// files, so a read that hangs costs only its own figures. The results wait in the Tap of each GPU until the recorder
// flushes it, which it does with each delivery of that GPU's samples.
package sense

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/gpu/board"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

// usersPeriod is the time between two looks at the driver's list of processes.
const usersPeriod = time.Second

// Options describes the recording.
type Options struct {
	// Now reads CLOCK_BOOTTIME.
	Now func() int64
	// Write is given the records, which it may keep, by Tap.Flush.
	Write func(...capture.Record)
	// Launches says that the recorder starts an application, and Ranks that other recorders start more of it.
	Launches, Ranks bool
}

// Node watches the GPUs of one recording. It must be closed.
type Node struct {
	options Options
	done    chan struct{}
	// pollers has one for each board.
	pollers map[string]*poller
	boards  atomic.Int64
	// watcher is nil if all the GPUs are simulated.
	watcher *watcher
	gpus    []watched
}

// watched is a GPU, and the way to its processes.
type watched struct {
	*Tap
	id uint32
	// simulated is nil for a real GPU.
	simulated func() *sim.Device
}

// New must be called before the GPUs are opened. It notes who uses them already.
func New(gpus []host.GPU, o Options) *Node {
	n := &Node{options: o, done: make(chan struct{}), pollers: map[string]*poller{}}
	if len(gpus) > 0 && !gpus[0].Simulated {
		n.watcher = newWatcher(o)
	}
	return n
}

// Add returns the tap of a GPU, and sets the Board of its description. The notes say which sensors cannot be read, and
// why. simulated is nil for a real GPU. Otherwise any goroutine may ask it for the device, or nil if there is none yet.
func (n *Node) Add(gpu host.GPU, simulated func() *sim.Device, description *capture.Device) (*Tap, []capture.Note) {
	t := &Tap{gpu: gpu.Index, now: n.options.Now, write: n.options.Write}
	n.gpus = append(n.gpus, watched{t, gpu.ID, simulated})

	p, first := n.pollerOf(gpu, simulated)
	patience := probePatience
	if !first {
		patience = time.Millisecond
	}
	var found capture.Board
	trouble := errSilent
	if closedWithin(p.probed, patience) {
		found, trouble = p.description, p.trouble
	}
	expected, lost := found.Sensors, "there are no figures of throttling or xGMI"
	if errors.Is(trouble, errSilent) || board.Passing(trouble) {
		// The description cannot change later, so it must have room for whatever the board gives once it is back.
		found.Sensors, found.NoEnergyCounter = capture.AllSensors, false
		lost = "figures of power, temperature and throttling are missing for as long as that lasts"
	}
	if found.Sensors != 0 {
		found.Partitions = gpu.Partitions()
		description.Board = found
		p.attach(t, expected)
	}
	if trouble == nil || !first {
		return t, nil
	}
	return t, []capture.Note{{GPU: gpu.Index, Code: capture.NoteSensors, Text: fmt.Sprintf(
		"%v: %v; %s, and the counters are not affected", gpu, trouble, lost)}}
}

var errSilent = errors.New("its sensors do not answer")

func closedWithin(c <-chan struct{}, patience time.Duration) bool {
	select {
	case <-c:
	case <-time.After(patience):
	}
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pollerOf returns that of a GPU's board, and whether it is new.
func (n *Node) pollerOf(gpu host.GPU, simulated func() *sim.Device) (_ *poller, first bool) {
	key, open := gpu.String(), func() *board.Board { return simulatedBoard(simulated) }
	if simulated == nil {
		folders := gpu.BoardFolders()
		key, open = folders[len(folders)-1], func() *board.Board { return board.Open(folders...) }
	}
	if first = n.pollers[key] == nil; first {
		n.pollers[key] = startPoller(open, n.options.Now, &n.boards, n.done)
	}
	return n.pollers[key], first
}

// Watch begins to follow the processes. Call it after the last Add, and before the application is started.
func (n *Node) Watch() {
	if n.watcher != nil {
		n.watcher.findSelf()
	}
	// A process that is stuck in the kernel can hold up one who reads about it.
	looked := make(chan struct{})
	defer closedWithin(looked, probePatience)
	go func() {
		defer crash.Guard()
		n.listUsers()
		close(looked)
		// An application's first moments decide whether a short run is seen at all.
		for wait := usersPeriod / 8; ; wait = min(2*wait, usersPeriod) {
			select {
			case <-n.done:
				return
			case <-time.After(wait):
				n.listUsers()
			}
		}
	}()
}

func (n *Node) listUsers() {
	var users map[uint32][]capture.Process
	if n.watcher != nil {
		users = n.watcher.users(n.gpus)
	}
	for _, g := range n.gpus {
		if g.simulated != nil {
			g.setUsers(simulatedUsers(g.simulated()))
		} else {
			g.setUsers(users[g.id])
		}
	}
}

// Close ends the goroutines, without waiting for one whose read hangs.
func (n *Node) Close() { close(n.done) }
