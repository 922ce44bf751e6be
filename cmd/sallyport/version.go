package main

import "runtime/debug"

// release is set by the linker: -X main.release=v1.2.3.
var release string

// version names this build: its release, or else the commit that Go stamped into it.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
