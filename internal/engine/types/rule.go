package types

import (
	"encoding/json"
	"math"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Rule judges a record that has been read from JSON, with all the records inside it. It pays for
// its work in steps, and stops once spend reports false. It is safe for concurrent use.
type Rule func(record json.RawMessage, now time.Time, spend func(steps int) bool) Violations

// ruledRecord judges the outermost of the records that have a Rule.
func (j *judge) ruledRecord(v value.Value, t *Type) verdict {
	j.ruled = true
	result := j.record(v, t)
	j.ruled = false
	if result.failed() || j.err != nil {
		return result
	}
	data, err := value.JSON(result.value, math.MaxInt32)
	if err != nil {
		return refusal(fault.From(err).Message)
	}
	const stepsPerRule, bytesPerStep = 32, 4
	if !j.spend(stepsPerRule + len(data)/bytesPerStep) {
		return mismatch(v, t)
	}
	violations := t.Rule(data, j.now(), j.spend)
	for _, violation := range violations[:min(len(violations), maxViolations)] {
		result.problems = append(result.problems, problem{below: violation.Path, message: violation.Message})
	}
	return result
}
