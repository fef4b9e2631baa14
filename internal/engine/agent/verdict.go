package agent

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
)

// This file makes the judgements that a replay reads back. Each is still made afresh, since a
// validator may be program code, which a replay must run again.

// checkArguments is tool.Validate, as it judged when the run first came here.
func (r *Runtime) checkArguments(tool *Tool, arguments json.RawMessage) (json.RawMessage, error) {
	valid, err := tool.Validate(arguments)
	today := effect.Verdict{Subject: tool.Name, Input: r.placeless(arguments), Value: valid}
	if today.Refusal, err = refusal(err); err != nil {
		return nil, err
	}
	stands := r.Tasks.Uphold(today)
	if stands.Refusal != "" {
		return nil, types.Violations{{Message: stands.Refusal}}
	}
	return stands.Value, nil
}

// checkAnswer is output.Validate, as it judged when the run first came here.
func (r *Runtime) checkAnswer(output *Output, answer string) error {
	text := []byte(answer)
	today, err := refusal(output.Validate(text))
	if err != nil {
		return err
	}
	switch stands := r.Tasks.Uphold(effect.Verdict{Input: text, Refusal: today}); {
	case stands.Refusal != "":
		return types.Violations{{Message: stands.Refusal}}
	case today != "":
		// Only validation makes a value of an answer, so there is none to go on with.
		return fault.New(fault.Diverged, "an answer that was valid when the model gave it is valid no more: %s", today)
	default:
		return nil
	}
}

// refusal tells a validator's refusal from its failure.
func refusal(err error) (string, error) {
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return violations.Error(), nil
	}
	return "", err
}

// upheld is all the ceilings over a tool, as they stood when the run first came to each call.
type upheld struct {
	*Runtime
	tool *Tool
}

func (u upheld) Limit(request approval.Request) approval.Ruling {
	today := approval.Ceilings(u.Ceilings).Limit(request)
	if u.tool.AlwaysAsk {
		today = today.And(approval.AlwaysAsk{}.Limit(request))
	}
	return u.Tasks.Uphold(effect.Verdict{Subject: request.Tool, Input: request.Arguments, Ceiling: today}).Ceiling
}

// placeless takes the worker's folder out of text that a replay is compared by. A program finds it
// in __file__.
func (r *Runtime) placeless(text []byte) []byte {
	if r.Folder == "" || !bytes.Contains(text, []byte(r.Folder)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(r.Folder), nil)
}
