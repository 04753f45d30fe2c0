//go:build !amd64 || purego

package simd

func eachVariant(f func(name string)) { f("portable") }
