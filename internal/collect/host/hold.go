package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

// A process that gives way lends a GPU in these steps.
//
//  1. The borrower shows that it may use the GPU (proof.go).
//  2. The lender stops sampling and releases the GPU to the driver. Only then does it free the GPU's socket name.
//  3. The borrower takes the name, and hangs up.
//  4. The lender tries for the name until it is free again, which it also is when the borrower has been killed.
//
// So the name alone says who may program the GPU, at every moment.

const (
	// lendTimeout allows for the stop packet and the release of a GPU that is slow to answer.
	lendTimeout = 20 * time.Second
	// retakePeriod is how often a GPU that another process has is tried for.
	retakePeriod = 250 * time.Millisecond
)

// Hold is one GPU of a Claim. Its owner may program the GPU from Begin to End. When Changed tells, it must look at
// Taker, and End soon if there is one. A nil Hold is that of a GPU which nobody else can want.
type Hold struct {
	claim *Claim
	gpu   GPU
	name  string
	// device is the file that the GPU's users must be able to open, or "" if there is none.
	device  string
	changed chan struct{}

	// listener is nil while another process has the GPU.
	listener io.Closer
	// taker describes the process that has the GPU, or was the last to ask for it.
	taker string
	// borrowers counts those that have asked, and have yet to take the name.
	borrowers int
	inUse     bool
	// retaking is set while a goroutine tries for the name.
	retaking bool
}

// Hold returns that of one of the claim's GPUs, or nil if the claim is nil.
func (c *Claim) Hold(gpu GPU) *Hold {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holds[slices.IndexFunc(c.holds, func(h *Hold) bool { return h.gpu.Node == gpu.Node })]
}

// Changed tells that Taker may have changed.
func (h *Hold) Changed() <-chan struct{} {
	if h == nil {
		return nil
	}
	return h.changed
}

// Taker describes the process that has the GPU or is waiting for it. It returns "" if there is none.
func (h *Hold) Taker() string {
	if h == nil {
		return ""
	}
	h.claim.mu.Lock()
	defer h.claim.mu.Unlock()
	return h.boardTaker()
}

// Begin reports whether the GPU may be programmed. If so, it is not lent until End.
func (h *Hold) Begin() bool {
	if h == nil {
		return true
	}
	h.claim.mu.Lock()
	defer h.claim.mu.Unlock()
	h.inUse = h.boardTaker() == "" && !h.claim.released
	return h.inUse
}

// End says that the driver has the GPU back.
func (h *Hold) End() {
	if h != nil {
		h.update(func() { h.inUse = false })
	}
}

// board returns the holds of all the partitions of this GPU's board. They share one profiler lock, which a borrower
// needs, so none is sampled while any is lent.
func (h *Hold) board() []*Hold {
	node := func(g GPU) kfd.GPU { return kfd.GPU{ID: g.ID, PCI: g.PCI} }
	return slices.DeleteFunc(slices.Clone(h.claim.holds), func(sibling *Hold) bool {
		return !node(h.gpu).SameDevice(node(sibling.gpu))
	})
}

func (h *Hold) boardTaker() string {
	for _, part := range append([]*Hold{h}, h.board()...) {
		if part.listener == nil || part.borrowers > 0 {
			return part.taker
		}
	}
	return ""
}

// update changes the state under the lock, and tells the owners of the board's partitions.
func (h *Hold) update(change func()) {
	c := h.claim
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.holds, h) {
		c.holds = append(c.holds, h)
	}
	change()
	for _, part := range h.board() {
		select {
		case part.changed <- struct{}{}:
		default:
		}
	}
}

// bind takes the GPU's name, if it is free.
func (h *Hold) bind() (err error) {
	h.claim.mu.Lock()
	if h.claim.released {
		err = os.ErrClosed
	} else if h.listener == nil {
		h.listener, err = serveSocket(h.name, h.answer)
	}
	h.claim.mu.Unlock()
	if err == nil {
		h.update(func() {})
	}
	return err
}

// unbind needs the lock.
func (h *Hold) unbind() {
	if h.listener != nil {
		_ = h.listener.Close() // a listener holds no data
		h.listener = nil
	}
}

// waitFor leaves the GPU to its holder, and takes it when it is free.
func (h *Hold) waitFor(holder *other) {
	_ = holder.conn.Close()
	taker := holder.String()
	h.update(func() {
		h.taker = taker
		h.retakeAside()
	})
}

