package kernels

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	maxMangled   = 16 << 10 // bytes; the longest template kernels have a few thousand
	maxPrintBits = 16       // a short name can expand exponentially, so printing stops at 64 KiB
)

// Demangle returns the C++ or Rust name behind a symbol. Any other name, and one too long or too
// tangled to print, is returned as it is.
func Demangle(name string) (plain string) {
	if len(name) > maxMangled || !strings.HasPrefix(name, "_") {
		return name
	}
	defer func() {
		if recover() != nil { // the library panics on states that it takes for impossible
			plain = name
		}
	}()
	plain, err := demangle.ToString(name, demangle.MaxLength(maxPrintBits))
	if err != nil || plain == "" || len(plain) >= 1<<maxPrintBits {
		return name
	}
	return plain
}
