// Package toolname gives tools names that every provider accepts.
package toolname

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const maxLength = 64

var (
	accepted = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	refused  = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// A Table maps the tools of one request to distinct names on the wire.
type Table struct {
	wire  map[string]string
	taken map[string]bool
}

// New returns the table for the named tools. A name that providers accept stays as it is. Any other
// gets a digest of itself, so that it keeps its name on the wire as other tools come and go.
func New(names []string) *Table {
	t := &Table{wire: map[string]string{}, taken: map[string]bool{}}
	for _, name := range names {
		if accepted.MatchString(name) {
			t.wire[name], t.taken[name] = name, true
		}
	}
	for _, name := range names {
		t.Wire(name)
	}
	return t
}

// Wire returns the name under which to send a tool, or a call of one that is no longer on offer.
func (t *Table) Wire(name string) string {
	if wire, ok := t.wire[name]; ok {
		return wire
	}
	if accepted.MatchString(name) {
		return name
	}
	stem := strings.TrimLeft(refused.ReplaceAllString(name, "_"), "0123456789-")
	digest := sha256.Sum256([]byte(name))
	t.wire[name] = t.Reserve(fmt.Sprintf("%.*s_%x", maxLength-16, stem, digest[:4]))
	return t.wire[name]
}

// Reserve returns a name that no tool has: the one wanted, or that with a number.
func (t *Table) Reserve(wanted string) string {
	name := wanted
	for n := 2; t.taken[name]; n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	t.taken[name] = true
	return name
}
