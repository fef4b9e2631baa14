package agent

import (
	"encoding/json"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

const reasonSchema = `{"type":"string","description":"Why this call is needed, for whoever approves it."}`

// takesReason reports whether the model is asked why it calls a tool: only if that may need approval.
func (c *Call) takesReason(tool *Tool) bool {
	return (tool.Risk > approval.ReadOnly || tool.Classify != nil) && c.State.toolReasons()
}

// checkReasons refuses any tool, even a hidden or withheld one, that has a reason of its own.
func (c *Call) checkReasons() error {
	for _, offer := range c.Roster.Tools {
		if c.takesReason(offer.Tool) && gjson.GetBytes(offer.Parameters, "properties.reason").Exists() {
			return fault.New(fault.Program, `the tool %q has a parameter named "reason", which tool_reason needs for itself`, offer.Name)
		}
	}
	return nil
}

// Describe returns a tool as the model sees it.
func (c *Call) Describe(tool *Tool) (described model.Tool, err error) {
	described = model.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
	if !c.takesReason(tool) {
		return described, nil
	}
	described.Parameters, err = sjson.SetRawBytes(tool.Parameters, "properties.reason", []byte(reasonSchema))
	return described, err
}

// cutReason takes the reason out of arguments. What is malformed it leaves for validation to refuse.
func cutReason(arguments json.RawMessage) (rest json.RawMessage, reason string) {
	if !json.Valid(arguments) {
		return arguments, ""
	}
	found := gjson.GetBytes(arguments, "reason")
	if found.Type != gjson.String && found.Type != gjson.Null {
		return arguments, ""
	}
	rest, err := sjson.DeleteBytes(arguments, "reason")
	if err != nil {
		return arguments, ""
	}
	return rest, found.Str
}
