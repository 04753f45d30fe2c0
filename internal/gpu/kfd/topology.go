// Package kfd talks to AMD's compute driver, the Kernel Fusion Driver, which is the part of amdgpu behind
// /dev/kfd.
//
// It lists the GPUs from the driver's topology in sysfs, which needs neither the ROCm runtime nor any
// privilege. It makes the few ioctls that the runtime does not wrap: the profiler lock, the clock limiter
// and the clocks. And it tells from /proc whether another process uses the driver.
package kfd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// errNoGPU is wrapped by the error of GPUs when this process can see none.
var errNoGPU = errors.New("no AMD GPU found")

// GPU is one node of the driver's topology: a whole GPU, or a partition of one.
type GPU struct {
	// Node is the GPU's number in the topology, which counts CPUs too.
	Node int
	// ID is the gpu_id, which names the GPU in ioctls.
	ID uint32
	// Target is the instruction set, such as "gfx942".
	Target string
	// DeviceID is the PCI device id.
	DeviceID uint32
	XCCs     int
	// SEs is the number of shader engines in each XCC.
	SEs int
	CUs int
	// ClockHz is the peak shader clock, or 0 if it is unknown.
	ClockHz float64
	// PCI is an address such as "0000:05:00.0", with a partition's number as the function. It is empty if unknown.
	PCI string
	// UUID is "GPU-" and 16 hex digits, as the runtime prints it. It is empty if unknown.
	UUID        string
	RenderMinor int
	// Virtual is set for an SR-IOV virtual function.
	Virtual bool
}

// SameDevice reports whether two nodes are known to be parts of one physical GPU.
func (g GPU) SameDevice(other GPU) bool {
	slot := func(g GPU) string { return g.PCI[:strings.LastIndexByte(g.PCI, '.')+1] }
	return g.ID == other.ID || g.PCI != "" && slot(g) == slot(other)
}

// RenderNode returns the path of the GPU's DRM device, which the runtime opens beside /dev/kfd.
func (g GPU) RenderNode() string { return fmt.Sprintf("/dev/dri/renderD%d", g.RenderMinor) }

// Access returns an error, with the cure, if this user may not open the GPU's render node.
func (g GPU) Access() error {
	if errors.Is(unix.Access(g.RenderNode(), unix.R_OK|unix.W_OK), unix.EACCES) {
		return openError(g.RenderNode(), unix.EACCES)
	}
	return nil
}

// sysfs returns the root of sysfs. The caller of a privileged process may not describe the GPUs,
// since that chooses the registers that are written.
func sysfs() string {
	if root := os.Getenv("ROCSPM_SYSFS"); root != "" && !sys.Privileged() {
		return root
	}
	return "/sys"
}

// GPUs lists the GPUs that this process may use, in the order in which the runtime numbers them
// before it applies ROCR_VISIBLE_DEVICES. The list is never empty.
func GPUs() ([]GPU, error) {
	if root := sysfs(); root != "/sys" {
		// Another tree says nothing about this machine's /dev.
		return readTopology(root, func(GPU) bool { return false })
	}
	return readTopology("/sys", renderNodeHidden)
}

// renderNodeHidden is the runtime's own test. A node that merely lacks file permissions is not
// hidden: opening it fails later, with the cure.
func renderNodeHidden(g GPU) bool {
	file, err := os.OpenFile(g.RenderNode(), os.O_RDWR, 0)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EPERM)
}

func readTopology(root string, hidden func(GPU) bool) ([]GPU, error) {
	dir := filepath.Join(root, "devices/virtual/kfd/kfd/topology/nodes")
	nodes, err := nodeNumbers(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the amdgpu driver is not loaded (there is no %s)", errNoGPU, dir)
	} else if err != nil {
		return nil, fmt.Errorf("reading the GPU topology: %w", err)
	}
	var gpus []GPU
	withheld := 0
	for _, node := range nodes {
		gpu, err := readNode(dir, node)
		switch {
		case errors.Is(err, syscall.EPERM): // how the driver answers for a GPU outside our cgroup
			withheld++
		case err != nil:
			return nil, fmt.Errorf("reading the GPU topology: %w", err)
		case gpu.ID == 0: // a CPU
		case hidden(gpu):
			withheld++
		default:
			gpu.Virtual = isVirtual(root, gpu)
			gpus = append(gpus, gpu)
		}
	}
	switch {
	case len(gpus) > 0:
		return gpus, nil
	case withheld > 0:
		return nil, fmt.Errorf("%w: this machine has %d, but none is given to this container or job; "+
			"pass --device /dev/kfd --device /dev/dri to the container, or ask the scheduler for a GPU",
			errNoGPU, withheld)
	}
	return nil, fmt.Errorf("%w: the amdgpu driver is loaded but lists none; see dmesg", errNoGPU)
}

