// Package version names the build.
package version

import "runtime/debug"

// stamped is set by the Makefile.
var stamped string

// String returns the version of the build.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
