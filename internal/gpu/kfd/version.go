package kfd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// MinDriverVersion is the oldest amdgpu driver on which AMD supports SPM.
const MinDriverVersion = "6.19.14.31400000"

// DriverVersion returns the version of AMD's DKMS driver. The driver that comes with the kernel
// has none, and then the error wraps fs.ErrNotExist.
func DriverVersion() (string, error) {
	data, err := os.ReadFile(filepath.Join(sysfs(), "module/amdgpu/version"))
	if err != nil {
		return "", fmt.Errorf("the amdgpu driver states no version, so it may not be AMD's DKMS driver: %w", err)
	}
	return strings.TrimSpace(string(data)), nil
}

// DriverTooOld reports whether a version comes before MinDriverVersion.
func DriverTooOld(version string) bool {
	return CompareVersions(version, MinDriverVersion) < 0
}

// CompareVersions orders two texts by the numbers in them, so that 7.2 comes before 7.14.
func CompareVersions(a, b string) int { return slices.Compare(numbers(a), numbers(b)) }

func numbers(version string) []int {
	var parts []int
	for _, field := range strings.FieldsFunc(version, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(field) // too many digits give the largest int
		parts = append(parts, n)
	}
	return parts
}
