package subagent

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

const (
	delegateTool = "delegate_task"
	continueTool = "continue_subagent"
	waitTool     = "wait_subagent"
	statusTool   = "subagent_status"
	cancelTool   = "cancel_subagent"
)

var (
	runIDField = types.Field{Name: "run_id", Type: types.Str}
	taskField  = types.Field{Name: "task", Type: types.Describe(must(types.Constrain(types.Str, types.Constraints{MinLength: new(1)})),
		"The goal, the facts needed and the result wanted. The subagent sees nothing else of yours.")}
	schemaField = types.Field{Name: "final_schema", HasDefault: true, Type: types.Describe(types.NewUnion(types.NewDict(types.Str, types.Any), types.None),
		"A JSON Schema for final_result, in place of the subagent's own.")}
	backgroundField = types.Field{Name: "background", HasDefault: true, Default: false, Type: types.Describe(types.Bool,
		"Return a run_id at once. You must then get the result from "+waitTool+" before you answer.")}
	timeoutField = types.Field{Name: "timeout", HasDefault: true, Type: types.Describe(
		must(types.Constrain(types.NewUnion(types.Float, types.None), types.Constraints{GE: json.RawMessage("0")})),
		"Seconds after which to return the status instead. The subagent carries on.")}
)

func must(t *types.Type, err error) *types.Type {
	if err != nil {
		panic(err)
	}
	return t
}

// arguments are those of any of the tools.
type arguments struct {
	Subagent   string          `json:"subagent"`
	RunID      string          `json:"run_id"`
	Task       string          `json:"task"`
	Schema     json.RawMessage `json:"final_schema"`
	Background bool            `json:"background"`
	Timeout    *float64        `json:"timeout"`
}

// A handle stands for a job whose result the model does not have.
type handle struct {
	ID       string `json:"run_id"`
	Subagent string `json:"subagent"`
	Status   status `json:"status"`
}

func (j *Job) handle() handle { return handle{j.id, j.child, j.status} }

func (p *parent) tools() []*agent.Offer {
	fields := []types.Field{taskField, schemaField}
	if slices.Contains(p.controls, waitTool) {
		fields = append(fields, backgroundField)
	}
	offers := []*agent.Offer{
		p.delegation(p.delegate, fields...),
		p.control(continueTool, "Give a subagent a further task, in the conversation of its latest completed run. The result has a new run_id.", p.proceed, fields...),
		p.control(waitTool, "Wait for a run of a subagent, and get its result.", p.wait, timeoutField),
		p.control(statusTool, "Get the status of a run of a subagent. This does not take the place of waiting for it.", p.status),
		p.control(cancelTool, "Stop a run of a subagent. That counts as its failure.", p.cancel),
	}
	return slices.DeleteFunc(offers, func(o *agent.Offer) bool { return o.Name != delegateTool && !slices.Contains(p.controls, o.Name) })
}

// delegation makes delegate_task, which can name only the children now available.
func (p *parent) delegation(body func(arguments) (any, error), fields ...types.Field) *agent.Offer {
	names := make([]value.Value, len(p.children))
	for i, child := range p.children {
		names[i] = child.Name
	}
	description := "Give a task to a subagent, and get its task_summary and final_result. " +
		"After a failure, do not answer until the same subagent has succeeded." + p.catalog(func(name string) string { return name })
	fields = slices.Insert(slices.Clone(fields), 0, types.Field{Name: "subagent", Type: types.NewLiteral(names...)})
	offer := agent.Builtin(agent.NewSpec(delegateTool, description, approval.ReadOnly, fields...), body)
	offer.Target = func(valid json.RawMessage) *agent.Child { return p.child(gjson.GetBytes(valid, "subagent").Str) }
	return offer
}

// control makes a tool that acts on a job. An ID that is not this agent's to use is an invalid
// argument, and so reaches no hook.
func (p *parent) control(name, description string, body func(*Job, arguments) (any, error), fields ...types.Field) *agent.Offer {
	spec := agent.NewSpec(name, description, approval.ReadOnly, append([]types.Field{runIDField}, fields...)...)
	jobOf := func(valid json.RawMessage) *Job { return p.job(gjson.GetBytes(valid, "run_id").Str) }
	validate := spec.Validate
	spec.Validate = func(given json.RawMessage) (json.RawMessage, error) {
		valid, err := validate(given)
		if err == nil && jobOf(valid) == nil {
			return nil, types.Violations{{Message: "run_id is not that of a run of one of your subagents"}}
		}
		return valid, err
	}
	offer := agent.Builtin(spec, func(a arguments) (any, error) { return body(p.job(a.RunID), a) })
	offer.Target = func(valid json.RawMessage) *agent.Child { return p.child(jobOf(valid).child) }
	return offer
}

