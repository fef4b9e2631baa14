package telemetry

import "sync"

const (
	// maxNames is how many values a label may have, if they are not from a fixed set.
	maxNames = 200
	// otherName stands for all the rest. No tenant, tool or model is so named.
	otherName = "(other)"
)

// names keeps the values of a label to the first that it has seen. It is safe for concurrent use.
type names struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (n *names) label(name string) string {
	name = clip(name, maxNameBytes)
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.seen[name]:
	case len(n.seen) == maxNames:
		return otherName
	case n.seen == nil:
		n.seen = map[string]bool{name: true}
	default:
		n.seen[name] = true
	}
	return name
}

// known is label, but takes no place for a name that it has not seen.
func (n *names) known(name string) string {
	name = clip(name, maxNameBytes)
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.seen[name] {
		return otherName
	}
	return name
}
