//go:build !purego

package simd

// eachVariant runs f with the portable kernels, and then with AVX2 and AVX-512 if this CPU has them.
func eachVariant(f func(name string)) {
	hasAVX2, hasAVX512 := useAVX2, useAVX512
	defer func() { useAVX2, useAVX512 = hasAVX2, hasAVX512 }()
	useAVX2, useAVX512 = false, false
	f("portable")
	if useAVX2 = hasAVX2; useAVX2 {
		f("AVX2")
	}
	if useAVX512 = hasAVX512; useAVX512 {
		f("AVX-512")
	}
}