// job returns the job with an ID, if this agent started it and still has its child.
func (p *parent) job(id string) *Job {
	i := slices.IndexFunc(p.jobs, func(j *Job) bool { return j.id == id })
	if i < 0 {
		return nil
	}
	job := p.jobs[i]
	if child := p.child(job.child); child == nil || child.Profile != job.thread.child || job.thread.owner != p.ownerOf(&p.call.State) {
		return nil
	}
	return job
}

func (p *parent) delegate(a arguments) (any, error) {
	return p.run(Request{Child: p.child(a.Subagent)}, a)
}

func (p *parent) proceed(job *Job, a arguments) (any, error) {
	switch thread := job.thread; {
	case job.status != completed:
		return nil, agent.Correctf("Only a completed run can be continued, and the status of %s is %s.", job.id, job.status)
	case job != thread.latest:
		return nil, agent.Correctf("Only the latest run of a conversation can be continued, and that is %s.", thread.latest.id)
	case thread.turns >= maxTurns:
		return nil, agent.Correctf("That conversation has had its %d turns. Start another with %s.", maxTurns, delegateTool)
	default:
		return p.run(Request{Child: p.child(job.child), thread: thread}, a)
	}
}

// run starts a job, and waits for it unless it is to run in the background.
func (p *parent) run(request Request, a arguments) (any, error) {
	job, err := p.start(request, a)
	if err != nil {
		return nil, err
	}
	p.unheard = append(p.unheard, job)
	if a.Background {
		return job.handle(), nil
	}
	return p.outcome(job)
}

// start completes a request from a model's arguments, and starts it.
func (p *parent) start(request Request, a arguments) (_ *Job, err error) {
	if request.form, err = p.formFor(a.Schema); err != nil {
		return nil, agent.Correctf("final_schema cannot be used: %v", err)
	}
	request.Parent = &p.call.State
	request.Prompt = func() (agent.Prompt, error) { return agent.Prompt{Text: a.Task}, nil }
	job, err := p.Start(request)
	switch {
	case err == nil:
		p.started = append(p.started, job)
		return job, nil
	case fault.From(err).Matches(refusedClass):
		return nil, &agent.Correction{Text: "Refused: " + fault.From(err).Message + ".", Denial: true}
	default:
		// A profile that cannot be evaluated is the program's mistake. No class sends it to the model.
		broken := *fault.From(err)
		return nil, broken.Raising("RuntimeError")
	}
}

// outcome waits for a job, and tells the model how it ended.
func (p *parent) outcome(job *Job) (any, error) {
	if err := job.join(); err != nil {
		return nil, err
	}
	p.hear(job)
	return job.report()
}

// report is the result of a job that has ended. Its failure is no mistake of the model's.
func (j *Job) report() (any, error) {
	if j.status != completed {
		return nil, &agent.Correction{Text: j.excuse(), Denial: true}
	}
	return j.result, nil
}

var errImpatient = errors.New("the wait is over")

func (p *parent) wait(job *Job, a arguments) (any, error) {
	if a.Timeout != nil && job.live() {
		patience := time.Duration(min(*a.Timeout, 24*60*60) * float64(time.Second))
		if err := p.runtime.Within(patience, errImpatient, job.join); err != nil && !errors.Is(err, errImpatient) {
			return nil, err
		}
		if job.live() {
			return job.handle(), nil
		}
	}
	return p.outcome(job)
}

func (*parent) status(job *Job, _ arguments) (any, error) { return job.handle(), nil }

func (p *parent) cancel(job *Job, _ arguments) (any, error) {
	if Stop(job); job.status != completed {
		p.hear(job)
	}
	return struct {
		ID        string `json:"run_id"`
		Requested bool   `json:"cancel_requested"`
		Status    status `json:"status"`
	}{job.id, job.status == cancelled, job.status}, p.runtime.Tasks.Err()
}

func unsupported(format string, args ...any) error {
	return fault.New(fault.Unsupported, format, args...)
}

func invalidReply(format string, args ...any) error {
	return fault.New(fault.InvalidReply, format, args...)
}
