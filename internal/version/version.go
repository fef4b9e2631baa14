// Package version says which release a binary is.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamp is set by the linker, in `make dist` and the Dockerfile.
var stamp string

// String returns the release's stamp, or else the version that the go command recorded.
func String() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(stamp, recorded, "(devel)")
}
