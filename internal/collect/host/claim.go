package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// A claim ensures that one recorder at a time programs a GPU. The driver does not ensure it: its check looks
// only at the calling process, and its lock needs a capability that most users lack.

// answerTimeout allows for a holder on a node where all ranks are starting at once.
const answerTimeout = 10 * time.Second

// Role says what a process holds GPUs for. Each role gives way to those before it.
type Role int

// The roles. Recorders tell them to each other, so none may change.
const (
	// Recording never gives way.
	Recording Role = iota
	Exporting
	Viewing
)

// introduction is what two recorders tell each other when both want a GPU.
type introduction struct {
	Job   Job
	Role  Role
	Since time.Time
	// Wants holds the socket names of the GPUs that the recorder means to record.
	Wants []string
	// Channel is where applications send their events. Only the ranks of the same job are told.
	Channel string
}

// Claim is the GPUs that this process holds, or is waiting for.
type Claim struct {
	GPUs []GPU
	// Host is the rank of this job that records a GPU which this one wanted, or -1, and Channel is
	// where that rank takes events from applications.
	Host    int
	Channel string

	mine introduction

	// mu guards the fields below, and the state of each Hold.
	mu    sync.Mutex
	holds []*Hold
	// hosts are the connections to the ranks that record for this one.
	hosts    []io.Closer
	guests   int
	released bool
	// figures is nil until Publish has been called.
	figures func(gpu int) any
}

// ClaimGPUs is ClaimAs for a recording.
func ClaimGPUs(gpus []GPU, job Job, channel string) (*Claim, error) {
	return ClaimAs(Recording, gpus, job, channel)
}

// ClaimAs claims GPUs, in order. One that another rank of the same job holds is left to that rank. One that is held
// in a later role is borrowed, and one that is held in an earlier role is waited for: see Hold. One that is held
// in the same role is an error that says by whom.
func ClaimAs(role Role, gpus []GPU, job Job, channel string) (*Claim, error) {
	c := &Claim{Host: -1, mine: introduction{Job: job, Role: role, Since: time.Now(), Channel: channel}}
	for _, g := range gpus {
		c.mine.Wants = append(c.mine.Wants, name(g, job))
	}
	// theirs lists the GPUs that another rank wants, so that ranks which see the same GPUs elect one recorder
	// for all.
	var theirs []string
	for i, g := range gpus {
		if slices.Contains(theirs, c.mine.Wants[i]) {
			continue
		}
		h := &Hold{claim: c, gpu: g, name: c.mine.Wants[i], device: g.deviceFile(), changed: make(chan struct{}, 1)}
		holder, err := h.take()
		switch {
		case err != nil:
			c.Release()
			return nil, fmt.Errorf("%v: %w", g, err)
		case holder == nil:
		case c.sameJob(holder.conn, holder.introduction):
			c.hosts = append(c.hosts, holder.conn) // it stays open while this rank is a guest
			theirs = append(theirs, holder.Wants...)
			c.Host, c.Channel = holder.Job.Rank, holder.Channel
			continue
		case holder.Role < role:
			h.waitFor(holder)
		default:
			_ = holder.conn.Close()
			c.Release()
			return nil, fmt.Errorf("%v: %w", g, holder.busy())
		}
		c.GPUs = append(c.GPUs, g)
	}
	return c, nil
}

// name is the socket that stands for a GPU. A simulated machine belongs to one process, or to
// one job, unless ROCSPM_SIM_MACHINE names it.
func name(g GPU, job Job) string {
	if !g.Simulated {
		return fmt.Sprintf("gpu/%d", g.Node)
	}
	owner := strconv.Itoa(os.Getpid()) + time.Now().String()
	if shared := os.Getenv("ROCSPM_SIM_MACHINE"); shared != "" {
		owner = shared
	} else if job.Launched {
		owner = job.Key
	}
	return fmt.Sprintf("sim/%s/%d", digest(owner), g.Node)
}

