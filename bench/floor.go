package main

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
)

type chatMessage struct {
	Role       string `json:"role"`
	Content    string `json:"content,omitempty"`
	ToolCallID string `json:"tool_call_id,omitempty"`
	ToolCalls  []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

var floorTools = json.RawMessage(`[{"type":"function","function":{"name":"order_total","description":"The total of an order, in cents.",` +
	`"parameters":{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]}}}]`)

// A floor makes the two requests of a run with net/http, and validates nothing.
type floor struct {
	web *http.Client
	url string
}

func newFloor(baseURL string) floor {
	return floor{&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}, baseURL + "/chat/completions"}
}

// agent calls the tool in this process.
func (f floor) agent(ctx context.Context, order string) (receipt Receipt, _ error) {
	answer, err := f.run(ctx, order, func(text string) (string, error) {
		var arguments orderArguments
		if err := json.Unmarshal([]byte(text), &arguments); err != nil {
			return "", err
		}
		cents, err := orderTotal(ctx, arguments)
		return strconv.Itoa(cents), err
	})
	if err == nil {
		err = json.Unmarshal([]byte(answer), &receipt)
	}
	return receipt, err
}

// run returns the model's answer, as JSON.
func (f floor) run(ctx context.Context, order string, tool func(arguments string) (string, error)) (string, error) {
	prompt := chatMessage{Role: "user", Content: "Find the total of order " + order + "."}
	asked, err := f.complete(ctx, prompt)
	if err != nil {
		return "", err
	}
	result, err := tool(asked.ToolCalls[0].Function.Arguments)
	if err != nil {
		return "", err
	}
	answer, err := f.complete(ctx, prompt, asked, chatMessage{Role: "tool", ToolCallID: asked.ToolCalls[0].ID, Content: result})
	return answer.Content, err
}

func (f floor) complete(ctx context.Context, messages ...chatMessage) (chatMessage, error) {
	body, err := json.Marshal(map[string]any{"model": "instant", "messages": messages, "tools": floorTools})
	if err != nil {
		return chatMessage{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url, bytes.NewReader(body))
	if err != nil {
		return chatMessage{}, err
	}
	response, err := f.web.Do(request)
	if err != nil {
		return chatMessage{}, err
	}
	defer response.Body.Close()
	var reply struct {
		Choices [1]struct{ Message chatMessage }
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.Choices[0].Message, err
}
