// Package define is a program as a client describes it: source files, and the types, tools,
// capabilities, profiles and queries around them. Package lower checks those.
//
// Types are written in Kedi's own syntax, as in "list[Finding]", and values as JSON text.
// Definitions refer to each other by name.
package define

import (
	"encoding/json"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/types"
)

// A Program is everything that is compiled together.
type Program struct {
	// Files maps slash-separated relative paths to modules and data.
	Files map[string][]byte
	// Entry is the file that runs when no query is named, if there is one.
	Entry string

	Types        []Type
	Tools        []Tool
	Capabilities []Capability
	Profiles     []Profile
	Queries      []Query

	// Defaults and Env apply to the entry and to every query.
	Defaults Options
	Env      map[string]Binding
}

// A Type is a record, unless it has an Alias, a Schema or a Message.
type Type struct {
	Name, Description string
	Fields            []Field
	// Alias is another type, which this one names and may constrain.
	Alias       string
	Constraints *types.Constraints
	// Schema is a JSON Schema.
	Schema json.RawMessage
	// Message is the full name of a protobuf message in Descriptors, an encoded FileDescriptorSet.
	Message     string
	Descriptors []byte
	// Hidden keeps the type from being injected: only an Env makes it visible to source.
	Hidden bool
}

// A Field belongs to a record, or is a parameter. An empty Type is str.
type Field struct {
	Name, Description string
	Type              string
	Constraints       *types.Constraints
	// Default fills in a field that is left out, unless it is nil.
	Default json.RawMessage
	// Optional lets a field that has no Default stay out.
	Optional bool
}

// A Tool runs in the client.
type Tool struct {
	Name, Description string
	// The arguments are Parameters, an object that meets Schema, or the fields of the record that
	// ParametersType names.
	Parameters     []Field
	Schema         json.RawMessage
	ParametersType string
	// Returns is the type of the result, which may be anything if it is empty.
	Returns string

	Risk      approval.Risk
	Approval  *approval.Policy
	AlwaysAsk bool

	Retries int
	// RetryOn names error classes. Nil is all of them, and empty is none.
	RetryOn    []string
	Timeout    time.Duration
	Idempotent bool
	Sequential bool

	// Toolset names the shared hosts that serve the tool, if the run's caller does not. SchemaID
	// names this definition among those that they have registered.
	Toolset, SchemaID string
	// HostsRisk is the risk that those hosts have declared, which the program's Risk may exceed.
	HostsRisk *approval.Risk
}

// A Hook runs in the client.
type Hook struct {
	Name    string
	Point   effect.HookPoint
	Timeout time.Duration
}

// A Capability is a bundle of guidance, tools, and the policies for those tools.
type Capability struct {
	Name, Identity            string
	Description, Instructions string
	Tools                     []string
	Servers                   []effect.Server
	Capabilities              []string
	// Subagents names profiles.
	Subagents []string
	Approval  *approval.Policy
	Hooks     []Hook
	Requires  []string
	Defer     bool
}

// A Profile is a named configuration, for `> use:` to apply or for a subagent to have.
type Profile struct {
	Name, Description string
	// Options.Tools are offered, not merely registered, and then the Capabilities are used.
	Options      Options
	Capabilities []string
	Subagents    []string
	// MaxAgents is zero, and Workflow and Output are empty, when not set. Output is a type.
	MaxAgents int
	Workflow  string
	Output    string
}

// A Query is source with parameters. It has Source, or names one of the program's files as File.
type Query struct {
	Name, Description string
	Source, File      string
	Parameters        []Field
	// Returns is the type of the result, which may be anything if it is empty.
	Returns string
	Options Options
	Env     map[string]Binding
}

// Options is the configuration that source starts from. A zero field leaves the layer below it.
type Options struct {
	Model, Adapter, Effort string
	Instructions           *string
	// Settings is a JSON object with the keys of `> settings:`.
	Settings json.RawMessage
	Requires []string
	// Tools registers tools, so that source may offer them with `> use:`.
	Tools             []string
	Servers           []effect.Server
	Approval          *approval.Policy
	Hooks             []Hook
	Skills, Artifacts *bool
}

// A Binding is an entry of an Env: a value, or the name of a definition. One field is set.
type Binding struct {
	Value                           json.RawMessage
	Type, Tool, Capability, Profile string
}
