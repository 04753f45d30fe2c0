package kfd

import (
	"path/filepath"
	"strings"
)

// BoardFolders lists the folders of sysfs that may have the sensors of the physical GPU that g is, or is a partition
// of, the likeliest first. Only a board's first partition has them under its render node, and a container may not be
// given that one.
func (g GPU) BoardFolders() []string {
	of := func(g GPU) string {
		return filepath.Join(sysfs(), "class/drm", filepath.Base(g.RenderNode()), "device")
	}
	folders := []string{of(g)}
	if g.PCI == "" || g.Virtual { // the function of a virtual GPU is not the number of a partition
		return folders
	}
	first := g.PCI[:strings.LastIndexByte(g.PCI, '.')] + ".0"
	all, _ := readTopology(sysfs(), func(GPU) bool { return false })
	for _, other := range all {
		if other.PCI == first && other.ID != g.ID {
			folders = []string{of(other), of(g)}
		}
	}
	return append(folders, filepath.Join(sysfs(), "bus/pci/devices", first))
}
