package python

import (
	"math"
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

// A Row is one row of an eval's dataset.
type Row struct {
	Value, Expected value.Value
	HasExpected     bool
}

// Rows returns the rows of a dataset.
func (b *Backend) Rows(dataset value.Value) ([]Row, error) {
	results, err := b.do("rows", dataset)
	if err != nil {
		return nil, err
	}
	if len(results)%3 != 0 {
		return nil, b.misanswered("rows")
	}
	var rows []Row
	for row := range slices.Chunk(results, 3) {
		hasExpected, _ := row[2].(bool)
		rows = append(rows, Row{Value: row[0], Expected: row[1], HasExpected: hasExpected})
	}
	return rows, nil
}

// Score reads what a metric returned.
func (b *Backend) Score(v value.Value) (score float64, feedback string, err error) {
	results, err := b.do("score", v)
	if err != nil {
		return 0, "", err
	}
	score, isScore := references(results).get(0).(float64)
	feedback, isText := references(results).get(1).(string)
	if !isScore || !isText || math.IsNaN(score) || math.IsInf(score, 0) {
		return 0, "", b.misanswered("score")
	}
	return score, feedback, nil
}
