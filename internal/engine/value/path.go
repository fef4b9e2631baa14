package value

import (
	"fmt"
	"regexp"
	"strings"
)

// A Path leads to a part of a value. A step is an int for a position, or a string for a key or field.
type Path []any

var plainKey = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// String writes p as `legs[2].port`. It is short, and safe to print whatever the keys hold.
func (p Path) String() string {
	const longest = 16
	if len(p) > longest {
		return p[:longest/2].String() + "..." + p[len(p)-longest/2:].String()
	}
	var b strings.Builder
	for _, step := range p {
		switch key, ok := step.(string); {
		case !ok:
			fmt.Fprintf(&b, "[%v]", step)
		case plainKey.MatchString(key):
			b.WriteString("." + key)
		default:
			fmt.Fprintf(&b, "[%.64q]", key)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}
