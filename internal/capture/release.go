package capture

import "runtime/debug"

// release is set by the packager, with -ldflags "-X".
var release string

// latestTag is the repository's latest version tag, or v0.0.0 if it has none. It is kept in the source because
// Go records no version when it builds with -buildvcs=false, in a git worktree, or from an archive.
const latestTag = "v0.0.0"

// Version returns this build's release, or else the module version that Go recorded, which names the commit.
// A build that has neither is the latest tag followed by "+source".
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return version(release, info)
}

func version(release string, info *debug.BuildInfo) string {
	switch {
	case release != "":
		return release
	case info != nil && info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	}
	return latestTag + "+source"
}
