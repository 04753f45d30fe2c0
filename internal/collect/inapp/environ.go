package inapp

import (
	"path/filepath"
	"slices"
	"strings"
)

// ChannelVariable holds the server's address in the application's environment.
const ChannelVariable = "ROCSPM_CHANNEL"

// Environ returns base with what makes a program and its descendants load the library and report
// to the server at address. With an empty address the library only switches counting on.
func Environ(base []string, library, address string) []string {
	env := slices.Clone(base)
	update := func(name string, change func(old string) string) {
		old := ""
		env = slices.DeleteFunc(env, func(entry string) bool {
			value, found := strings.CutPrefix(entry, name+"=")
			if found {
				old = value // the last one counts, as in os/exec
			}
			return found
		})
		if value := change(old); value != "" {
			env = append(env, name+"="+value)
		}
	}
	// Ours goes last, since sanitizers and allocators insist on being first, but before any ROCTx.
	update("LD_PRELOAD", func(old string) string {
		loaded := strings.FieldsFunc(old, func(r rune) bool { return r == ':' || r == ' ' })
		if slices.Contains(loaded, library) {
			return old
		}
		if i := slices.IndexFunc(loaded, isROCTx); i >= 0 {
			return strings.Join(slices.Insert(loaded, i, library), ":")
		}
		return strings.TrimPrefix(old+":"+library, ":")
	})
	update(ChannelVariable, func(string) string { return address })
	// Without this the runtime skips tools like ours when a rocprofiler-sdk tool, PyTorch's for one, is there.
	update("HSA_TOOLS_ROCPROFILER_V1_TOOLS", func(string) string { return "1" })
	// A program built with AddressSanitizer would otherwise refuse to start with anything preloaded.
	update("ASAN_OPTIONS", func(old string) string {
		return strings.TrimSuffix("verify_asan_link_order=0:"+old, ":")
	})
	return env
}

func isROCTx(library string) bool { return strings.Contains(filepath.Base(library), "roctx") }

// WithHostRings returns env without the setting that makes the runtime put every queue's ring in device
// memory. The library can trace such a ring, but each packet that it reads there crosses the bus.
func WithHostRings(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, "HSA_ALLOCATE_QUEUE_DEV_MEM=")
	})
}
