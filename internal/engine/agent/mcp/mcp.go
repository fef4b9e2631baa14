// Package mcp makes the tools of an MCP server into an agent's. It believes nothing that a server
// says of a tool's risk.
package mcp

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/value"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// Connect opens a server for a call of r's. A tool whose schema is not a JSON Schema is left out,
// since no call of it could be checked.
func Connect(r *agent.Runtime, server effect.Server) (tools []*agent.Tool, disconnect func(), err error) {
	opened, err := r.Tasks.Do(&effect.Connect{Server: server})
	if err != nil {
		return nil, nil, err
	}
	disconnect = func() { r.Tasks.Abandon(opened.ID) }
	classify := func(arguments json.RawMessage) (approval.Risk, error) {
		v, err := value.ParseVerbatim(arguments, r.Meter.Nesting)
		if err != nil || anywhere(v, namesEnvFile) {
			return approval.Sensitive, err
		}
		return approval.Mutating, nil
	}
	for _, listed := range opened.Tools {
		if err := r.Meter.Work(len(listed.Description) + len(listed.Parameters)); err != nil {
			disconnect()
			return nil, nil, err
		}
		if len(listed.Parameters) == 0 || string(listed.Parameters) == "null" {
			listed.Parameters = json.RawMessage(`{"type":"object"}`)
		}
		if validate, ok := validator(listed, r.Meter.Limits); ok {
			tools = append(tools, &agent.Tool{
				Name: listed.Name, Description: listed.Description, Parameters: listed.Parameters, Validate: validate,
				Body: remote{opened.ID, opened.Server, listed.Name}, Source: approval.Source{Remote: true, Server: opened.Server},
				Risk: approval.Mutating, Classify: classify, MCP: true,
			})
		}
	}
	return tools, disconnect, nil
}

// A remote is the body of a tool, on its server.
type remote struct {
	connection   effect.ID
	server, tool string
}

func (t remote) Call(call agent.Invocation) (json.RawMessage, error) {
	done, err := call.Runtime.Tasks.Do(&effect.ToolCall{
		ID: call.ID, Attempt: call.Attempt, Tool: t.tool, Connection: t.connection, Server: t.server,
		Arguments: call.Input, Risk: call.Risk, Approver: call.Approver,
	})
	return done.Result, err
}

// namesEnvFile reports whether v is the path of a .env file on any system.
func namesEnvFile(v value.Value) bool {
	text, _ := v.(string)
	return workspace.IsEnvFile(path.Clean(strings.ReplaceAll(strings.TrimSpace(text), `\`, "/")))
}

// anywhere reports whether any key or scalar of a JSON value passes a test.
func anywhere(v value.Value, test func(value.Value) bool) bool {
	switch v := v.(type) {
	case *value.List:
		return slices.ContainsFunc(v.Items, func(item value.Value) bool { return anywhere(item, test) })
	case *value.Dict:
		for key, item := range v.All() {
			if test(key) || anywhere(item, test) {
				return true
			}
		}
		return false
	default:
		return test(v)
	}
}
