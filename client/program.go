package client

import (
	"encoding/json"
	"reflect"

	"google.golang.org/protobuf/reflect/protoreflect"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A Program is Kedi source, and the definitions around it. Tools, capabilities and profiles
// belong to it by being referred to. It must not change while a Client uses it.
type Program struct {
	// Stored names a stored program to run instead, as "triage" or "triage@3". The other fields
	// then only supply the functions of its tools and hooks.
	Stored string

	Queries []Query
	Types   []*Type

	// Files holds modules and data, by relative path with forward slashes.
	Files map[string][]byte
	// Entry is the file that runs when an [Input] names no query.
	Entry string

	// Defaults and Env apply to the entry and to every query.
	Defaults Options
	Env      Env
}

// A Query is source with parameters.
type Query struct {
	Name, Description string
	// Source holds statements, as the body of a procedure does. Instead, File may name one of the
	// program's files.
	Source, File string
	Parameters   []Parameter
	// Returns is the Kedi type of the result, such as "list[Finding]". Empty is any.
	Returns string
	Options Options
	Env     Env
}

// A Parameter is an argument that a [Query] takes.
type Parameter struct {
	Name, Description string
	// Type is a Kedi type. Empty is "str".
	Type        string
	Constraints *kediv1.Constraints
	// Default makes the parameter optional, unless it is nil. For None, use json.RawMessage("null").
	Default any
}

// Options is the configuration that source starts from. A zero field leaves the layer below it.
type Options struct {
	// Model is "provider:name".
	Model           string
	Adapter, Effort string
	// Instructions that point to an empty string clear those of the layer below.
	Instructions *string
	// Settings has the keys of `> settings:`.
	Settings map[string]any
	Requires []string
	// Tools are registered: source may call them, or offer them to the model with `> use:`.
	Tools             []*Tool
	MCPServers        []*kediv1.McpServer
	Approval          Policy
	Hooks             Hooks
	Skills, Artifacts *bool
}

// An Env gives names to source. Each stands for a [*Type], a [*Tool], a [*Capability] or a
// [*Profile], or else for a value, which is sent as JSON.
type Env map[string]any

// A Type is a type that source may name.
type Type struct {
	Name, Description string
	// Schema is a JSON Schema.
	Schema json.RawMessage
	// Message is a protobuf message, in place of a Schema. Its buf.validate rules are enforced.
	Message protoreflect.MessageDescriptor
	// Hidden keeps source from seeing the type, except where an [Env] names it.
	Hidden bool

	err error
}

// TypeOf returns T as a Kedi type of the same name.
//
// Fields have their order and their JSON names. One is required unless it is omitempty or
// omitzero, and a pointer may be null. Tags add descriptions and constraints:
//
//	Cents int `json:"cents" jsonschema:"minimum=1" jsonschema_description:"The sum, in cents."`
//
// T may also be a generated protobuf message, such as *shoppb.Refund.
func TypeOf[T any]() *Type {
	t := reflect.TypeFor[T]()
	if message := messageOf(t); message != nil {
		return &Type{Name: string(message.Name()), Message: message}
	}
	schema, err := schemaOf(t)
	return &Type{Name: typeName(t), Schema: json.RawMessage(schema), err: err}
}

// A Capability is a bundle of guidance, tools, and the rules for those tools.
// Name it in an [Env], and apply it with `> use:`.
type Capability struct {
	Name, Identity            string
	Description, Instructions string
	Tools                     []*Tool
	MCPServers                []*kediv1.McpServer
	Capabilities              []*Capability
	Subagents                 []*Profile
	// Approval and Hooks apply to the capability's own tools alone.
	Approval Policy
	Hooks    Hooks
	Requires []string
	// Defer holds all this back until the model loads the capability.
	Defer bool
}

// A Profile is a named configuration, for `> use:` to apply or for a subagent to have.
type Profile struct {
	Name, Description string
	// Options.Tools are offered to the model, not only registered.
	Options      Options
	Capabilities []*Capability
	Subagents    []*Profile
	MaxAgents    int
	Workflow     string
	// Output is the Kedi type of a subagent's result.
	Output string
}
