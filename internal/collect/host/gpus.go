package host

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/spm"
)

// Options say which machine is meant, and which of its GPUs.
type Options struct {
	// Devices holds indices, PCI addresses and UUIDs. If it is empty, the GPUs are those that the application
	// sees.
	Devices  []string
	Override bool // use GPUs on which AMD refuses SPM

	Simulate string // MODEL[:COUNT],...; empty for the real machine
	Workload string
	Faults   []string
}

// GPU is a GPU and the way to open it.
type GPU struct {
	spm.GPU
	override bool
	sim      sim.Config
}

func (g GPU) String() string { return fmt.Sprintf("GPU %d (%s)", g.Index, g.Product.Name) }

// List returns every GPU of the machine.
func (o Options) List() ([]GPU, error) {
	found, config, err := o.find()
	gpus := make([]GPU, len(found))
	for i, g := range found {
		gpus[i] = GPU{GPU: g, override: o.Override, sim: config}
	}
	return gpus, err
}

func (o Options) find() ([]spm.GPU, sim.Config, error) {
	config := sim.Config{Workload: o.Workload, Shared: &sync.Map{}}
	if o.Simulate == "" {
		if o.Workload != "" || len(o.Faults) > 0 {
			return nil, config, errors.New("--sim-workload and --sim-fault need --simulate MODEL")
		}
		gpus, err := spm.GPUs()
		if err != nil {
			err = fmt.Errorf("%w; run on a node with an Instinct GPU and its driver, "+
				"or try rocspm without one: --simulate mi300x", err)
		}
		return gpus, config, err
	}
	if err := sim.CheckWorkload(o.Workload); err != nil {
		return nil, config, err
	}
	for _, s := range o.Faults {
		fault, err := sim.ParseFault(s)
		if err != nil {
			return nil, config, err
		}
		config.Faults = append(config.Faults, fault)
	}
	gpus, err := spm.Simulate(o.Simulate)
	return gpus, config, err
}

// Usable returns nil if SPM may be run on the GPU, and otherwise the cause and the cure.
func (g GPU) Usable() error {
	err := g.Supported()
	if err == nil && !g.Simulated {
		err = driverSupported()
	}
	switch {
	case err == nil, errors.Is(err, spm.ErrRefused) && g.override:
		return nil
	case errors.Is(err, spm.ErrRefused):
		return fmt.Errorf("%v: %w; add --allow-unsupported to try it on a machine that you can afford to lose", g, err)
	}
	return fmt.Errorf("%v: %w", g, err)
}

// node returns the driver's own description, which is empty for a simulated GPU.
func (g GPU) node() kfd.GPU {
	if nodes, _ := kfd.GPUs(); !g.Simulated && g.Index < len(nodes) {
		return nodes[g.Index]
	}
	return kfd.GPU{}
}

// Virtual reports whether the GPU is an SR-IOV virtual function.
func (g GPU) Virtual() bool { return g.node().Virtual }

// Caveat returns a warning for a GPU on which SPM is allowed but not known to work, or else "".
func (g GPU) Caveat() string {
	if g.Supported() != nil || !g.Virtual() {
		return ""
	}
	return fmt.Sprintf("%v is an SR-IOV virtual function: AMD does not refuse SPM on it, but whether it works there "+
		"is not known; check it with 'rocspm doctor --self-test --device %d'", g, g.Index)
}

// Access returns an error, with the cure, if this user may not open the GPU's render node.
func (g GPU) Access() error { return g.node().Access() }

// driverSupported refuses a driver that is known to be too old. One that gives no version may be
// a kernel's own with SPM, which only trying it can tell.
func driverSupported() error {
	if version, err := kfd.DriverVersion(); err == nil && kfd.DriverTooOld(version) {
		return fmt.Errorf("the amdgpu driver is %s, and should be updated to %s or later: %w",
			version, kfd.MinDriverVersion, spm.ErrRefused)
	}
	return nil
}

// Open opens the GPU. A simulated one is a *sim.Device.
func (g GPU) Open() (spm.Device, error) {
	device, err := g.GPU.Open(g.override)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", g, err)
	}
	if simulated, ok := device.(*sim.Device); ok {
		simulated.Play(g.sim.Workload, g.sim.Faults, g.sim.Shared)
	}
	return device, nil
}
