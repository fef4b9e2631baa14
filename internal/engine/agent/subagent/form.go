package subagent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/backend/native"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
)

const (
	maxSummary = 1000
	// A result's schema is measured with its references expanded.
	maxSchemaBytes = 32 << 10
	maxSchemaDepth = 16
)

// A form is the answer of a child that must give a typed result.
type form struct {
	values backend.Backend
	answer *types.Type
	schema json.RawMessage
}

// formOf returns the form of the answer to a request, or nil if that is plain text.
func (c *Coordinator) formOf(request Request, output *types.Type) (*form, error) {
	switch {
	case request.Captures != nil && output != nil:
		return nil, mistake(`the subagent %s has an "> output:", so its task cannot have captures`, request.Child.Name)
	case request.Captures != nil:
		output = request.Captures
	case request.form != nil || output == nil:
		return request.form, nil
	}
	schema, err := c.values.Schema(output)
	if err := cmp.Or(err, c.runtime.Meter.Work(len(schema))); err != nil {
		return nil, err
	}
	if err := measure(schema); err != nil {
		return nil, mistake("the subagent %s cannot have a result of type %v: %v", request.Child.Name, output, err)
	}
	return newForm(c.values, output)
}

// formFor returns the form for a JSON Schema that a model wrote, or nil if it wrote none.
func (c *Coordinator) formFor(schema json.RawMessage) (*form, error) {
	if schema == nil || string(schema) == "null" {
		return nil, nil
	}
	if err := measure(schema); err != nil {
		return nil, err
	}
	t, err := types.FromSchema("Result", schema, c.runtime.Meter.Nesting)
	if err != nil {
		return nil, errors.New(fault.From(err).Message) // Even a limit is only the model's mistake.
	}
	return newForm(native.New(c.runtime.Meter), t)
}

func newForm(values backend.Backend, result *types.Type) (*form, error) {
	summary, err := types.Constrain(types.Str, types.Constraints{MaxLength: new(maxSummary)})
	if err != nil {
		return nil, err
	}
	answer := types.NewRecord("SubagentAnswer",
		types.Field{Name: "task_summary", Type: types.Describe(summary, fmt.Sprintf("What you did and found, in at most %d characters.", maxSummary))},
		types.Field{Name: "final_result", Type: result})
	answer.Closed = true
	schema, err := values.Schema(answer)
	return &form{values: values, answer: answer, schema: schema}, err
}

// output asks for an answer in this form, and puts a valid one into result.
func (f *form) output(result *Result) *agent.Output {
	return &agent.Output{Schema: f.schema, Validate: func(reply json.RawMessage) error {
		answer, err := f.values.Decode(reply, f.answer, types.Strict)
		if err != nil {
			return err
		}
		summary, err := f.values.Field(answer, "task_summary")
		if err != nil {
			return err
		}
		result.Summary, _ = summary.(string)
		if result.Output, err = f.values.Field(answer, "final_result"); err != nil {
			return err
		}
		result.JSON, err = agent.Canonical(f.values.JSON(result.Output))
		return err
	}}
}

var errLarge = fmt.Errorf("with its references expanded, the schema is larger than %d KiB", maxSchemaBytes>>10)

// measure refuses a schema that cannot be expanded, or is too large or too deep once it is.
func measure(schema json.RawMessage) error {
	if len(schema) > maxSchemaBytes {
		return errLarge
	}
	m := &measurer{root: gjson.ParseBytes(schema), targets: map[string]gjson.Result{}, open: map[int]bool{}}
	return m.schema(m.root, 1)
}

// A measurer walks a schema as if its references were expanded. The bound on size bounds its work.
type measurer struct {
	root    gjson.Result
	targets map[string]gjson.Result
	// open holds the offsets of the schemas that are being expanded.
	open  map[int]bool
	bytes int
}

// The keywords that hold a schema, and those that hold a list or a map of them.
var (
	holdOne  = strings.Fields("items additionalProperties propertyNames contains not if then else")
	holdMany = strings.Fields("properties patternProperties prefixItems anyOf oneOf allOf")
)

func (m *measurer) schema(s gjson.Result, depth int) (err error) {
	if depth > maxSchemaDepth {
		return fmt.Errorf("the schema nests more than %d deep", maxSchemaDepth)
	}
	if !s.IsObject() {
		return m.count(s.Raw)
	}
	if m.open[s.Index] {
		return errors.New("the schema is recursive")
	}
	m.open[s.Index] = true
	defer delete(m.open, s.Index)
	s.ForEach(func(keyword, v gjson.Result) bool {
		if err = m.count(keyword.Raw); err == nil {
			err = m.keyword(keyword.Str, v, depth)
		}
		return err == nil
	})
	return err
}

func (m *measurer) keyword(name string, v gjson.Result, depth int) (err error) {
	switch {
	case name == "$defs" || name == "definitions":
		return nil
	case name == "$ref":
		target := m.resolve(v.Str)
		if !target.Exists() {
			return fmt.Errorf("the reference %.100q leads to no place in the schema itself", v.Str)
		}
		return m.schema(target, depth)
	case slices.Contains(holdOne, name):
		return m.schema(v, depth+1)
	case slices.Contains(holdMany, name):
		v.ForEach(func(key, inner gjson.Result) bool {
			if err = m.count(key.Raw); err == nil {
				err = m.schema(inner, depth+1)
			}
			return err == nil
		})
		return err
	default:
		return m.count(v.Raw)
	}
}

func (m *measurer) count(text string) error {
	if m.bytes += len(text) + 1; m.bytes > maxSchemaBytes {
		return errLarge
	}
	return nil
}

// resolve follows a reference that is a JSON Pointer into the root.
func (m *measurer) resolve(ref string) gjson.Result {
	target, known := m.targets[ref]
	if known {
		return target
	}
	fragment, local := strings.CutPrefix(ref, "#")
	fragment, err := url.PathUnescape(fragment)
	if pointer := jsontext.Pointer(fragment); local && err == nil && pointer.IsValid() {
		target = m.root
		for token := range pointer.Tokens() {
			target = target.Get(gjson.Escape(token))
		}
	}
	m.targets[ref] = target
	return target
}