// other is another process that holds a GPU, or wants one. Its introduction is empty if it has not answered.
type other struct {
	introduction
	conn *peer
}

// take tries to claim the GPU, and borrows it from a holder that gives way. It returns nil, nil if it has the GPU.
// Otherwise it returns the holder, whose connection must be closed.
func (h *Hold) take() (*other, error) {
	mine := &h.claim.mine
	for deadline := time.Now().Add(answerTimeout); ; time.Sleep(5 * time.Millisecond) {
		err := h.bind()
		if err == nil {
			return nil, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return nil, fmt.Errorf("cannot claim it: %w; 'ss -xlp | grep rocspm' shows who holds it", err)
		}
		conn, err := dialSocket(h.name)
		if err != nil {
			continue // the holder has just come or gone
		}
		holder := &other{conn: conn}
		if err = conn.Send(mine); err == nil {
			err = conn.Receive(&holder.introduction, time.Until(deadline))
		}
		if err == nil && holder.Role > mine.Role && !h.claim.sameJob(conn, holder.introduction) {
			if err = h.borrow(holder); err == nil {
				defer conn.Close() // until then, the lender leaves the name alone
				deadline = later(deadline, time.Now().Add(time.Second))
				continue
			}
		} else if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return holder, nil
		}
		_ = conn.Close()
		if errors.Is(err, errNotLent) {
			return nil, err
		}
	}
}

func later(a, b time.Time) time.Time { return a.Add(max(b.Sub(a), 0)) }

func (c *Claim) sameJob(conn *peer, other introduction) bool {
	job := c.mine.Job
	same := other.Job.Rank == job.Rank && other.Job.Task == job.Task
	return conn.UID == os.Getuid() && job.Launched && other.Job.Key == job.Key && other.Role == c.mine.Role && !same
}

// user names the owner of the process.
func (o *other) user() string {
	if u, err := user.LookupId(strconv.Itoa(o.conn.UID)); err == nil {
		return "user " + u.Username
	}
	return "uid " + strconv.Itoa(o.conn.UID)
}

func (o *other) String() string {
	return fmt.Sprintf("the rocspm with pid %d (%s)", o.conn.PID, o.user())
}

func (o *other) busy() error {
	who := o.user()
	if o.Job.Launched {
		who += fmt.Sprintf(", rank %d", o.Job.Rank)
	}
	if o.Since.IsZero() {
		who += ", not answering"
	} else {
		who += ", since " + o.Since.Local().Format(time.DateTime)
	}
	return fmt.Errorf("busy: the rocspm with pid %d holds it (%s); wait for it, choose another with --device, "+
		"or have its owner run 'rocspm ctl stop --pid %[1]d'", o.conn.PID, who)
}

// answer introduces this recorder to another. A rank of the same job then counts as a guest, whose application
// runs on these GPUs, until it disconnects. Anyone else may go on to make a request.
func (h *Hold) answer(conn *peer) {
	c, caller := h.claim, &other{conn: conn}
	if conn.Receive(&caller.introduction, answerTimeout) != nil {
		return
	}
	if !c.sameJob(conn, caller.introduction) {
		job := Job{Launched: c.mine.Job.Launched, Rank: c.mine.Job.Rank}
		err := conn.Send(introduction{Job: job, Role: c.mine.Role, Since: c.mine.Since})
		if err == nil && c.mine.Role != Recording {
			h.serveRequest(caller)
		}
		return
	}
	c.count(+1)
	defer c.count(-1)
	if conn.Send(c.mine) == nil {
		_, _ = io.Copy(io.Discard, conn) // until it ends
	}
}

func (c *Claim) count(change int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.guests += change
	return c.guests
}

// Guests returns how many other ranks are running an application on these GPUs.
func (c *Claim) Guests() int { return c.count(0) }

// Release gives up the GPUs, and tells the rank that records for this one that it has ended.
func (c *Claim) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.holds {
		h.unbind()
	}
	for _, host := range c.hosts {
		_ = host.Close() // nothing is buffered
	}
	c.hosts, c.released = nil, true
}
