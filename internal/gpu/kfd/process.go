package kfd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
	root := filepath.Join(sysfs(), "class/kfd/kfd/proc")
	processes, err := os.ReadDir(root)
	if err != nil {
		return -1
	}
	users := 0
	for _, process := range processes {
		dir := filepath.Join(root, process.Name(), "queues")
		queues, err := os.ReadDir(dir)
		if errors.Is(err, fs.ErrPermission) {
			return -1
		}
		if slices.ContainsFunc(queues, func(queue fs.DirEntry) bool {
			id, _ := os.ReadFile(filepath.Join(dir, queue.Name(), "gpuid"))
			return strings.TrimSpace(string(id)) == strconv.Itoa(int(g.ID))
		}) {
			users++
		}
	}
	return users
}
