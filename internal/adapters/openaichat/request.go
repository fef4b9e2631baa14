package openaichat

import (
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"

	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/adapters/toolname"
	"github.com/kedid/kedid/internal/engine/model"
)

// An exchange is a request in the API's terms, with what it takes to put the reply in the engine's.
type exchange struct {
	params  openai.ChatCompletionNewParams
	options []option.RequestOption
	timeout time.Duration

	names *toolname.Table
	tools map[string]offeredTool // By name on the wire.
	// output is set if the answer is typed, and finalResult if it is asked for through that tool.
	output      *strict.Schema
	finalResult string
}

type offeredTool struct {
	name       string
	parameters strict.Schema
}

func (p *Provider) prepare(request *model.Request, stream bool) (*exchange, error) {
	s, err := parseSettings(request.Settings)
	if err != nil {
		return nil, err
	}
	dialect := strict.OpenAI
	if p.config.Compatible {
		dialect = strict.Compatible
	}
	names := make([]string, len(request.Tools))
	for i, tool := range request.Tools {
		names[i] = tool.Name
	}
	x := &exchange{names: toolname.New(names), tools: map[string]offeredTool{}}
	x.params.Model = request.Model

	for _, tool := range request.Tools {
		wire, parameters := x.names.Wire(tool.Name), dialect.Fit(tool.Parameters)
		x.tools[wire] = offeredTool{tool.Name, parameters}
		x.offer(wire, tool.Description, parameters)
	}
	instructions := request.Instructions
	if request.Output != nil {
		x.output = new(dialect.Fit(request.Output))
		// On most compatible servers the grammar of a structured output silently rules out tool calls.
		if p.config.Compatible && len(request.Tools) > 0 && s.toolChoice != "none" {
			x.finalResult = x.names.Reserve("final_result")
			x.offer(x.finalResult, "Gives the final answer, which ends the conversation.", *x.output)
		} else {
			x.params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
				JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "result", Schema: x.output.JSON, Strict: openai.Bool(x.output.Strict)},
			}
		}
		if p.config.Compatible {
			instructions = strings.TrimLeft(instructions+"\n\n"+x.outputInstructions(), "\n")
		}
	}

	if err := x.addMessages(instructions, request.Messages); err != nil {
		return nil, err
	}
	if err := x.apply(s, request, p.config); err != nil {
		return nil, err
	}
	if stream {
		x.params.StreamOptions.IncludeUsage = openai.Bool(true)
		x.options = append(x.options, option.WithJSONSet("stream", true))
	}
	return x, nil
}

func (x *exchange) offer(name, description string, parameters strict.Schema) {
	function := shared.FunctionDefinitionParam{Name: name, Strict: openai.Bool(parameters.Strict)}
	if description != "" {
		function.Description = openai.String(description)
	}
	if parameters.JSON != nil {
		// The SDK's own field is a map, which would lose the order of the properties.
		function.SetExtraFields(map[string]any{"parameters": parameters.JSON})
	}
	x.params.Tools = append(x.params.Tools, openai.ChatCompletionFunctionTool(function))
}

// outputInstructions spells out the schema, which a compatible server may enforce without showing it to the model.
func (x *exchange) outputInstructions() string {
	how := "Answer with only a JSON object that follows this JSON Schema:\n"
	if x.finalResult != "" {
		how = "Use the other tools first if you need them. Then answer by calling " + x.finalResult +
			" on its own, with arguments that follow this JSON Schema:\n"
	}
	return how + string(x.output.JSON)
}
