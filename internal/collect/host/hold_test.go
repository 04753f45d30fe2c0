package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/spm"
)

// partitions returns GPUs of a machine that is the test's own. The first two are of one board.
func partitions(t *testing.T) (gpus []GPU) {
	t.Setenv("ROCSPM_SCOPE", t.TempDir())
	t.Setenv("ROCSPM_SIM_MACHINE", "one")
	for i, pci := range []string{"0000:05:00.0", "0000:05:00.1", "0000:06:00.0"} {
		gpus = append(gpus, GPU{GPU: spm.GPU{Index: i, Node: i + 1, ID: uint32(i + 1), PCI: pci, Simulated: true}})
	}
	return gpus
}

func claim(t *testing.T, role Role, gpus ...GPU) *Claim {
	t.Helper()
	c, err := ClaimAs(role, gpus, Job{}, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Release)
	return c
}

// awaitTaker waits until a GPU has a taker, or has none.
func awaitTaker(t *testing.T, h *Hold, taken bool) {
	t.Helper()
	for timeout := time.After(time.Minute); (h.Taker() != "") != taken; {
		select {
		case <-h.Changed():
		case <-timeout:
			t.Fatalf("%v has the taker %q", h.gpu, h.Taker())
		}
	}
}

func TestAGPUIsLentOnlyOnceItsWholeBoardIsReleased(t *testing.T) {
	gpus := partitions(t)
	exporter := claim(t, Exporting, gpus...)
	asked, sibling, apart := exporter.Hold(gpus[0]), exporter.Hold(gpus[1]), exporter.Hold(gpus[2])
	if !asked.Begin() || !sibling.Begin() || !apart.Begin() {
		t.Fatal("the exporter may not begin")
	}
	borrowed := make(chan *Claim, 1)
	go func() {
		c, _ := ClaimGPUs(gpus[:1], Job{}, "")
		borrowed <- c
	}()
	for _, h := range []*Hold{asked, sibling} {
		awaitTaker(t, h, true)
		select {
		case <-borrowed:
			t.Fatalf("it was lent while %v was in use", h.gpu)
		case <-time.After(30 * time.Millisecond):
		}
		h.End()
	}
	borrower := <-borrowed
	if borrower == nil || asked.Begin() || sibling.Begin() || apart.Taker() != "" {
		t.Fatalf("the borrower has %v, and the takers are %q and %q", borrower, sibling.Taker(), apart.Taker())
	}
	if _, err := ClaimGPUs(gpus[:1], Job{}, ""); err == nil || !strings.Contains(err.Error(), "busy") {
		t.Errorf("a second borrower got %v", err)
	}
	borrower.Release()
	awaitTaker(t, sibling, false)
	if !asked.Begin() {
		t.Error("the exporter has not taken it back")
	}
}

func TestEachRoleGivesWayToThoseBeforeIt(t *testing.T) {
	gpu := partitions(t)[0]
	top := claim(t, Viewing, gpu)
	recording := claim(t, Recording, gpu)
	exporter := claim(t, Exporting, gpu)
	if top.Hold(gpu).Begin() || exporter.Hold(gpu).Begin() || !recording.Hold(gpu).Begin() {
		t.Fatal("the recording does not have the GPU to itself")
	}
	recording.Release()
	awaitTaker(t, exporter.Hold(gpu), false)
	if _, err := ClaimAs(Exporting, []GPU{gpu}, Job{}, ""); err == nil || top.Hold(gpu).Begin() {
		t.Errorf("the exporter does not have the GPU to itself: %v", err)
	}
	exporter.Release()
	awaitTaker(t, top.Hold(gpu), false)
}

// A file stands for the render node.
func TestOnlyThoseWhoCanWriteToTheDeviceMayAsk(t *testing.T) {
	rootUID = -1
	defer func() { rootUID = 0 }()
	gpu, dir := partitions(t)[0], t.TempDir()
	device, another := filepath.Join(dir, "renderD128"), filepath.Join(dir, "renderD129")
	for _, path := range []string{device, another} {
		if err := os.WriteFile(path, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	holder := func(c *Claim, device string) *Hold {
		return &Hold{claim: c, gpu: gpu, name: name(gpu, Job{}), device: device, changed: make(chan struct{}, 1)}
	}
	lender := holder(&Claim{mine: introduction{Role: Exporting}}, device)
	if err := lender.bind(); err != nil {
		t.Fatal(err)
	}
	defer lender.claim.Release()
	refused := func(what string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "only to those who can write to "+device) ||
			lender.Taker() != "" {
			t.Errorf("%s: got %v, and the taker %q", what, err, lender.Taker())
		}
	}
	for _, path := range []string{"", another, filepath.Join(dir, "missing")} {
		_, err := holder(&Claim{}, path).take()
		refused(path, err)
	}
	_, err := Figures(gpu, new(any))
	refused("the figures", err)

	// A lock that someone else holds on the whole file proves nothing.
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil || unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) != nil {
		t.Fatal("cannot lock the file:", err)
	}
	_, err = holder(&Claim{}, another).take()
	refused("beside another's lock", err)
	_ = file.Close()

	borrower := holder(&Claim{}, device)
	defer borrower.claim.Release()
	if other, err := borrower.take(); other != nil || err != nil || lender.Taker() == "" {
		t.Errorf("a user of the GPU got %v, %v", other, err)
	}
}