func nodeNumbers(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	var nodes []int
	for _, entry := range entries {
		if node, err := strconv.Atoi(entry.Name()); err == nil {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes, err
}

// readNode returns a GPU with ID 0 for a CPU.
func readNode(dir string, node int) (GPU, error) {
	path := filepath.Join(dir, strconv.Itoa(node), "gpu_id")
	data, err := os.ReadFile(path)
	if err != nil {
		return GPU{}, err
	}
	id, err := strconv.ParseUint(strings.TrimSpace(string(data)), 10, 32)
	if err != nil {
		return GPU{}, fmt.Errorf("%s: %w", path, err)
	} else if id == 0 {
		return GPU{}, nil
	}
	if data, err = os.ReadFile(filepath.Join(filepath.Dir(path), "properties")); err != nil {
		return GPU{}, err
	}
	gpu := parseProperties(string(data))
	gpu.Node, gpu.ID = node, uint32(id)
	return gpu, nil
}

// parseProperties reads lines of a name and a decimal number. What is missing stays zero.
func parseProperties(text string) GPU {
	values := map[string]uint64{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 2 {
			values[fields[0]], _ = strconv.ParseUint(fields[1], 10, 64)
		}
	}
	count := func(name string) int { return int(min(values[name], 1<<20)) }
	version := values["gfx_target_version"]
	gpu := GPU{
		Target:      fmt.Sprintf("gfx%d%x%x", version/10000, version/100%100, version%100),
		DeviceID:    uint32(values["device_id"]),
		XCCs:        max(count("num_xcc"), 1),
		CUs:         count("simd_count") / max(count("simd_per_cu"), 1),
		ClockHz:     float64(count("max_engine_clk_fcompute")) * 1e6,
		RenderMinor: count("drm_render_minor"),
	}
	gpu.SEs = count("array_count") / max(count("simd_arrays_per_engine"), 1) / gpu.XCCs
	if location := values["location_id"]; location != 0 {
		gpu.PCI = fmt.Sprintf("%04x:%02x:%02x.%x", values["domain"], location>>8&0xff, location>>3&0x1f, location&7)
	}
	if id := values["unique_id"]; id != 0 {
		gpu.UUID = fmt.Sprintf("GPU-%016x", id)
	}
	return gpu
}

// virtualFunctions are the PCI ids under which Instinct GPUs appear in a guest, where there is no
// physical function to link to.
var virtualFunctions = []uint32{0x7410, 0x74b4, 0x74b5, 0x74b6, 0x74b9, 0x74bc, 0x74bd, 0x75b0, 0x75b3, 0x75b8}

func isVirtual(root string, g GPU) bool {
	hasParent := func(device string) bool {
		_, err := os.Lstat(filepath.Join(device, "physfn"))
		return err == nil
	}
	if slices.Contains(virtualFunctions, g.DeviceID) ||
		hasParent(filepath.Join(root, "class/drm", filepath.Base(g.RenderNode()), "device")) ||
		g.PCI != "" && hasParent(filepath.Join(root, "bus/pci/devices", g.PCI)) {
		return true
	}
	// AMD's library refuses if any card is a virtual function. Here a card does not count if it is
	// known to be another device.
	cards, _ := filepath.Glob(filepath.Join(root, "class/drm/card*/device"))
	return slices.ContainsFunc(cards, func(card string) bool {
		link, err := os.Readlink(card)
		other := err == nil && g.PCI != "" && !g.SameDevice(GPU{PCI: filepath.Base(link)})
		return hasParent(card) && !other
	})
}
