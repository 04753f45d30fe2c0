package doctor

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/known"
	"github.com/rocspm/rocspm/internal/gpu/rocm"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/spm"
)

// This file is the application that a verification records: rocspm itself, in a child process.

// KernelsCommand is the hidden command of rocspm that calls RunKernels.
const KernelsCommand = "run-kernels"

const (
	// batchTimeout bounds the wait for a batch of kernels, which takes some milliseconds.
	batchTimeout = 2 * time.Second
	// childTimeout ends the child even if it is stuck in AMD's runtime. The driver then frees all that it held.
	childTimeout = 30 * time.Second
)

// kernelsCommand returns the command line of the child. It goes through the dynamic loader, so that a rocspm with a
// file capability runs without it, as an application does. With it, the loader would ignore LD_PRELOAD.
func kernelsCommand(gpu int, program string) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	loader, err := throughLoader(self)
	return append(loader, KernelsCommand, "--gpu", strconv.Itoa(gpu), program), err
}

// throughLoader returns the start of a command line on which a dynamic loader runs rocspm.
func throughLoader(self string) ([]string, error) {
	file, err := elf.Open(self)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	i := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if i >= 0 {
		loader, err := io.ReadAll(file.Progs[i].Open())
		return []string{strings.TrimRight(string(loader), "\x00"), self}, err
	}
	// This process was itself started through a loader, which took its own arguments off the front.
	line, err := os.ReadFile("/proc/self/cmdline")
	words := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	return append([]string{self}, words[1:max(len(words)-len(os.Args), 0)+1]...), err
}

// RunKernels runs a program of package known on the GPU that has an index, and writes it as JSON, with its results.
// It must itself run under the in-app library, for a recorder that is paused.
func RunKernels(w io.Writer, index int, name string) error {
	defer time.AfterFunc(childTimeout, func() {
		defer crash.Guard()
		fmt.Fprintf(os.Stderr, "rocspm: the ROCm runtime did not answer within %v\n", childTimeout)
		os.Exit(1)
	}).Stop()
	resume, noResume := sys.Find("roctxProfilerResume")
	pause, noPause := sys.Find("roctxProfilerPause")
	if noResume != nil || noPause != nil {
		return errors.New("the in-app library is not loaded; 'rocspm doctor --verify' runs this command with it")
	}
	r, err := newRunner(index, name)
	if err != nil {
		return err
	}
	for _, batch := range r.program.Unsampled {
		r.run(batch)
	}
	if r.err == nil {
		resume.Call(0)
		time.Sleep(known.Rest)
		for _, batch := range r.program.Sampled {
			r.run(batch)
			time.Sleep(known.Rest)
		}
		pause.Call(0)
	}
	return errors.Join(r.err, r.launcher.Close(), json.NewEncoder(w).Encode(r.program))
}

// runner launches the batches of a program. After an error it launches nothing more.
type runner struct {
	launcher *rocm.Launcher
	program  *known.Program
	buffer   uint64
	// slots is the host memory that no launch has used yet, and address is where the GPU sees it. No slot is used
	// twice, so no cache can hold stale arguments.
	slots   []byte
	address uint64
	err     error
}

func newRunner(index int, name string) (*runner, error) {
	gpus, err := spm.GPUs()
	nodes, _ := kfd.GPUs() // it fails only where spm.GPUs has
	if err != nil {
		return nil, err
	} else if index < 0 || index >= min(len(gpus), len(nodes)) {
		return nil, fmt.Errorf("there is no GPU %d", index)
	}
	code, err := known.CodeObject(nodes[index].Target)
	if err != nil {
		return nil, err
	}
	r := &runner{}
	if r.launcher, err = rocm.NewLauncher(nodes[index], code); err != nil {
		return nil, err
	}
	if r.program, err = known.NewProgram(name, gpus[index].Product, r.launcher.TickHz()); err == nil {
		r.buffer, err = r.launcher.AllocOnDevice(r.program.BufferBytes)
	}
	if err == nil {
		r.slots, r.address, err = r.launcher.Alloc(known.SlotBytes * len(slices.Concat(r.program.Batches()...)))
	}
	if err != nil {
		return nil, errors.Join(err, r.launcher.Close())
	}
	return r, nil
}

func (r *runner) run(batch known.Batch) {
	if r.err != nil {
		return
	}
	slots, dispatches := r.slots, make([]rocm.Dispatch, len(batch))
	for i := range batch {
		l := &batch[i]
		l.Prepare(r.slots, r.address, r.buffer, r.program.BufferBytes)
		dispatches[i] = rocm.Dispatch{
			Kernel: l.Kernel, Groups: l.Groups, WorkgroupSize: known.WorkgroupSize,
			Arguments: r.address, ArgumentBytes: known.ArgumentBytes,
		}
		r.slots, r.address = r.slots[known.SlotBytes:], r.address+known.SlotBytes
	}
	if err := r.launcher.Run(dispatches, batchTimeout); err != nil {
		r.err = fmt.Errorf("running %s: %w", batch[len(batch)-1].Kernel, err)
		return
	}
	for i := range batch {
		batch[i].Collect(slots[i*known.SlotBytes:])
	}
}
