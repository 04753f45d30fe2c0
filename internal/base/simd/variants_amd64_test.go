//go:build !purego

package simd

import (
	"golang.org/x/sys/cpu"
)

// eachVariant runs f with the portable kernels, and then with AVX2 if this CPU has it.
func eachVariant(f func(name string)) {
	defer func() { useAVX2 = cpu.X86.HasAVX2 }()
	useAVX2 = false
	f("portable")
	useAVX2 = cpu.X86.HasAVX2
	if useAVX2 {
		f("AVX2")
	}
}
