package server

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/toolsets"
)

// This file turns a Program message into definitions. It judges nothing: validation has seen to
// the message's shape, and the compiler sees to its meaning.

var (
	// A risk that is not listed is the zero one, mutating.
	risks = map[kediv1.Risk]approval.Risk{
		kediv1.Risk_RISK_READ_ONLY: approval.ReadOnly,
		kediv1.Risk_RISK_MUTATING:  approval.Mutating,
		kediv1.Risk_RISK_SENSITIVE: approval.Sensitive,
	}
	// A policy that is not listed has the zero verdict, which denies.
	verdicts = map[kediv1.Policy]approval.Verdict{
		kediv1.Policy_POLICY_ASK:   approval.Ask,
		kediv1.Policy_POLICY_ALLOW: approval.Allow,
	}
	hookPoints = map[kediv1.HookPoint]effect.HookPoint{
		kediv1.HookPoint_HOOK_POINT_USER_PROMPT_SUBMIT:       effect.UserPromptSubmit,
		kediv1.HookPoint_HOOK_POINT_PRE_TOOL_USE:             effect.PreToolUse,
		kediv1.HookPoint_HOOK_POINT_POST_TOOL_USE:            effect.PostToolUse,
		kediv1.HookPoint_HOOK_POINT_POST_TOOL_USE_FAILURE:    effect.PostToolUseFailure,
		kediv1.HookPoint_HOOK_POINT_POST_TOOL_RESULT_FAILURE: effect.PostToolResultFailure,
	}
	transports = map[kediv1.McpServer_Transport]string{
		kediv1.McpServer_TRANSPORT_STDIO: "stdio",
		kediv1.McpServer_TRANSPORT_HTTP:  "http",
		kediv1.McpServer_TRANSPORT_SSE:   "sse",
	}
)

func sourceOf(p *kediv1.Program) (runs.Source, error) {
	encoded, digest, err := encode(p)
	return runs.Source{Digest: digest, Size: len(encoded), Bytes: encoded, Define: func() *define.Program { return defineProgram(p) }}, err
}

func encode(m proto.Message) ([]byte, runs.Digest, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		return nil, runs.Digest{}, fmt.Errorf("encoding the request: %w", err)
	}
	return encoded, sha256.Sum256(encoded), nil
}

// Define reads a program as its durable runs store it.
func Define(encoded []byte) (*define.Program, error) {
	p := new(kediv1.Program)
	if err := proto.Unmarshal(encoded, p); err != nil {
		return nil, fmt.Errorf("reading a stored program: %w", err)
	}
	return defineProgram(p), nil
}

func defineProgram(p *kediv1.Program) *define.Program {
	return &define.Program{
		Files:        eachValue(p.GetFiles(), defineFile),
		Entry:        p.GetEntry(),
		Types:        each(p.GetTypes(), defineType),
		Tools:        each(p.GetTools(), defineTool),
		Capabilities: each(p.GetCapabilities(), defineCapability),
		Profiles:     each(p.GetProfiles(), defineProfile),
		Queries:      each(p.GetQueries(), defineQuery),
		Defaults:     defineOptions(p.GetDefaults()),
		Env:          eachValue(p.GetEnv(), defineBinding),
	}
}

func defineFile(f *kediv1.File) []byte {
	if data := f.GetData(); data != nil {
		return data
	}
	return []byte(f.GetText())
}

func defineType(t *kediv1.Type) define.Type {
	return define.Type{
		Name:        t.Name,
		Description: t.Description,
		Fields:      each(t.Fields, defineField),
		Alias:       t.Alias,
		Constraints: defineConstraints(t.Constraints),
		Schema:      optionalJSON(t.JsonSchema),
		Message:     t.Message.GetFullName(),
		Descriptors: t.Message.GetFileDescriptorSet(),
		Hidden:      t.Inject != nil && !*t.Inject,
	}
}

func defineField(f *kediv1.Field) define.Field {
	return define.Field{
		Name:        f.Name,
		Description: f.Description,
		Type:        f.Type,
		Constraints: defineConstraints(f.Constraints),
		Default:     optionalJSON(f.DefaultValue),
		Optional:    f.Optional,
	}
}

func defineConstraints(c *kediv1.Constraints) *types.Constraints {
	if c == nil {
		return nil
	}
	bound := func(text *string) json.RawMessage {
		if text == nil {
			return nil
		}
		return json.RawMessage(*text)
	}
	count := func(n *int32) *int {
		if n == nil {
			return nil
		}
		return new(int(*n))
	}
	return &types.Constraints{
		GE: bound(c.Ge), GT: bound(c.Gt), LE: bound(c.Le), LT: bound(c.Lt), MultipleOf: bound(c.MultipleOf),
		MinLength: count(c.MinLength), MaxLength: count(c.MaxLength), Pattern: c.Pattern,
		Strict: c.Strict, AllowInfNaN: c.AllowInfNan,
		MaxDigits: count(c.MaxDigits), DecimalPlaces: count(c.DecimalPlaces),
	}
}

