package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
)

// A part is one item of a result's content, or the resource that such an item embeds.
type part struct {
	Type, Text, MIMEType, URI, Name string
	Resource                        *part
}

// readResult gives a result's structured content if it has any, and otherwise its content as one string.
func readResult(tool string, data json.RawMessage) (json.RawMessage, error) {
	var result struct {
		Content           []part
		StructuredContent json.RawMessage
		IsError           bool
		ResultType        string
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return nil, fault.New(fault.InvalidResult, "the result of the MCP tool %q is malformed: %v", tool, err)
	}
	lines := make([]string, len(result.Content))
	for i, p := range result.Content {
		lines[i] = p.String()
	}
	text, structured := strings.Join(lines, "\n"), string(result.StructuredContent)
	if structured == "null" {
		structured = ""
	}
	switch {
	case result.ResultType == "input_required":
		return nil, fault.New(fault.ToolFailed, "the tool asked for further input, which kedid does not give")
	case result.IsError:
		return nil, fault.New(fault.ToolFailed, "%s", cmp.Or(text, structured, "the server gave no reason"))
	case structured != "":
		return result.StructuredContent, nil
	default:
		return json.Marshal(text)
	}
}

// String gives what a model can read of p. A tool's result is text, so media are only named.
func (p part) String() string {
	switch {
	case p.Type == "text":
		return p.Text
	case p.Type == "resource_link":
		return fmt.Sprintf("[link to %s: %s]", p.URI, p.Name)
	case p.Resource != nil && p.Resource.Text != "":
		return fmt.Sprintf("[resource %s]\n%s", p.Resource.URI, p.Resource.Text)
	case p.Resource != nil:
		return fmt.Sprintf("[resource %s, not shown: %s]", p.Resource.URI, cmp.Or(p.Resource.MIMEType, "it is not text"))
	default:
		return fmt.Sprintf("[%s, not shown: %s]", p.Type, cmp.Or(p.MIMEType, "it is not text"))
	}
}
