package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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

// floor makes the two requests of a run with net/http, and validates nothing.
func floor(baseURL string) agent {
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}
	complete := func(ctx context.Context, messages ...chatMessage) (chatMessage, error) {
		body, err := json.Marshal(map[string]any{"model": "instant", "messages": messages, "tools": floorTools})
		if err != nil {
			return chatMessage{}, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/chat/completions", bytes.NewReader(body))
		if err != nil {
			return chatMessage{}, err
		}
		response, err := web.Do(request)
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

	return func(ctx context.Context, order string) (receipt Receipt, err error) {
		prompt := chatMessage{Role: "user", Content: "Find the total of order " + order + "."}
		asked, err := complete(ctx, prompt)
		if err != nil {
			return receipt, err
		}
		var arguments orderArguments
		if err := json.Unmarshal([]byte(asked.ToolCalls[0].Function.Arguments), &arguments); err != nil {
			return receipt, err
		}
		cents, err := orderTotal(ctx, arguments)
		if err != nil {
			return receipt, err
		}
		answer, err := complete(ctx, prompt, asked, chatMessage{Role: "tool", ToolCallID: asked.ToolCalls[0].ID, Content: fmt.Sprint(cents)})
		if err != nil {
			return receipt, err
		}
		err = json.Unmarshal([]byte(answer.Content), &receipt)
		return receipt, err
	}
}
