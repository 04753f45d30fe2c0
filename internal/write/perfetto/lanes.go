package perfetto

import "fmt"

// Further threads and queues share a lane. A slice that fits in none of a lane's rows is cut to fit the last.
const (
	maxLanes = 1024
	maxRows  = 64
	// maxDepth stays under 255, beyond which Perfetto drops nested slices.
	maxDepth = 250
)

type laneKind int32

const (
	threadLane laneKind = iota
	queueLane
	copyLane
	caveatLane
	stepLane
)

// onHost is the gpu of a lane that belongs to none.
const onHost = -1

type laneKey struct {
	// id is that of the thread or the queue.
	id       uint64
	gpu, pid int32
	kind     laneKind
}

func threadKey(pid, tid int) laneKey { return laneKey{gpu: onHost, pid: int32(pid), id: uint64(tid)} }

// lane is the tracks of one thread or queue. Slices of one track may nest, but not cross.
type lane struct {
	parent uint64
	title  string
	rows   []row
}

type row struct {
	track uint64
	// open has the ends of the slices that enclose the present time, the outermost first.
	open []int64
}

func (k *sink) lane(key laneKey) *lane {
	title := [...]string{"Other threads", "Other queues", "Memory copies", "Caveats", "Steps"}[key.kind]
	switch {
	case k.lanes[key] != nil:
		return k.lanes[key]
	case len(k.lanes) >= maxLanes:
		key = laneKey{gpu: key.gpu, kind: key.kind}
	case key.kind == threadLane:
		title = fmt.Sprintf("Process %d, thread %d", key.pid, key.id)
	case key.kind == queueLane:
		title = fmt.Sprintf("Kernels of process %d, queue %d", key.pid, key.id)
	}
	if k.lanes[key] == nil {
		parent := k.parent(key)
		k.lanes[key] = &lane{parent, title, []row{{track: k.track(parent, title)}}}
	}
	return k.lanes[key]
}

func (k *sink) parent(key laneKey) uint64 {
	if key.gpu != onHost {
		return k.gpus[int(key.gpu)].process
	}
	if k.host == 0 {
		k.host = k.group("Host " + k.header.Host)
	}
	return k.host
}

// place returns the track for a slice, and its end. The slices of a lane come in order of their beginnings,
// and only those of a thread nest.
func (k *sink) place(key laneKey, begin, end int64) (uint64, int64) {
	l := k.lane(key)
	for i := 0; ; i++ {
		if i == len(l.rows) {
			l.rows = append(l.rows, row{track: k.track(l.parent, fmt.Sprintf("%s (%d)", l.title, i+1))})
		}
		r := &l.rows[i]
		for len(r.open) > 0 && r.open[len(r.open)-1] <= begin {
			r.open = r.open[:len(r.open)-1]
		}
		if depth := len(r.open); depth > 0 {
			around := r.open[depth-1]
			nests := key.kind == threadLane && end <= around && depth < maxDepth
			if !nests && i < maxRows-1 {
				continue
			}
			end = min(end, around)
		}
		if len(r.open) < maxDepth {
			r.open = append(r.open, end)
		}
		return r.track, end
	}
}
