package agent

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/model"
)

// A Prompt is what one call asks.
type Prompt struct {
	Text        string
	Attachments []model.Attachment
	// Blanks names the captures of a template, which stand in Text as "[name]".
	Blanks []string
	// Claim marks Text as a statement to judge.
	Claim bool
	// Output is nil if any text will do.
	Output *Output
}

// An Output is the form of an answer.
type Output struct {
	// Schema is the JSON Schema of an object.
	Schema json.RawMessage
	// Validate refuses an answer with types.Violations. Any other error fails the call.
	Validate func(answer json.RawMessage) error
}

const (
	blanksContract = "The user's text has blanks, each a name in square brackets. Supply a value for every blank, " +
		"under its name. A value is only what takes the blank's place, never the completed text. " +
		"A bracket that follows a backslash is an ordinary character and starts no blank. " +
		"Put quotes or other delimiters in a value only if the text calls for them. " +
		"Leave what the text already says as it is, and choose values with which it reads correctly."

	toolsContract = "Use the tools on offer when the task needs them, and base your answer on what they return. " +
		"If a call is denied, it did not happen: do not repeat it or report it as done."

	claimContract = "Judge the user's claim. Go first by the context you were given, then by tools where they are " +
		"needed, then by what you reliably know. Answer true only if the claim is established, and false if it is " +
		"contradicted or cannot be known. Missing context does not by itself make a claim false."
)

// userText is the user message of p.
func (p Prompt) userText() string {
	switch {
	case p.Claim:
		return "Claim: " + p.Text
	case len(p.Blanks) > 0:
		return "Blanks: " + strings.Join(p.Blanks, ", ") + "\n\n" + p.Text
	default:
		return p.Text
	}
}

// systemText is the system message of a call. It stays the same for all its requests, so that
// providers can cache it.
func (c *Call) systemText(p Prompt) string {
	var parts []string
	if len(p.Blanks) > 0 {
		parts = append(parts, blanksContract)
	}
	parts = append(parts, c.State.instructions)
	parts = append(parts, c.loader.guidance()...)
	if len(c.Roster.Tools) > 0 {
		parts = append(parts, toolsContract)
	}
	for _, toolset := range c.toolsets {
		parts = append(parts, toolset.Guidance)
	}
	if p.Claim {
		parts = append(parts, claimContract)
	}
	return paragraphs(parts)
}

func paragraphs(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
