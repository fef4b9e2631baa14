package codemode

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/script"
)

type executeArguments struct {
	Code    string
	Restart bool
}

// An execution is one call of execute_code.
type execution struct {
	*mode
	calls []*agent.NestedCall
	// received counts the bytes of results.
	received int
}

// A report is what the model is told of code, when there is more to tell than its value.
type report struct {
	Output string          `json:"output"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	Note   string          `json:"note,omitempty"`
}

func (m *mode) execute(in executeArguments) (any, error) {
	if n := utf8.RuneCountInString(in.Code); n > m.codeChars {
		return nil, agent.Correctf("The code has %d characters, and max_code_chars is %d.", n, m.codeChars)
	}
	if in.Restart {
		m.session.Close()
	}
	x := &execution{mode: m}
	result, err := x.run(in.Code)
	told := report{Output: result.Output, Result: result.Value, Note: x.edits()}

	if failure, ok := errors.AsType[*script.Error](err); ok {
		if err = x.explain(failure); err == nil {
			told.Error = failure.Message
		}
	}
	if err == nil && result.Truncated {
		err = agent.Correctf("The code printed too much: max_print_bytes is %d. Its variables are kept. %s", m.printBytes, told.Error)
	}
	if correction, ok := errors.AsType[*agent.Correction](err); ok {
		text := strings.Join(slices.DeleteFunc([]string{correction.Text, x.begun(), told.Note}, isEmpty), "\n")
		return nil, &agent.Correction{Text: text, Denial: correction.Denial}
	}
	if told.Output == "" && told.Error == "" && told.Note == "" {
		return result.Value, err
	}
	return told, err
}

func isEmpty(text string) bool { return text == "" }

func (x *execution) run(source string) (result script.Result, err error) {
	code := script.Code{
		Source: source,
		Limits: script.Limits{Calls: x.nestedCalls, Concurrent: x.concurrentCalls, PrintBytes: x.printBytes, Compute: x.timeout},
	}
	for _, offer := range x.catalog {
		if x.hydrated[offer.Name] {
			code.Functions = append(code.Functions, script.Function{
				Name: script.Identifier(offer.Name), Sequential: offer.Sequential,
				Call: func(call *script.Call) (json.RawMessage, error) { return x.call(offer, call) },
			})
		}
	}
	late := fault.New(fault.Cancelled, "the code that made this call ran out of time")
	err = x.Within(x.timeout, late, func() (err error) {
		result, err = x.session.Run(code)
		return err
	})
	if errors.Is(err, late) {
		err = agent.Correctf("The code was stopped: request_timeout is %v.", x.timeout)
	}
	return result, err
}

// call makes one call for the code, which can catch a failure of the tool but not a refusal of the call.
func (x *execution) call(offer *agent.Offer, call *script.Call) (json.RawMessage, error) {
	nested := x.Nest(offer)
	x.calls, call.Committed = append(x.calls, nested), nested.Entered
	result, err := nested.Run(call.Arguments)
	if correction, ok := errors.AsType[*agent.Correction](err); ok {
		if nested.Entered() {
			return nil, script.Exception(offer.Name + ": " + correction.Text)
		}
		return nil, &agent.Correction{Text: fmt.Sprintf("The code was stopped at a call of %s. %s", offer.Name, correction.Text), Denial: correction.Denial}
	}
	x.received += len(result)
	switch {
	case err != nil:
		return nil, err
	case len(result) > x.resultBytes:
		return nil, agent.Correctf("The code was stopped: %s gave %d bytes, and max_tool_result_bytes is %d.", offer.Name, len(result), x.resultBytes)
	case x.received > x.totalResultBytes:
		return nil, agent.Correctf("The code was stopped: its calls gave %d bytes, and max_total_tool_result_bytes is %d.", x.received, x.totalResultBytes)
	default:
		return result, nil
	}
}

// explain returns the correction for a failure, or nil if that is an ordinary mistake in the code.
func (x *execution) explain(failure *script.Error) error {
	missed := slices.IndexFunc(x.catalog, func(o *agent.Offer) bool {
		return !x.hydrated[o.Name] && script.Identifier(o.Name) == failure.Name
	})
	switch {
	case missed >= 0:
		return agent.Correctf("%s. Call get_tool_schema for %s first.", failure.Message, x.catalog[missed].Name)
	case failure.Kind == script.TooManyCalls:
		return agent.Correctf("The code was stopped: max_nested_calls is %d.", x.nestedCalls)
	case failure.Kind == script.Mistake:
		return nil
	default:
		return agent.Correctf("%s", failure.Message)
	}
}

// begun names the calls that were made before the code was stopped, so that they are not made again.
func (x *execution) begun() string {
	var tools []string
	for _, call := range x.calls {
		if call.Entered() && !slices.Contains(tools, call.Name()) {
			tools = append(tools, call.Name())
		}
	}
	if tools == nil {
		return ""
	}
	return "The code had already called " + strings.Join(tools, ", ") + ". Nothing was undone."
}

func (x *execution) edits() string {
	var notes []string
	for _, call := range x.calls {
		if edit := call.Edit(); edit != nil {
			notes = append(notes, fmt.Sprintf("An approver edited a call of %s, and it ran with %.2000s. The edit is final.", call.Name(), edit))
		}
	}
	return strings.Join(notes, "\n")
}