// retakeAside needs the lock.
func (h *Hold) retakeAside() {
	if h.retaking {
		return
	}
	h.retaking = true
	go func() {
		defer crash.Guard()
		for pid := 0; ; {
			time.Sleep(retakePeriod)
			h.claim.mu.Lock()
			h.retaking = h.listener == nil && !h.claim.released
			again, free := h.retaking, h.borrowers == 0
			h.claim.mu.Unlock()
			if !again {
				return
			}
			if !free {
				continue
			}
			if holder, _ := h.take(); holder != nil && holder.conn.PID != pid {
				pid = holder.conn.PID
				h.waitFor(holder)
			} else if holder != nil {
				_ = holder.conn.Close()
			}
		}
	}()
}

// request is what a caller may ask of a holder that gives way, after their introductions.
type request struct {
	// Figures asks for the GPU's live figures, and not for the GPU.
	Figures bool
}

// outcome is the answer to a request.
type outcome struct {
	Refusal string `json:",omitempty"`
	Figures any    `json:",omitempty"`
}

// ask makes a request, with the proof that this process may use the GPU.
func ask(conn *peer, device string, r request, answer *outcome, timeout time.Duration) error {
	if err := conn.Send(r); err != nil {
		return err
	}
	return prove(conn, device, func() error { return conn.Receive(answer, timeout) })
}

var errNotLent = errors.New("does not hand it over")

// borrow returns nil once the holder has freed the GPU's name.
func (h *Hold) borrow(holder *other) error {
	var answer outcome
	err := ask(holder.conn, h.device, request{}, &answer, lendTimeout+answerTimeout)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		answer.Refusal = "it has stopped answering, and may be suspended"
	}
	if answer.Refusal != "" {
		return fmt.Errorf("busy: %v holds it, and %w: %s", holder, errNotLent, answer.Refusal)
	}
	return err
}

func (h *Hold) serveRequest(caller *other) {
	var r request
	if caller.conn.Receive(&r, answerTimeout) != nil {
		return
	}
	switch err := demandProof(caller.conn, h.device); {
	case err != nil:
		_ = caller.conn.Send(outcome{Refusal: err.Error()})
	case r.Figures:
		_ = caller.conn.Send(h.tellFigures())
	case caller.Role < h.claim.mine.Role:
		h.lend(caller)
	}
}

func (h *Hold) lend(borrower *other) {
	taker := borrower.String()
	h.update(func() { h.taker, h.borrowers = taker, h.borrowers+1 })
	defer h.update(func() { h.borrowers-- })
	for deadline := time.Now().Add(lendTimeout); !h.free(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = borrower.conn.Send(outcome{Refusal: "the GPU has stopped answering; see dmesg, and reset it"})
			return
		}
	}
	if borrower.conn.Send(outcome{}) == nil {
		_ = borrower.conn.Receive(new(any), answerTimeout) // until it hangs up
	}
}

// free gives up the name, unless some partition of the board is still in use.
func (h *Hold) free() bool {
	h.claim.mu.Lock()
	defer h.claim.mu.Unlock()
	if slices.ContainsFunc(h.board(), func(part *Hold) bool { return part.inUse }) {
		return false
	}
	h.unbind()
	h.retakeAside()
	return true
}

// Publish lets other users of the GPUs read what figures returns for the GPU of an index. See Figures.
func (c *Claim) Publish(figures func(gpu int) any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.figures = figures
}

func (h *Hold) tellFigures() outcome {
	h.claim.mu.Lock()
	figures := h.claim.figures
	h.claim.mu.Unlock()
	if figures == nil {
		return outcome{Refusal: "it has no figures yet"}
	}
	return outcome{Figures: figures(h.gpu.Index)}
}

// ErrNotHeld is the error of Figures for a GPU that no rocspm holds.
var ErrNotHeld = errors.New("no rocspm holds it")

// Figures fills in reply with what the exporter or the top that holds a GPU has published, and returns its pid.
// The error says why there are no figures.
func Figures(gpu GPU, reply any) (pid int, err error) {
	conn, err := dialSocket(name(gpu, Job{}))
	if err != nil {
		return 0, ErrNotHeld
	}
	defer conn.Close()
	holder, answer := &other{conn: conn}, outcome{Figures: reply}
	if err = conn.Send(introduction{Role: Viewing}); err == nil {
		err = conn.Receive(&holder.introduction, time.Second)
	}
	if err == nil && holder.Role == Recording {
		return 0, fmt.Errorf("%v is recording it", holder)
	}
	if err == nil {
		err = ask(conn, gpu.deviceFile(), request{Figures: true}, &answer, time.Second)
	}
	if err == nil && answer.Refusal != "" {
		err = errors.New(answer.Refusal)
	}
	if err != nil {
		return 0, fmt.Errorf("%v gives no figures: %w", holder, err)
	}
	return conn.PID, nil
}
