package subagent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/types"
)

const (
	workflowTool = "run_workflow"
	maxCodeChars = 20_000
)

var codeField = types.Field{Name: "code", Type: must(types.Constrain(types.Str, types.Constraints{MinLength: new(1), MaxLength: new(maxCodeChars)}))}

// A workflow is a parent whose model calls its children from code that it writes.
type workflow struct {
	*parent
	// succeeded is whether the latest code did, and reminded whether the model has been told to run some.
	succeeded, reminded bool
	// salvaged holds what children gave to code that then failed, for its correction to reuse.
	// Of those, spare holds the ones that the code now running has not yet taken.
	salvaged, spare map[childCall][]Result
}

type childCall struct{ child, task, schema string }

func (p *parent) workflow() (*agent.Toolset, error) {
	switch job := p.current.Get(p.runtime.Tasks); {
	case len(p.call.Roster.Children) == 0:
		return nil, mistake("a dynamic workflow needs a subagent")
	case job != nil && job.inWorkflow:
		return nil, mistake("the subagent %s has a dynamic workflow and was started by one; they cannot nest", job.child)
	case p.scripts == nil:
		return nil, script.Unavailable()
	}
	names := map[string]string{}
	for _, child := range p.call.Roster.Children {
		name := script.Identifier(child.Name)
		if other, taken := names[name]; taken {
			return nil, mistake("in a workflow's code, the subagents %s and %s would both be named %s", other, child.Name, name)
		}
		names[name] = child.Name
	}
	w := &workflow{parent: p, salvaged: map[childCall][]Result{}}
	return &agent.Toolset{Offer: p.offering(w.tools), Settle: w.settle, Close: p.close}, nil
}

func (w *workflow) tools() []*agent.Offer {
	spec := agent.NewSpec(workflowTool, "Run code that gives tasks to subagents. It must succeed before you answer. "+script.Rules+
		` Each subagent is an async function: await name(task="...", final_schema=None), where final_schema is a JSON Schema for its result.`+
		" It sees only the task, and gives a dict of run_id, subagent, task_summary and final_result, or raises RuntimeError."+
		fmt.Sprintf(" Up to %d can work at once.", w.limits.Active)+w.catalog(script.Identifier), approval.ReadOnly, codeField)
	spec.Sequential = true
	return []*agent.Offer{agent.Builtin(spec, w.run)}
}

func (w *workflow) run(a struct{ Code string }) (any, error) {
	w.succeeded, w.spare = false, maps.Clone(w.salvaged)
	session := w.scripts.NewSession(w.runtime.Tasks, w.runtime.Meter)
	defer session.Close()

	code := script.Code{Source: a.Code, Functions: w.functions()}
	var result script.Result
	err := session.Check(code)
	if err == nil {
		result, err = session.Run(code)
	}
	if failure, ok := errors.AsType[*script.Error](err); ok {
		if result.Output != "" {
			return nil, agent.Correctf("%s\nIt printed:\n%s", failure.Message, result.Output)
		}
		return nil, agent.Correctf("%s", failure.Message)
	}
	if err != nil {
		return nil, err
	}
	w.succeeded = true
	clear(w.salvaged)
	return struct {
		Result json.RawMessage `json:"result"`
		Output string          `json:"output,omitempty"`
	}{result.Value, result.Output}, nil
}

// functions makes each child a function. A call of one is a call of delegate_task, so that it
// passes the same validation, hooks and ceilings as in any other mode.
func (w *workflow) functions() []script.Function {
	offer := w.delegation(w.delegate, taskField, schemaField)
	functions := make([]script.Function, len(w.children))
	for i, child := range w.children {
		functions[i] = script.Function{Name: script.Identifier(child.Name), Call: func(call *script.Call) (json.RawMessage, error) {
			var keywords map[string]json.RawMessage
			if json.Unmarshal(call.Arguments, &keywords) != nil || keywords["subagent"] != nil {
				return nil, script.Exception("A subagent takes only task and final_schema.")
			}
			keywords["subagent"], _ = json.Marshal(child.Name)
			arguments, err := agent.Marshal(keywords)
			if err != nil {
				return nil, err
			}
			result, err := w.call.Nest(offer).Run(arguments)
			if told, ok := errors.AsType[*agent.Correction](err); ok {
				return nil, script.Exception(told.Text)
			}
			return result, err
		}}
	}
	return functions
}

// delegate leaves a child's failure to the code: if that handles it, the workflow succeeds.
func (w *workflow) delegate(a arguments) (any, error) {
	call := childCall{a.Subagent, a.Task, string(a.Schema)}
	if spare := w.spare[call]; len(spare) > 0 {
		w.spare[call] = spare[1:]
		return spare[0], nil
	}
	job, err := w.start(Request{Child: w.child(a.Subagent), inWorkflow: true}, a)
	if err != nil {
		return nil, err
	}
	if err := job.join(); err != nil {
		return nil, err
	}
	if job.status == completed {
		w.salvaged[call] = append(w.salvaged[call], job.result)
	}
	return job.report()
}

func (w *workflow) settle() error {
	switch {
	case w.succeeded || len(w.children) == 0:
		return nil
	case w.reminded:
		return invalidReply("the model answered without a successful call of %s", workflowTool)
	default:
		w.reminded = true
		return agent.Correctf("That answer is not accepted: a call of %s must succeed first.", workflowTool)
	}
}
