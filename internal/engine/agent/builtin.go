package agent

import (
	"bytes"
	"encoding/json"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// NewSpec describes a tool of the runtime's own, for Builtin to give a body. The parameters must
// have a JSON Schema, or it panics.
func NewSpec(name, description string, risk approval.Risk, parameters ...types.Field) Tool {
	record := types.NewRecord(name, parameters...)
	record.Closed = true
	schema, err := types.Schema(record)
	if err != nil {
		panic(err)
	}
	return Tool{Name: name, Description: description, Risk: risk, Parameters: schema, Validate: Validator(record, limits.Default())}
}

// Builtin offers a tool that Go implements. Its arguments are decoded into an In, and its result is
// encoded, by encoding/json. The body tells the model of a problem by returning a *Correction.
func Builtin[In any](spec Tool, body func(In) (any, error)) *Offer {
	spec.Body = &builtin[In]{body}
	return &Offer{Tool: &spec, Grant: Grant{Direct: true}}
}

type builtin[In any] struct{ body func(In) (any, error) }

func (b *builtin[In]) Call(call Invocation) (json.RawMessage, error) {
	var in In
	if err := json.Unmarshal(call.Input, &in); err != nil {
		return nil, &Correction{Text: "The arguments are not valid: " + err.Error()}
	}
	result, err := b.body(in)
	if err != nil {
		return nil, err
	}
	return Marshal(result)
}

// Validator returns a Tool.Validate that holds arguments, laxly, to a type that Go can judge.
func Validator(parameters *types.Type, l limits.Limits) func(json.RawMessage) (json.RawMessage, error) {
	return func(arguments json.RawMessage) (json.RawMessage, error) {
		decoded, err := types.Decode(arguments, parameters, types.Lax, l.Nesting)
		if err != nil {
			return nil, err
		}
		return Canonical(value.JSON(decoded, l.ValueBytes))
	}
}

// Canonical takes the result of writing valid arguments as JSON. If they have no JSON form, as when
// "inf" was read as a float, that is the sender's mistake.
func Canonical(arguments json.RawMessage, err error) (json.RawMessage, error) {
	if err != nil && !fault.From(err).Fatal() {
		return nil, types.Violations{{Message: err.Error()}}
	}
	return arguments, err
}

// Marshal is json.Marshal for text that a model will read, so it leaves <, > and & as they are.
func Marshal(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
