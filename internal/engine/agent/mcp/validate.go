package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A judge holds arguments to a schema. It gets them as text and parsed, and returns those to send.
type judge func(text json.RawMessage, written value.Value) (value.Value, error)

// validator returns the agent.Tool.Validate of a tool, if its schema can be enforced.
func validator(tool model.Tool, l limits.Limits) (func(json.RawMessage) (json.RawMessage, error), bool) {
	judge, err := byType(tool, l)
	if err != nil {
		if judge, err = byLibrary(tool, l); err != nil {
			return nil, false
		}
	}
	return func(text json.RawMessage) (json.RawMessage, error) {
		if _, err := types.Decode(text, anyObject, types.Strict, l.Nesting); err != nil {
			return nil, err
		}
		written, err := value.ParseVerbatim(text, l.Nesting)
		if err == nil {
			written, err = judge(text, written)
		}
		if err != nil {
			return nil, err
		}
		return agent.Canonical(value.JSON(written, l.ValueBytes))
	}, true
}

var anyObject = types.NewDict(types.Str, types.Any)

// byType judges as for any other tool: laxly, filling in defaults and refusing unknown arguments.
func byType(tool model.Tool, l limits.Limits) (judge, error) {
	t, err := types.FromSchema(tool.Name, tool.Parameters, l.Nesting)
	if err != nil {
		return nil, err
	}
	if t.Kind == types.KindRecord && t.Extra == nil {
		t.Closed = true
	}
	validate := agent.Validator(t, l)
	return func(text json.RawMessage, written value.Value) (value.Value, error) {
		text, err := validate(text)
		if err != nil {
			return nil, err
		}
		converted, err := value.ParseVerbatim(text, l.Nesting)
		return restore(written, converted), err
	}, nil
}

// restore keeps what validation added or corrected, and takes back what it merely lost. The server
// has no use for Kedi's types: a "number" is no float to it, and its objects are open.
func restore(written, converted value.Value) value.Value {
	switch converted := converted.(type) {
	case *value.Dict:
		fields, _ := written.(*value.Dict)
		for key, field := range fields.All() {
			if other, ok := converted.Get(key); ok {
				field = restore(field, other)
			}
			converted.Set(key, field)
		}
	case *value.List:
		if list, ok := written.(*value.List); ok && len(list.Items) == len(converted.Items) {
			for i, item := range list.Items {
				converted.Items[i] = restore(item, converted.Items[i])
			}
		}
	case value.Number:
		if _, ok := written.(value.Number); ok && strings.ContainsAny(string(converted), ".eE") {
			return written
		}
	case string:
		if _, ok := written.(string); ok {
			return written
		}
	}
	return converted
}

// libraryNesting is low because the library remembers nothing, and so may judge a value once for
// each way of reaching it through a recursive schema.
const libraryNesting = 12

// byLibrary judges by the keywords that have no type, such as "not" and "prefixItems".
func byLibrary(tool model.Tool, l limits.Limits) (judge, error) {
	schema, err := compile(tool.Parameters, l)
	if err != nil {
		return nil, err
	}
	return func(text json.RawMessage, written value.Value) (value.Value, error) {
		if _, err := value.ParseVerbatim(text, libraryNesting); err != nil || anywhere(written, isVast) {
			return nil, types.Violations{{Message: "this tool takes no value that is so deeply nested, and no number with so long an exponent"}}
		}
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err == nil {
			err = schema.Validate(instance)
		}
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			return nil, violations(invalid)
		}
		return written, err
	}, nil
}

func compile(text json.RawMessage, l limits.Limits) (*jsonschema.Schema, error) {
	if parsed, err := value.ParseVerbatim(text, l.Nesting); err != nil || anywhere(parsed, isVast) {
		return nil, errors.New("the schema is too costly to enforce")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	// By default a "$ref" may read a file.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	// A pattern that cannot be matched in linear time, as with lookaround, is left to the server.
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if compiled, err := regexp.Compile(pattern); err == nil {
			return compiled, nil
		}
		return regexp.MustCompile(""), nil
	})
	const address = "mcp:///tool"
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

var longExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

// isVast reports whether v is a number that the library would spend long on writing out.
func isVast(v value.Value) bool {
	n, _ := v.(value.Number)
	return longExponent.MatchString(string(n))
}

// violations words the innermost faults, in an order that replay can repeat.
func violations(invalid *jsonschema.ValidationError) (found types.Violations) {
	for pending := []*jsonschema.ValidationError{invalid}; len(pending) > 0; pending = pending[1:] {
		e := pending[0]
		if pending = append(pending, e.Causes...); len(e.Causes) == 0 {
			found = append(found, types.Violation{Path: strings.Join(e.InstanceLocation, "."), Message: e.BasicOutput().Error.String()})
		}
	}
	slices.SortFunc(found, func(a, b types.Violation) int { return strings.Compare(a.String(), b.String()) })
	return found[:min(len(found), 20)]
}
