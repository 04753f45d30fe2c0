package spm

import (
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/rocm"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

// GPU is a GPU, or a partition of one, that has not been opened.
type GPU struct {
	// Index is the GPU's place in the driver's order, whatever the environment hides.
	Index   int
	Product counters.Product
	// PCI and UUID are empty when the driver does not give them.
	PCI, UUID string
	// Node is the GPU's number in the driver's topology, which counts CPUs too.
	Node int
	// ID is the driver's gpu_id.
	ID        uint32
	Simulated bool

	node kfd.GPU
	// unknown says why the counter tables do not cover the GPU. It is nil if they do.
	unknown error
}

// ErrRefused is wrapped by the error of Supported when AMD's own tools refuse SPM on a GPU that
// could be programmed all the same.
var ErrRefused = errors.New("AMD refuses SPM there, and warns that it can reboot the machine")

// GPUs lists the machine's AMD GPUs. It needs the driver but not the ROCm runtime, and fails
// rather than return none.
func GPUs() ([]GPU, error) {
	nodes, err := kfd.GPUs()
	if err != nil {
		return nil, err
	}
	gpus := make([]GPU, len(nodes))
	for i, n := range nodes {
		product, err := counters.Identify(n.Target, n.DeviceID, n.XCCs, n.SEs, n.CUs)
		if err != nil {
			product = counters.Product{Name: n.Target, Target: n.Target, XCCs: n.XCCs, SEs: n.SEs, CUs: n.CUs}
		}
		if product.ClockHz == 0 {
			product.ClockHz = n.ClockHz
		}
		gpus[i] = GPU{
			Index:   i,
			Product: product,
			PCI:     n.PCI,
			UUID:    n.UUID,
			Node:    n.Node,
			ID:      n.ID,
			node:    n,
			unknown: err,
		}
	}
	return gpus, nil
}

// Simulate lists simulated GPUs, given as MODEL[:COUNT] and separated by commas: "mi300x:8".
// They run an invented workload, and their numbers say nothing about any hardware.
func Simulate(models string) ([]GPU, error) {
	products, err := sim.ParseModels(models)
	if err != nil {
		return nil, err
	}
	gpus := make([]GPU, len(products))
	for i, product := range products {
		gpus[i] = GPU{
			Index: i, Product: product, Node: i + 1, ID: uint32(i + 1), Simulated: true,
			PCI: fmt.Sprintf("ffff:%02x:00.0", i+1), UUID: fmt.Sprintf("GPU-5151%012x", i),
		}
	}
	return gpus, nil
}

// Supported returns nil if the tables cover the GPU and AMD allows SPM on it, and otherwise says why not.
func (g GPU) Supported() error {
	switch {
	case g.unknown != nil:
		return g.unknown
	case g.Simulated:
		return nil
	case g.Product.Target == "gfx90a":
		return fmt.Errorf("it is a gfx90a: %w", ErrRefused)
	case g.Product.Target == "gfx942" && g.node.Virtual:
		return fmt.Errorf("it is an SR-IOV virtual function of a gfx942: %w", ErrRefused)
	}
	return nil
}

// Open opens a GPU that GPUs or Simulate listed. It fails with the error of Supported, unless
// that wraps ErrRefused and override is set.
func (g GPU) Open(override bool) (Device, error) {
	if err := g.Supported(); err != nil && (!override || !errors.Is(err, ErrRefused)) {
		return nil, err
	}
	if g.Simulated {
		return sim.New(sim.Config{Product: g.Product, Index: g.Index}), nil
	}
	device, err := rocm.Open(g.node)
	if err != nil {
		return nil, err
	}
	return device, nil
}
