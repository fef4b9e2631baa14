package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/adapters/toolname"
	"github.com/kedid/kedid/internal/engine/model"
)

// An Exchange is a request with its names and schemas as they go on the wire, and then its reply.
type Exchange struct {
	Endpoint endpoint.Endpoint
	Key      string
	Model    string
	Settings *Settings

	Instructions string
	Messages     []Message
	Tools        []Tool
	// Format is the answer's schema, if the API is to be told it.
	Format *strict.Schema
	// Choice is empty, Auto, None or Required.
	Choice string
	// AnswerOnly is set if the only tool is the one that gives the answer, which may as well be forced.
	AnswerOnly bool

	Reply Turn

	traits Traits
	maker  string // Marks the native turns of this API at this endpoint.
	given  concessions
	// replays is set if a native turn is sent, and objection holds the words of a status 400.
	replays   bool
	objection string

	names   *toolname.Table
	offered []Tool // The request's own, whichever of them are sent.
	// output is set if the answer is typed, and finalResult if it is asked for through that tool.
	output      *strict.Schema
	finalResult string

	secrets httpcall.Secrets
	onDelta func(string)
}

// What a request may say about calling tools.
const (
	Auto     = "auto"
	None     = "none"
	Required = "required"
)

// A Tool is on offer.
type Tool struct {
	Name, Description string
	Parameters        strict.Schema

	own string // The engine's name for it.
}

// Streams reports whether the reply's text is wanted as it comes.
func (x *Exchange) Streams() bool { return x.onDelta != nil }

// Quote returns a server's own words for use in a message.
func (x *Exchange) Quote(text string) string { return x.secrets.Quote(text) }

func (p *provider) prepare(ctx context.Context, request *model.Request, settings *Settings, given concessions) (*Exchange, error) {
	base := p.endpoint.BaseURL
	x := &Exchange{
		Endpoint: p.endpoint, Model: request.Model, Settings: settings, Instructions: request.Instructions,
		traits: p.api.Traits(p.endpoint.Server, request.Model), given: given,
		maker: p.api.Name + " " + base.Host + strings.TrimSuffix(base.Path, "/"),
	}
	natives := x.recall(request.Messages)
	x.fit(request, func(schema json.RawMessage) strict.Schema {
		return p.endpoint.Schemas.Fit(ctx, x.traits.Dialect, schema)
	})
	if x.output != nil {
		x.askForOutput()
	}
	if err := x.chooseTool(request); err != nil {
		return nil, err
	}
	return x, x.addMessages(request.Messages, natives)
}

// fit names the tools and fits the schemas. The output is the first to draw on the budget.
func (x *Exchange) fit(request *model.Request, toDialect func(json.RawMessage) strict.Schema) {
	var spent Budget
	fit := func(schema json.RawMessage, tools int) strict.Schema {
		if x.traits.Loose || x.given.strictness {
			return strict.Schema{JSON: schema}
		}
		s := toDialect(schema)
		if most := x.traits.Budget; most != nil && s.Strict {
			sum := Budget{spent.Tools + tools, spent.Optional + s.Optional, spent.Unions + s.Unions}
			if sum.Tools > most.Tools || sum.Optional > most.Optional || sum.Unions > most.Unions {
				return strict.Schema{JSON: schema, Why: fmt.Sprintf(
					"more than fits in one request's %d strict tools, %d optional properties and %d unions", most.Tools, most.Optional, most.Unions)}
			}
			spent = sum
		}
		return s
	}
	if request.Output != nil {
		x.output = new(fit(request.Output, 0))
	}

	names := make([]string, len(request.Tools))
	for i, tool := range request.Tools {
		names[i] = tool.Name
	}
	x.names, x.offered = toolname.New(names), make([]Tool, 0, len(names)+1) // With room for final_result.
	for _, tool := range request.Tools {
		if tool.Parameters == nil {
			tool.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		x.offered = append(x.offered, Tool{x.names.Wire(tool.Name), tool.Description, fit(tool.Parameters, 1), tool.Name})
	}
	x.Tools = x.offered
}

// askForOutput uses the API's structured output where that works, and otherwise a tool. On many
// servers the grammar of a structured output silently rules out tool calls.
func (x *Exchange) askForOutput() {
	t, forbidden := x.traits, x.Settings.toolChoice == None && len(x.Tools) > 0
	how := "Answer with only a JSON object that follows this JSON Schema:\n"
	switch {
	case t.Format && (x.output.Strict || t.LooseFormat) && (len(x.Tools) == 0 || forbidden || t.FormatWithTools):
		if x.Format = x.output; !t.HidesFormat {
			return
		}
	case !forbidden:
		x.finalResult, x.AnswerOnly = x.names.Reserve("final_result"), len(x.Tools) == 0
		x.Tools = append(x.Tools, Tool{Name: x.finalResult, Description: "Gives the final answer, which ends the conversation.", Parameters: *x.output})
		how = "Use the other tools first if you need them. Then answer by calling " + x.finalResult + " on its own"
		if x.AnswerOnly {
			how = "Answer by calling " + x.finalResult
		}
		how += ", with arguments that follow this JSON Schema:\n"
	}
	x.Instructions = strings.TrimLeft(x.Instructions+"\n\n"+how+string(x.output.JSON), "\n")
}

// chooseTool forces a call by offering nothing else, since some servers ignore a choice by name, and
// final_result would meet "required".
func (x *Exchange) chooseTool(request *model.Request) error {
	choice := x.Settings.toolChoice
	named := slices.IndexFunc(request.Tools, func(t model.Tool) bool { return t.Name == choice })
	switch n := len(request.Messages); {
	case len(request.Tools) == 0: // The APIs refuse a choice among no tools.
	case cmp.Or(choice, Auto) == Auto || choice == None:
		x.Choice = choice
	case n > 0 && request.Messages[n-1].Role == model.Tools:
		// A call was forced already. Forcing every turn would leave no way to answer.
	case choice == Required:
		x.Tools, x.Choice = x.Tools[:len(request.Tools)], Required
	case named >= 0:
		x.Tools, x.Choice = x.Tools[named:named+1], Required
	default:
		return badSetting("tool_choice", "auto, none, required or the name of a tool in use")
	}
	return nil
}
