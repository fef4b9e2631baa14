package exchange

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A Message is an earlier turn, with names and IDs as they go on the wire.
type Message struct {
	Role model.Role
	// Parts make up a user's turn. Only media are between two of text.
	Parts []Part
	// Text and Calls make up an assistant's, unless Items has it as this very model wrote it.
	Text  string
	Calls []model.ToolCall
	Items []json.RawMessage
	// Notes are those of the Turn that Items come from.
	Notes   json.RawMessage
	Results []model.ToolResult
}

// A Part is text, or else a PDF or an image.
type Part struct {
	Text  string
	Media *model.Attachment
}

// PDF is the media type of the one kind of media that is not an image.
const PDF = "application/pdf"

// native is what model.Native.Data holds. It is stored, so its fields may only be added to.
type native struct {
	Items []json.RawMessage `json:"items"`
	Calls []nativeCall      `json:"calls,omitempty"`
	Notes json.RawMessage   `json:"notes,omitempty"`
	// Loose spares later turns a refusal of the same strict schemas.
	Loose bool `json:"loose,omitempty"`
}

type nativeCall struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Answer marks a call of final_result, which the engine does not know of.
	Answer bool `json:"answer,omitempty"`
}

// recall returns the native form of each message that this model made at this endpoint.
func (x *Exchange) recall(messages []model.Message) []*native {
	natives := make([]*native, len(messages))
	for i, m := range messages {
		var n native
		if m.Native == nil || m.Native.Provider != x.maker || m.Native.Model != x.Model || json.Unmarshal(m.Native.Data, &n) != nil {
			continue
		}
		x.given.strictness = x.given.strictness || n.Loose
		if !x.given.reasoning {
			natives[i], x.replays = &n, true
		}
	}
	return natives
}

func (x *Exchange) addMessages(messages []model.Message, natives []*native) error {
	used := map[string]bool{}
	for i := 0; i < len(messages); i++ {
		switch m := messages[i]; m.Role {
		case model.User:
			parts, err := userParts(m)
			if err != nil {
				return err
			}
			x.Messages = append(x.Messages, Message{Role: model.User, Parts: parts})
		case model.Assistant:
			turn, calls := x.assistant(m, natives[i], used)
			x.Messages = append(x.Messages, turn)
			var results []model.ToolResult
			if i+1 < len(messages) && messages[i+1].Role == model.Tools {
				i++
				results = messages[i].Results
			}
			if err := x.answer(calls, results); err != nil {
				return err
			}
		default:
			return Failf(fault.Unsupported, "a message with the role %q is out of place", m.Role)
		}
	}
	return nil
}

// assistant returns a turn, and the calls that the server will find in it.
func (x *Exchange) assistant(m model.Message, n *native, used map[string]bool) (Message, []nativeCall) {
	turn := Message{Role: model.Assistant, Text: m.Text}
	var calls []nativeCall
	for i, call := range m.Calls {
		// Another provider may have made the ID.
		if x.traits.CallID != nil && (used[call.ID] || !x.traits.CallID.MatchString(call.ID)) {
			call.ID = fmt.Sprintf("kedi_%d_%d", len(x.Messages), i)
		}
		used[call.ID] = true
		if x.traits.OptionalIDs {
			call.ID = ""
		}
		call.Name, call.Arguments = x.names.Wire(call.Name), asObject(call.Arguments)
		turn.Calls, calls = append(turn.Calls, call), append(calls, nativeCall{ID: call.ID, Name: call.Name})
	}
	if n != nil {
		turn.Items, turn.Notes = n.Items, n.Notes
		if n.Items != nil {
			calls = n.Calls
		}
	}
	return turn, calls
}

// answer adds the turn that answers each call once, in order.
func (x *Exchange) answer(calls []nativeCall, results []model.ToolResult) error {
	if len(calls) == 0 {
		return nil
	}
	finalResult := model.ToolResult{Text: "Received."}
	if len(results) > 0 {
		finalResult = model.ToolResult{Text: "Ignored, since it came with other calls. Answer once you have read their results.", Failed: true}
	}
	turn := Message{Role: model.Tools}
	for _, call := range calls {
		result := finalResult
		if !call.Answer {
			if len(results) == 0 {
				return Failf(fault.Unsupported, "the conversation has a call of %q with no result", call.Name)
			}
			result, results = results[0], results[1:]
		}
		result.CallID, result.Name = call.ID, call.Name
		turn.Results = append(turn.Results, result)
	}
	x.Messages = append(x.Messages, turn)
	return nil
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// asObject wraps arguments that are not a JSON object in one, since servers parse the history's.
func asObject(arguments string) string {
	if isObject(arguments) {
		return arguments
	}
	wrapped, _ := json.Marshal(map[string]string{"malformed_arguments": arguments})
	return string(wrapped)
}

// ResultText is for APIs that have no other way to say that a call failed.
func ResultText(result model.ToolResult) string {
	if result.Failed {
		return "Error: " + result.Text
	}
	return result.Text
}

// userParts is one text unless the turn holds media, as some servers take no parts.
func userParts(m model.Message) ([]Part, error) {
	var parts []Part
	var text strings.Builder
	for _, a := range m.Attachments {
		switch {
		case strings.HasPrefix(a.MediaType, "text/") || a.MediaType == "application/json":
			fmt.Fprintf(&text, "<%s id=%q media_type=%q>\n%s\n</%[1]s>\n\n", tagFor(a.Data), a.ID, a.MediaType, a.Data)
		case slices.Contains([]string{PDF, "image/png", "image/jpeg", "image/gif", "image/webp"}, a.MediaType):
			fmt.Fprintf(&text, "<attachment id=%q media_type=%q>", a.ID, a.MediaType)
			parts = append(parts, Part{Text: text.String()}, Part{Media: &a})
			text.Reset()
			text.WriteString("</attachment>\n\n")
		default:
			return nil, Failf(fault.Unsupported,
				"the attachment %q is %q, and this provider takes only text, JSON, PDF, PNG, JPEG, GIF and WebP", a.ID, a.MediaType)
		}
	}
	return append(parts, Part{Text: text.String() + m.Text}), nil
}

// tagFor returns a tag that content, which is not escaped, cannot close.
func tagFor(content []byte) string {
	if !bytes.Contains(bytes.ToLower(content), []byte("</attachment")) {
		return "attachment"
	}
	digest := sha256.Sum256(content)
	return fmt.Sprintf("attachment-%x", digest[:8])
}

// Visible returns text, or a stand-in if it is blank, for APIs that refuse a turn that says nothing.
func Visible(text string) string {
	if strings.TrimSpace(text) == "" {
		return "(empty)"
	}
	return text
}