func defineTool(t *kediv1.Tool) define.Tool {
	tool := define.Tool{
		Name:        t.Name,
		Description: t.Description,
		Parameters:  each(t.Parameters, defineField),
		Schema:      optionalJSON(t.ParametersSchema),
		Returns:     t.Returns,
		Risk:        risks[t.Risk],
		Approval:    definePolicy(t.Approval),
		AlwaysAsk:   t.AlwaysAsk,
		Retries:     int(t.Retries),
		Timeout:     t.Timeout.AsDuration(),
		Idempotent:  t.Idempotent,
		Sequential:  t.Sequential,
	}
	tool.ParametersType = t.ParametersType
	if t.Toolset != "" {
		served := toolsets.Served(t)
		tool.Toolset, tool.SchemaID, tool.HostsRisk = served.Toolset, served.Schema, new(risks[served.Risk])
	}
	if t.RetryOn != nil {
		tool.RetryOn = append([]string{}, t.RetryOn.Classes...) // Empty, it must not be nil.
	}
	return tool
}

func definePolicy(p kediv1.Policy) *approval.Policy {
	if p == kediv1.Policy_POLICY_UNSPECIFIED {
		return nil
	}
	return &approval.Policy{Verdict: verdicts[p]}
}

func defineHook(h *kediv1.Hook) define.Hook {
	return define.Hook{Name: h.Name, Point: hookPoints[h.Point], Timeout: h.Timeout.AsDuration()}
}

func defineServer(s *kediv1.McpServer) effect.Server {
	transport, given := transports[s.Transport]
	switch {
	case given:
	case s.Command != "":
		transport = "stdio"
	case s.Url != "":
		transport = "http"
	}
	return effect.Server{
		Name: s.Name, Transport: transport,
		Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Cwd,
		URL: s.Url, Headers: s.Headers,
	}
}

func defineCapability(c *kediv1.Capability) define.Capability {
	return define.Capability{
		Name:         c.Name,
		Identity:     c.Identity,
		Description:  c.Description,
		Instructions: c.Instructions,
		Tools:        c.Tools,
		Servers:      each(c.McpServers, defineServer),
		Capabilities: c.Capabilities,
		Subagents:    c.Subagents,
		Approval:     definePolicy(c.Approval),
		Hooks:        each(c.Hooks, defineHook),
		Requires:     c.Requires,
		Defer:        c.Defer,
	}
}

func defineProfile(p *kediv1.Profile) define.Profile {
	return define.Profile{
		Name:         p.Name,
		Description:  p.Description,
		Options:      defineOptions(p.Options),
		Capabilities: p.Capabilities,
		Subagents:    p.Subagents,
		MaxAgents:    int(p.MaxAgents),
		Workflow:     p.Workflow,
		Output:       p.Output,
	}
}

func defineQuery(q *kediv1.Query) define.Query {
	return define.Query{
		Name:        q.Name,
		Description: q.Description,
		Source:      q.GetSource(),
		File:        q.GetFile(),
		Parameters:  each(q.Parameters, defineField),
		Returns:     q.Returns,
		Options:     defineOptions(q.Options),
		Env:         eachValue(q.Env, defineBinding),
	}
}

func defineOptions(o *kediv1.Options) define.Options {
	if o == nil {
		return define.Options{}
	}
	return define.Options{
		Model:        o.Model,
		Adapter:      o.Adapter,
		Effort:       o.Effort,
		Instructions: o.Instructions,
		Settings:     optionalJSON(o.Settings),
		Requires:     o.Requires,
		Tools:        o.Tools,
		Servers:      each(o.McpServers, defineServer),
		Approval:     definePolicy(o.Approval),
		Hooks:        each(o.Hooks, defineHook),
		Skills:       o.Skills,
		Artifacts:    o.Artifacts,
	}
}

func defineBinding(b *kediv1.Binding) define.Binding {
	if value, ok := b.GetTarget().(*kediv1.Binding_Value); ok {
		return define.Binding{Value: json.RawMessage(value.Value)}
	}
	return define.Binding{Type: b.GetType(), Tool: b.GetTool(), Capability: b.GetCapability(), Profile: b.GetProfile()}
}

// optionalJSON reads a field in which the empty string, which is not JSON, means none.
func optionalJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

func eachValue[From, To any](m map[string]From, convert func(From) To) map[string]To {
	if len(m) == 0 {
		return nil
	}
	converted := make(map[string]To, len(m))
	for key, value := range m {
		converted[key] = convert(value)
	}
	return converted
}
