package diag

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns `; did you mean "x"?` for the candidate nearest to name, to end a message with.
// It returns "" if none is near.
func Suggest(name string, candidates []string) string {
	// The distance costs the product of the lengths, and nobody mistypes a name this long.
	const longest = 64
	if len(name) > longest {
		return ""
	}
	best, bestDistance := "", (len(name)+2)/3+1
	for _, candidate := range candidates {
		if candidate == name || len(candidate) > longest {
			continue
		}
		d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if d < len(name) && (d < bestDistance || d == bestDistance && candidate < best) {
			best, bestDistance = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
