package script

import (
	"slices"
	"testing"
)

// Allow gives code another of Python's built-ins for one test, to show what holds without the subset.
func Allow(t *testing.T, builtin string) {
	before := builtins
	builtins = append(slices.Clip(before), builtin)
	t.Cleanup(func() { builtins = before })
}
