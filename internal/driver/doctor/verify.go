package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/internal/collect/plan"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/record"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/known"
	"github.com/rocspm/rocspm/internal/gpu/rocm"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/internal/ingest"
)

// Verification is the recordings of kernels whose work is known.
type Verification struct {
	// Others is the most other processes that had a queue on the GPU, or -1 if the driver does not tell.
	Others int    `json:"other_processes"`
	Passes []Pass `json:"passes"`
}

// Pass is one recording of one program of kernels.
type Pass struct {
	Name string `json:"name"`
	// Program has the results that the kernels left. It is nil if the child did not come that far.
	Program *known.Program `json:"program"`
	// Recorded says that there is a Capture. Like the self-test's, it is anonymous.
	Recorded bool   `json:"recorded"`
	Capture  []byte `json:"-"`
	// Failure is what the recorder and the child said, if either failed.
	Failure string `json:"failure,omitempty"`
}

// The names of the passes. Bundles hold them, so none may change.
const (
	defaultPass   = "default"
	flopsPass     = "flops"
	positionsPass = "positions"
	unlockedPass  = "unlocked"
)

// passPlan says what a pass runs and which counters it records.
type passPlan struct {
	name, program string
	layout        func(counters.Product) (*aqlprofile.Layout, error)
}

// passes are taken in turn, because their counters do not fit at once.
var passes = []passPlan{
	{defaultPass, known.Everything, layoutOf()},
	{flopsPass, known.Arithmetic, layoutOf("matrix_flops_f16,matrix_flops_bf16,vector_flops_f32,occupancy,gpu_busy")},
	{positionsPass, known.Load, testLayout},
	{unlockedPass, known.Counting, layoutOf()},
}

// layoutOf plans counters as 'record -e' does, or as record does by default.
func layoutOf(events ...string) func(counters.Product) (*aqlprofile.Layout, error) {
	return func(p counters.Product) (*aqlprofile.Layout, error) {
		planned, err := plan.Request{Events: events}.Plan(p, 0)
		if err != nil {
			return nil, err
		}
		return planned.Layouts[0], nil
	}
}

// verifier gathers the evidence of a verification.
type verifier struct {
	machine host.Options
	// usersBefore has, by index, how many processes had a queue on each GPU before this one could have any.
	usersBefore []int
	// record is record.Run, except in tests.
	record func(record.Config) (int, error)
}

func newVerifier(machine host.Options) *verifier {
	v := &verifier{machine: machine, record: record.Run}
	if machine.Simulate == "" {
		nodes, _ := kfd.GPUs() // Examine tells of a failure
		for _, node := range nodes {
			v.usersBefore = append(v.usersBefore, node.Users())
		}
	}
	return v
}

// run takes the self-test, and then the passes. It goes no further than the first that fails, since a GPU that
// misbehaves should be given nothing more to do.
func (v *verifier) run(ctx context.Context, gpu host.GPU) (*Evidence, error) {
	if !gpu.Simulated {
		if _, err := inapp.Library(); err != nil {
			return nil, fmt.Errorf("kernels cannot be traced: %w; --self-test needs no library", err)
		}
	}
	idle, err := v.playing(gpu, cmp.Or(v.machine.Workload, "idle"))
	if err != nil {
		return nil, err
	}
	e, err := SelfTest(ctx, idle)
	if err != nil {
		return nil, err
	}
	e.Verification = &Verification{Others: v.others(gpu)}
	failure := e.Failure
	for _, planned := range passes {
		if failure != "" || planned.name == unlockedPass && !e.Locked { // then the default pass had no lock
			break
		}
		layout, err := planned.layout(gpu.Product)
		if err != nil {
			return nil, err
		}
		pass, err := v.take(gpu, planned, layout)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return nil, err
		}
		e.Packets += fmt.Sprintf("\nthe pass %s\n%s", planned.name, disassemble(layout))
		e.Verification.Passes, failure = append(e.Verification.Passes, pass), pass.Failure
		e.Verification.Others = max(e.Verification.Others, v.others(gpu))
	}
	return e, nil
}

