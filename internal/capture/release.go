package capture

import "runtime/debug"

// release is set by the packager, with -ldflags "-X".
var release string

// Version returns this build's release, or else the module version that Go recorded, or else "devel".
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
