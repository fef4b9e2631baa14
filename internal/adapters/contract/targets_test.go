package contract

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/adapters/anthropic"
	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/google"
	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/adapters/openai"
	"github.com/kedid/kedid/internal/adapters/openaichat"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A target is an adapter, and a kind of server and model for it to meet.
type target struct {
	name     string
	open     func(endpoint.Endpoint) model.Provider
	protocol protocol
	server   endpoint.Server
	base     string
	model    string
	// reasons is set if the model sends reasoning that it wants back.
	reasons bool
	// formatSilencesTools is set if the grammar of a structured output leaves no way to call a tool.
	formatSilencesTools bool
}

var (
	chatOfficial   = target{"chat", openaichat.New, chat{}, endpoint.Official, "/v1", "gpt-4.1", false, false}
	chatAzure      = target{"chat on Azure", openaichat.New, chat{}, endpoint.Azure, "/openai/v1", "deployment", false, false}
	chatLocal      = target{"chat elsewhere", openaichat.New, chat{}, endpoint.Compatible, "/v1", "local", true, true}
	gpt            = target{"responses", openai.New, responses{}, endpoint.Official, "/v1", "gpt-5.4", true, false}
	gptAzure       = target{"responses on Azure", openai.New, responses{}, endpoint.Azure, "/openai/v1", "gpt-5", true, false}
	responsesLocal = target{"responses elsewhere", openai.New, responses{}, endpoint.Compatible, "/v1", "local", false, true}
	opus           = target{"Claude 5.5", anthropic.New, messages{true, true}, endpoint.Official, "", "claude-opus-5-5", true, false}
	haiku          = target{"Claude 4.5", anthropic.New, messages{true, false}, endpoint.Official, "", "claude-haiku-4-5-20251001", true, false}
	messagesLocal  = target{"messages elsewhere", anthropic.New, messages{}, endpoint.Compatible, "", "local", false, true}
	gemini3        = target{"Gemini 3", google.New, gemini{true}, endpoint.Official, "", "gemini-3-pro-preview", true, false}
	gemini2        = target{"Gemini 2.5", google.New, gemini{}, endpoint.Official, "", "gemini-2.5-flash", true, false}

	targets = []target{chatOfficial, chatAzure, chatLocal, gpt, gptAzure, responsesLocal, opus, haiku, messagesLocal, gemini3, gemini2}
)

// each runs a test for every target, with and without deltas.
func each(t *testing.T, test func(*testing.T, target, bool)) {
	for _, g := range targets {
		t.Run(g.name, func(t *testing.T) { test(t, g, false) })
		t.Run(g.name+", streamed", func(t *testing.T) { test(t, g, true) })
	}
}

func (s *server) endpoint() endpoint.Endpoint {
	base, _ := url.Parse(s.url + s.base)
	client := httpcall.NewClient(httpcall.DefaultLimits)
	s.t.Cleanup(client.CloseIdleConnections)
	return endpoint.Endpoint{BaseURL: base, Key: func() (string, error) { return key, nil }, KeyName: "THE_KEY", Server: s.server, Client: client}
}

// A talk is a conversation, carried on as the engine would.
type talk struct {
	*server
	model.Request
	stream bool
	deltas []string
}

const amount = `{"type":"object","properties":{"z":{"type":"integer"}},"required":["z"]}`

// talk begins a conversation that offers the named tools, each of which takes an amount.
func (s *server) talk(stream bool, tools ...string) *talk {
	c := &talk{server: s, stream: stream, Request: model.Request{Instructions: "Be brief."}}
	c.say("Go.")
	c.offer(tools...)
	return c
}

func (c *talk) offer(tools ...string) {
	c.Tools = nil
	for _, name := range tools {
		c.Tools = append(c.Tools, model.Tool{Name: name, Description: "Does <" + name + ">.", Parameters: []byte(amount)})
	}
}

func (c *talk) say(text string) {
	c.Messages = append(c.Messages, model.Message{Role: model.User, Text: text})
}

func (c *talk) set(settings string) *talk {
	if err := json.Unmarshal([]byte(settings), &c.Settings); err != nil {
		c.t.Fatal(err)
	}
	return c
}

// try uses a new provider each time, which so cannot rely on remembering anything.
func (c *talk) try() (*model.Reply, error) {
	var onDelta func(string)
	if c.deltas = nil; c.stream {
		onDelta = func(text string) { c.deltas = append(c.deltas, text) }
	}
	c.Model = c.model
	return c.open(c.endpoint()).Generate(c.t.Context(), &c.Request, onDelta)
}

// next gets a turn, and answers each of its calls with the call's name and arguments.
func (c *talk) next() model.Message {
	c.t.Helper()
	reply, err := c.try()
	if err != nil {
		c.t.Fatal(err)
	}
	if want := (model.Usage{Input: inputTokens, Cached: cachedTokens, Output: outputTokens}); reply.Usage == nil || *reply.Usage != want {
		c.t.Errorf("the usage is %+v", reply.Usage)
	}
	c.Messages = append(c.Messages, reply.Message)
	results := model.Message{Role: model.Tools}
	for _, call := range reply.Message.Calls {
		results.Results = append(results.Results, model.ToolResult{CallID: call.ID, Name: call.Name, Text: call.Name + call.Arguments, Failed: !isObject(call.Arguments)})
	}
	if results.Results != nil {
		c.Messages = append(c.Messages, results)
	}
	return reply.Message
}

func (c *talk) fails(reason fault.Reason, words string) model.Error {
	c.t.Helper()
	reply, err := c.try()
	e, ok := errors.AsType[*model.Error](err)
	if reply != nil || !ok || e.Reason != reason || !strings.Contains(e.Message, words) || strings.Contains(e.Message, key[:12]) {
		c.t.Fatalf("got %+v, %#v; want %s with %q", reply, err, reason, words)
	}
	return *e
}

func parse(text string) gjson.Result { return gjson.Parse(text) }

func count(on bool, n int) int {
	if on {
		return n
	}
	return 0
}
