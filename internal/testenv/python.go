package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// PythonPackage returns the variables with which Python imports the package rocspm from this checkout, and that
// runs Binary.
func PythonPackage(t testing.TB) []string {
	t.Helper()
	// go test caches a result until something changes that the test itself has read.
	sources, _ := filepath.Glob(filepath.Join(Root(), "python", "*", "*.py")) // The pattern is well formed.
	for _, path := range sources {
		_, _ = os.Stat(path)
	}
	return []string{
		"PYTHONPATH=" + filepath.Join(Root(), "python"), "PYTHONDONTWRITEBYTECODE=1", "ROCSPM_PROGRAM=" + Binary(t),
	}
}
