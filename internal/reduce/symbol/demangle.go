// Package symbol makes the names of GPU kernels readable.
//
// A trace names a kernel by its linker symbol, which for a C++ template can be thousands of characters
// long. Demangle recovers the declaration. ShortName cuts that down to a label: it drops the argument
// lists, and where the kernel is a generic wrapper such as PyTorch's elementwise kernel, it names the
// operation inside. ClassOf guesses the kind of work from words in the name. All three depend on
// the name alone. ShortNames adds to the labels of a list of kernels whatever tells them apart.
package symbol

import (
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// maxMangled is the longest symbol that is demangled, in bytes. Real ones have a few thousand at most.
	maxMangled = 16 << 10
	// maxPrintBits stops the output at 64 KiB, because a short symbol can expand exponentially.
	maxPrintBits = 16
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
	// With -fgpu-rdc, a kernel of internal linkage gets a suffix that the demangler does not know.
	symbol, _, _ := strings.Cut(name, ".intern.")
	plain, err := demangle.ToString(symbol, demangle.MaxLength(maxPrintBits))
	if err != nil || plain == "" || len(plain) >= 1<<maxPrintBits {
		return name
	}
	return plain
}

// outerName returns the function, with its namespaces, of a C++ symbol that cannot be demangled, as when a tool has
// cut it short. It returns "" for any other name.
func outerName(symbol string) string {
	rest, mangled := strings.CutPrefix(symbol, "_Z")
	rest, nested := strings.CutPrefix(rest, "N")
	var parts []string
	for mangled && (nested || parts == nil) {
		rest = strings.TrimPrefix(rest, "L") // which marks internal linkage
		after := strings.TrimLeft(rest, "0123456789")
		length, err := strconv.Atoi(rest[:len(rest)-len(after)])
		if err != nil || length == 0 || length > len(after) {
			break
		}
		if !strings.HasPrefix(after, "_GLOBAL__N") { // which is an anonymous namespace
			parts = append(parts, after[:length])
		}
		rest = after[length:]
	}
	return strings.Join(parts, "::")
}
