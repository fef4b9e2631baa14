package python

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/value"
)

// Module returns the exports of a built-in module whose values are Python's.
func (b *Backend) Module(name string) (map[string]value.Value, error) {
	results, err := b.do("module", name)
	if err != nil {
		return nil, err
	}
	exports := map[string]value.Value{}
	for pair := range slices.Chunk(results, 2) {
		export, ok := pair[0].(string)
		if !ok || len(pair) != 2 {
			return nil, b.misanswered("module")
		}
		exports[export] = pair[1]
	}
	return exports, nil
}
