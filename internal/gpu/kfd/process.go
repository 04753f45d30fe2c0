package kfd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// The offset at which a process maps /dev/kfd says what it maps: the kind is in the top two bits, and
// the gpu_id in the 16 below them (kfd_priv.h).
const (
	mapKindShift = 62
	mapDoorbells = 3
	mapGPUShift  = 46
	mapGPUMask   = 1<<16 - 1
)

// OpenedBy reports whether a process has the driver open. The argument is its folder under /proc.
func OpenedBy(process string) bool {
	files, err := os.ReadDir(filepath.Join(process, "fd"))
	if errors.Is(err, fs.ErrPermission) { // It is another user's, but the driver lists its clients for all.
		_, err = os.Stat(filepath.Join(sysfs(), "class/kfd/kfd/proc", filepath.Base(process)))
		return err == nil
	}
	for _, file := range files {
		target, _ := os.Readlink(filepath.Join(process, "fd", file.Name()))
		if isDevice(target) {
			return true
		}
	}
	return false
}

// isDevice goes by the end of the name alone, because a container may have the device under any root.
func isDevice(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, " (deleted)"), "kfd")
}

// QueueGPUs returns the gpu_id of each GPU on which a process has made a queue, given the text of its
// /proc/PID/maps. A process maps a GPU's doorbells when it makes its first queue there.
func QueueGPUs(maps string) (ids []uint32) {
	for line := range strings.Lines(maps) {
		if !isDevice(strings.TrimSpace(line)) {
			continue
		}
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		if offset, _ := strconv.ParseUint(fields[2], 16, 64); offset>>mapKindShift == mapDoorbells {
			ids = append(ids, uint32(offset>>mapGPUShift&mapGPUMask))
		}
	}
	return ids
}

// Users returns how many processes have a queue on the GPU, in any container. It is -1 if the driver does not tell.
func (g GPU) Users() int {
	users, err := new(Queues).Users()
	if err != nil {
		return -1
	}
	return len(users[g.ID])
}

// Queues follows the driver's list of queues. The zero value is ready.
type Queues struct {
	// gpus has the gpu_id of each queue that the last call of Users saw, by its folder.
	gpus map[string]uint32
}

// Users returns, for each gpu_id, the processes that have a queue there, in any container and in rising order. They
// are numbered as on the host. A queue is taken to stay on the GPU on which an earlier call found it.
func (q *Queues) Users() (map[uint32][]int, error) {
	root := filepath.Join(sysfs(), "class/kfd/kfd/proc")
	pids, err := nodeNumbers(root)
	if err != nil {
		return nil, err
	}
	users, gpus := map[uint32][]int{}, map[string]uint32{}
	for _, pid := range pids {
		dir := filepath.Join(root, strconv.Itoa(pid), "queues")
		queues, err := os.ReadDir(dir)
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for _, queue := range queues {
			folder := dir + "/" + queue.Name()
			id := q.gpus[folder]
			if id == 0 {
				text, _ := os.ReadFile(folder + "/gpuid") // the queue may have gone
				number, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
				id = uint32(number)
			}
			if gpus[folder] = id; id != 0 && !slices.Contains(users[id], pid) {
				users[id] = append(users[id], pid)
			}
		}
	}
	q.gpus = gpus
	return users, nil
}

// Procfs returns the folder that describes processes, and whether it numbers them as the driver does. A container's
// own does not, so ROCSPM_PROCFS can name the host's.
func Procfs() (root string, asDriver bool) {
	const hostNamespace = "pid:[4026531836]" // PROC_PID_INIT_INO, which is the same on every kernel
	if root := os.Getenv("ROCSPM_PROCFS"); root != "" && !sys.Privileged() {
		return root, true
	}
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return "/proc", namespace == hostNamespace || sysfs() != "/sys"
}
