//go:build !cgo

package inherit

import _ "unsafe" // for linkname

var atStartup state

// The runtime maps its memory through _cgo_mmap if the program defines that, and first does so before it
// changes any inherited state. The assembly defines it as an mmap that also fills atStartup on its first call.
//
//go:linkname mmapHook _cgo_mmap
var mmapHook = &mmapCode

//go:linkname mmapCode rocspm_mmap
var mmapCode byte
