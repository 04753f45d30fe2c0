package mockkfd

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Model is a GPU as the driver describes it. The counts are those of one partition.
type Model struct {
	Target         int // gfx_target_version
	DeviceID       int
	XCCs, SEs, CUs int // SEs per XCC
	Partitions     int
}

// Models to choose from.
var (
	MI210     = Model{90010, 0x740f, 1, 8, 104, 1}
	MI300X    = Model{90402, 0x74a1, 8, 4, 304, 1}
	MI300XCPX = Model{90402, 0x74a1, 1, 4, 38, 8}
	MI300XVF  = Model{90402, 0x74b5, 8, 4, 304, 1}
	MI325X    = Model{90402, 0x74a5, 8, 4, 304, 1}
	MI355X    = Model{90500, 0x75a3, 8, 4, 256, 1} // newer than the runtime that the tests use
	MI355XCPX = Model{90500, 0x75a3, 1, 4, 32, 8}
	MI355XVF  = Model{90500, 0x75b3, 8, 4, 256, 1}
)

// FirstGPUID is the gpu_id of the first GPU. The others follow.
const FirstGPUID = 4000

// node is a GPU in the topology.
type node struct {
	Model
	device, partition int
}

func (c Config) nodes() []node {
	models := c.GPUs
	if models == nil {
		models = []Model{MI300X}
	}
	var nodes []node
	for device, model := range models {
		for partition := range model.Partitions {
			nodes = append(nodes, node{model, device, partition})
		}
	}
	return nodes
}

// Sysfs writes the tree that ROCSPM_SYSFS names: one CPU, then the GPUs. Physical GPU i is at PCI
// bus 0x10 + i, and node i + 1 has the unique id 0xabc000 + i. It needs no runtime or compiler.
func Sysfs(t testing.TB, c Config) string {
	t.Helper()
	root := t.TempDir()
	if err := WriteSysfs(root, c); err != nil {
		t.Fatal(err)
	}
	return root
}

// WriteSysfs is Sysfs for a folder of the caller's.
func WriteSysfs(root string, c Config) error {
	const topology = "devices/virtual/kfd/kfd/topology/"
	nodes := c.nodes()
	files := map[string]string{
		topology + "generation_id":     "1\n",
		topology + "system_properties": "platform_oem 0\nplatform_id 0\nplatform_rev 0\n",
		topology + "nodes/0/gpu_id":    "0\n",
		topology + "nodes/0/properties": fmt.Sprintf(
			"cpu_cores_count 1\nsimd_count 0\nmem_banks_count 1\ncaches_count 0\nio_links_count %d\n", len(nodes)),
		topology + "nodes/0/mem_banks/0/properties": bank(0, 16<<30),
	}
	if !c.Minimal {
		files["module/amdgpu/version"] = "6.19.14.31400000\n"
		files["class/kfd/kfd/proc/999999/queues/0/gpuid"] = "1" // It uses a GPU that the container withholds.
	}
	for i := range c.OtherUsers {
		files[fmt.Sprintf("class/kfd/kfd/proc/%d/queues/0/gpuid", 1000000+i)] = fmt.Sprint(FirstGPUID)
	}
	for i, n := range nodes {
		dir := fmt.Sprintf("%snodes/%d/", topology, i+1)
		files[dir+"gpu_id"] = fmt.Sprintln(FirstGPUID + i)
		files[dir+"properties"] = n.properties(i, c.Minimal)
		files[dir+"mem_banks/0/properties"] = bank(1, 192<<30/int64(n.Partitions))
		files[dir+"caches/0/properties"] = "level 2\nsize 4096\ncache_line_size 128\ntype 9\n" // HIP 7 needs one
		files[dir+"io_links/0/properties"] = link(i+1, 0)
		files[fmt.Sprintf("%snodes/0/io_links/%d/properties", topology, i)] = link(0, i+1)
	}
	err := writeFiles(root, files)
	for i, n := range nodes {
		if n.partition == 0 && !c.Minimal && err == nil {
			err = writeFiles(BoardFolder(root, i), UsualBoard.files())
		}
	}
	return err
}

// AddQueue makes the driver of a tree list a queue of a process on a GPU.
func AddQueue(root string, pid, queue, gpu int) error {
	name := fmt.Sprintf("class/kfd/kfd/proc/%d/queues/%d/gpuid", pid, queue)
	return writeFiles(root, map[string]string{name: fmt.Sprint(FirstGPUID + gpu)})
}

func writeFiles(root string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (n node) properties(index int, minimal bool) string {
	text := fmt.Sprintf(`cpu_cores_count 0
simd_count %d
mem_banks_count 1
caches_count 1
io_links_count 1
max_waves_per_simd 8
lds_size_in_kb 64
wave_front_size 64
array_count %d
simd_arrays_per_engine 1
cu_per_simd_array %d
simd_per_cu 4
max_slots_scratch_cu 32
gfx_target_version %d
device_id %d
drm_render_minor %d
num_xcc %d
capability 8832
`, 4*n.CUs, n.XCCs*n.SEs, (n.CUs-1)/(n.XCCs*n.SEs)+1, n.Target, n.DeviceID, 128+index, n.XCCs)
	if minimal {
		return text
	}
	return text + fmt.Sprintf("num_gws 64\nvendor_id 4098\ndomain 0\nlocation_id %d\n"+
		"unique_id %d\nmax_engine_clk_fcompute 2100\n",
		(0x10+n.device)<<8|n.partition, 0xabc000+index)
}

func bank(heapType int, size int64) string {
	return fmt.Sprintf("heap_type %d\nsize_in_bytes %d\nflags 0\nwidth 64\nmem_clk_max 1300\n", heapType, size)
}

func link(from, to int) string {
	return fmt.Sprintf("type 2\nnode_from %d\nnode_to %d\nweight 20\nflags 1\n", from, to)
}
