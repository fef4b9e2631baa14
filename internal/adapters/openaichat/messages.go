package openaichat

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openai/openai-go/v3"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

func (x *exchange) addMessages(instructions string, messages []model.Message) error {
	add := func(m openai.ChatCompletionMessageParamUnion) { x.params.Messages = append(x.params.Messages, m) }
	if instructions != "" {
		add(openai.SystemMessage(instructions))
	}
	for _, m := range messages {
		switch m.Role {
		case model.User:
			user, err := userMessage(m)
			if err != nil {
				return err
			}
			add(user)
		case model.Assistant:
			add(x.assistantMessage(m))
		case model.Tools:
			for _, result := range m.Results {
				if result.Failed {
					result.Text = "Error: " + result.Text // The API has no other way to say so.
				}
				add(openai.ToolMessage(result.Text, result.CallID))
			}
		default:
			return failf(fault.Unsupported, "a message has the unknown role %q", m.Role)
		}
	}
	return nil
}

func (x *exchange) assistantMessage(m model.Message) openai.ChatCompletionMessageParamUnion {
	var assistant openai.ChatCompletionAssistantMessageParam
	if m.Text != "" || len(m.Calls) == 0 {
		assistant.Content.OfString = openai.String(m.Text)
	}
	for _, call := range m.Calls {
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{
					Name: x.names.Wire(call.Name), Arguments: asObject(call.Arguments),
				},
			},
		})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &assistant}
}

// asObject wraps arguments that are not a JSON object in one, since servers parse the history's.
func asObject(arguments string) string {
	if strings.HasPrefix(strings.TrimSpace(arguments), "{") && json.Valid([]byte(arguments)) {
		return arguments
	}
	wrapped, _ := json.Marshal(map[string]string{"malformed_arguments": arguments})
	return string(wrapped)
}

// userMessage is one string unless it holds media, as some servers take no parts.
func userMessage(m model.Message) (openai.ChatCompletionMessageParamUnion, error) {
	var parts []openai.ChatCompletionContentPartUnionParam
	var text strings.Builder
	for _, a := range m.Attachments {
		if strings.HasPrefix(a.MediaType, "text/") || a.MediaType == "application/json" {
			tag := tagFor(a.Data)
			fmt.Fprintf(&text, "<%s id=%q media_type=%q>\n%s\n</%[1]s>\n\n", tag, a.ID, a.MediaType, a.Data)
			continue
		}
		part, err := mediaPart(a)
		if err != nil {
			return openai.ChatCompletionMessageParamUnion{}, err
		}
		fmt.Fprintf(&text, "<attachment id=%q media_type=%q>", a.ID, a.MediaType)
		parts = append(parts, openai.TextContentPart(text.String()), part)
		text.Reset()
		text.WriteString("</attachment>\n\n")
	}
	text.WriteString(m.Text)
	if parts == nil {
		return openai.UserMessage(text.String()), nil
	}
	return openai.UserMessage(append(parts, openai.TextContentPart(text.String()))), nil
}

// tagFor returns a tag that content, which is not escaped, cannot close.
func tagFor(content []byte) string {
	if !bytes.Contains(bytes.ToLower(content), []byte("</attachment")) {
		return "attachment"
	}
	digest := sha256.Sum256(content)
	return fmt.Sprintf("attachment-%x", digest[:8])
}

func mediaPart(a model.Attachment) (openai.ChatCompletionContentPartUnionParam, error) {
	uri := "data:" + a.MediaType + ";base64," + base64.StdEncoding.EncodeToString(a.Data)
	switch a.MediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: uri}), nil
	case "application/pdf":
		return openai.FileContentPart(openai.ChatCompletionContentPartFileFileParam{
			FileData: openai.String(uri), Filename: openai.String(a.ID + ".pdf"), // The API requires a name.
		}), nil
	default:
		return openai.ChatCompletionContentPartUnionParam{}, failf(fault.Unsupported,
			"the attachment %q is %q, and this provider takes only text, JSON, PDF, PNG, JPEG, GIF and WebP", a.ID, a.MediaType)
	}
}