// others returns how many other processes have a queue on the GPU, or -1 if that is not known. The driver lists
// them by ids that mean nothing in a container, so they can only be counted.
func (v *verifier) others(gpu host.GPU) int {
	if gpu.Simulated {
		if cmp.Or(v.machine.Workload, "idle") == "idle" {
			return 0
		}
		return 1
	}
	nodes, _ := kfd.GPUs()
	if gpu.Index >= min(len(nodes), len(v.usersBefore)) || v.usersBefore[gpu.Index] < 0 {
		return -1
	}
	// The runtime keeps a queue in this process, and the driver lists a child for a moment after its end.
	before, now := v.usersBefore[gpu.Index], nodes[gpu.Index].Users()-1
	for try := 0; now > before && try < 10; try++ {
		time.Sleep(50 * time.Millisecond)
		now = nodes[gpu.Index].Users() - 1
	}
	return max(before, now)
}

// playing returns a simulated GPU with another workload and more faults. A real one it returns as it is.
func (v *verifier) playing(gpu host.GPU, workload string, faults ...string) (host.GPU, error) {
	if !gpu.Simulated {
		return gpu, nil
	}
	machine := v.machine
	machine.Workload, machine.Faults = workload, slices.Concat(machine.Faults, faults)
	return machine.One()
}

// take records one pass. It returns an error only if no recording could be tried.
func (v *verifier) take(gpu host.GPU, planned passPlan, layout *aqlprofile.Layout) (pass Pass, err error) {
	folder, err := os.MkdirTemp("", "rocspm-verify-")
	if err != nil {
		return pass, fmt.Errorf("%w; set TMPDIR to a folder that you can write to", err)
	}
	defer os.RemoveAll(folder)
	var stdout, stderr bytes.Buffer
	config := record.Config{
		Layouts: map[int][]*aqlprofile.Layout{gpu.Index: {layout}},
		Outputs: []string{filepath.Join(folder, planned.name+".spm")}, MaxSize: maxMemberSize / 2,
		Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, NoSummary: true,
	}
	var faults []string
	if planned.name == unlockedPass {
		faults = []string{"no-lock"}
		defer rocm.ForgoLock()()
	}
	pass.Name = planned.name
	if gpu.Simulated {
		pass.Program, config.Schedule.Duration, err = sim.PlayKnown(planned.program, gpu.Product)
	} else {
		app.HandOver = false // This process has yet to print its findings.
		// The child resumes the recording once it has loaded its kernels.
		config.Paused, config.Schedule.Duration = true, childTimeout
		config.Command, err = kernelsCommand(gpu.Index, planned.program)
	}
	if err == nil {
		gpu, err = v.playing(gpu, sim.KnownWorkload(planned.program, v.machine.Workload), faults...)
	}
	if err != nil {
		return pass, err
	}
	config.GPUs = []host.GPU{gpu}

	status, failure := v.record(config)
	if !gpu.Simulated {
		// The runtime may have printed something first.
		lines := bytes.Split(bytes.TrimSpace(stdout.Bytes()), []byte("\n"))
		if json.Unmarshal(lines[len(lines)-1], &pass.Program) != nil {
			pass.Program = nil
		}
	}
	pass.Capture, err = readAnonymously(config.Outputs[0])
	pass.Recorded = err == nil
	if failure == nil && (status != 0 || pass.Program == nil) {
		failure = fmt.Errorf("the process that runs the kernels ended with status %d", status)
	}
	if failure = cmp.Or(failure, err); failure != nil {
		const most = 2000
		said := strings.Join(strings.Fields(withoutPaths(fmt.Sprintf("%v: %s", failure, &stderr))), " ")
		pass.Failure = fmt.Sprintf("%.*s", most, strings.ReplaceAll(said, "rocspm: ", ""))
	}
	return pass, nil
}

// readAnonymously returns a capture without anything that names the host, the GPU or a path.
func readAnonymously(path string) ([]byte, error) {
	source, err := ingest.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	anonymize(source.Header())
	var file bytes.Buffer
	writer, err := capture.NewWriter(&file, source.Header(), capture.WriterOptions{})
	if err != nil {
		return nil, err
	}
	_, err = capture.Copy(context.Background(), capture.Visitor(func(r capture.Record) error {
		if note, ok := r.(*capture.Note); ok {
			note.Text = withoutPaths(note.Text)
		}
		return writer.Write(r)
	}), source, nil)
	err = errors.Join(err, writer.Close())
	return file.Bytes(), err
}
