package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// arguments turns the --arg flags into the arguments of a query, or of the entry if query is empty.
func (s *session) arguments(ctx context.Context, query string, flags []string) (map[string]any, error) {
	takesText := func(string) bool { return true }
	if query != "" && len(flags) > 0 {
		parameters, err := s.parameters(ctx, query)
		if err != nil {
			return nil, err
		}
		takesText = func(name string) bool { return parameters.Properties[name].takesText(parameters.Defs) }
	}

	arguments := map[string]any{}
	for _, flag := range flags {
		name, text, hasValue := strings.Cut(flag, "=")
		name = strings.ReplaceAll(name, "-", "_")
		_, repeated := arguments[name]
		switch {
		case name == "":
			return nil, refusal(reasonUsage, fmt.Errorf("--arg %q has no name", flag))
		case !utf8.ValidString(flag):
			return nil, refusal(reasonUsage, fmt.Errorf("--arg %q is not UTF-8", name))
		case repeated: // The first wins.
		case !hasValue:
			arguments[name] = true
		case !takesText(name) && json.Valid([]byte(text)):
			arguments[name] = json.RawMessage(text)
		default:
			// If the parameter takes no text, the daemon says what it does take.
			arguments[name] = text
		}
	}
	return arguments, nil
}

// parameters returns the schema of a query's arguments, which is empty if only a run can tell.
func (s *session) parameters(ctx context.Context, query string) (schema, error) {
	var parameters schema
	compiled, err := s.client.Compile(ctx, s.program, nil)
	if err != nil {
		return parameters, err
	}
	for _, signature := range compiled.Signatures {
		if signature.Name == query && signature.ParametersSchema != "" {
			err := json.Unmarshal([]byte(signature.ParametersSchema), &parameters)
			return parameters, err
		}
	}
	return parameters, nil
}

// A schema is as much of a JSON Schema as shows which values are strings.
type schema struct {
	Type       any               `json:"type"`
	Ref        string            `json:"$ref"`
	AnyOf      []schema          `json:"anyOf"`
	Properties map[string]schema `json:"properties"`
	Defs       map[string]schema `json:"$defs"`
}

// takesText reports whether s is a string, or a union with one.
func (s schema) takesText(defs map[string]schema) bool {
	if name, ok := strings.CutPrefix(s.Ref, "#/$defs/"); ok {
		return defs[name].takesText(nil)
	}
	return s.Type == "string" || slices.ContainsFunc(s.AnyOf, func(member schema) bool { return member.takesText(defs) })
}
