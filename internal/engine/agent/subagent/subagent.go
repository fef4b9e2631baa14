// Package subagent lets an agent hand tasks to the child profiles that it permits: at its model's
// wish, through tools or a workflow, or at its program's, through Start.
package subagent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
)

const (
	// maxStarts is how many tasks one run may start, and so the most that `> max_agents:` may say.
	maxStarts = 100
	// maxTurns is how many tasks one conversation with a child may complete.
	maxTurns = 8
)

// A Coordinator keeps the subagents of one run. It is the agent.Provider of the tools that delegate.
type Coordinator struct {
	runtime *agent.Runtime
	values  backend.Backend
	scripts *script.Engine
	limits  limits.Subagents

	jobs []*Job
	// current is the job that a task works for, or nil for the program's own agent.
	current task.Local[*Job]
}

// New returns the Coordinator of a run. Without scripts it refuses dynamic workflows.
func New(runtime *agent.Runtime, values backend.Backend, scripts *script.Engine) *Coordinator {
	return &Coordinator{runtime: runtime, values: values, scripts: scripts, limits: runtime.Meter.Subagents}
}

// A Request is a task for a child.
type Request struct {
	// Parent is the state of the agent that delegates.
	Parent *agent.State
	Child  *agent.Child
	// Prompt may wait for other calls. The child's time starts when it has returned.
	Prompt func() (agent.Prompt, error)
	// Captures, if set, is the record of the blanks in the prompt, and so the type of the result.
	Captures *types.Type

	// form, if set, is the caller's choice of a result, in place of the child's own.
	form *form
	// thread, if set, is the conversation to continue.
	thread     *thread
	inWorkflow bool
}

// A thread is the conversation with a child, over one task or more.
type thread struct {
	agent.Conversation
	owner owner
	child *agent.Profile
	// latest is the last job to have completed, and turns counts those that have.
	latest *Job
	turns  int
	busy   bool
}

// An owner is an agent that delegates: a profile of the program's own agent, or of one child.
type owner struct {
	thread  *thread
	profile string
}

func (c *Coordinator) ownerOf(state *agent.State) owner {
	o := owner{profile: state.Profile}
	if job := c.current.Get(c.runtime.Tasks); job != nil {
		o.thread = job.thread
	}
	return o
}

// A quota is one `> max_agents:` in force. Every descendant's start counts against it.
type quota struct {
	started *int
	limit   int
}

func quotaOf(state *agent.State) (*quota, error) {
	if state.Started == nil {
		return nil, nil
	}
	q := &quota{started: state.Started}
	limit := state.Options("max_agents")["limit"]
	if json.Unmarshal(limit, &q.limit) != nil || q.limit < 1 || q.limit > maxStarts {
		return nil, mistake("max_agents is a whole number from 1 to %d, not %.80s", maxStarts, limit)
	}
	return q, nil
}

// refusedClass marks a start that a limit turned away. Nothing has run, and nothing was counted.
const refusedClass = "SubagentLimitError"

func refusal(format string, args ...any) *fault.Error {
	return fault.New(fault.Program, format, args...).Raising(refusedClass, "RuntimeError")
}

func mistake(format string, args ...any) error {
	return fault.New(fault.Program, format, args...).Raising("ValueError")
}

// Start sets a child to work, in a task of its own, or refuses to. It never waits for a free place.
func (c *Coordinator) Start(request Request) (*Job, error) {
	tasks := c.runtime.Tasks
	job := &Job{tasks: tasks, child: request.Child.Name, parent: c.current.Get(tasks), status: pending, inWorkflow: request.inWorkflow}
	if job.parent != nil {
		job.depth, job.quotas = job.parent.depth, slices.Clip(job.parent.quotas)
		job.inWorkflow = job.inWorkflow || job.parent.inWorkflow
	}
	job.depth++
	job.thread = cmp.Or(request.thread, &thread{owner: c.ownerOf(request.Parent), child: request.Child.Profile})
	own, err := quotaOf(request.Parent)
	if err != nil {
		return nil, err
	}
	if own != nil && !slices.Contains(job.quotas, *own) {
		job.quotas = append(job.quotas, *own)
	}

	// Evaluating a profile can block, so what it would start is judged only afterwards.
	child, err := c.runtime.NewSubagent(request.Parent, request.Child)
	if err != nil {
		return nil, err
	}
	if job.form, err = c.formOf(request, child.State.Output); err != nil {
		return nil, err
	}
	if err := c.admit(job); err != nil {
		return nil, err
	}
	job.task, err = tasks.Go(func() error {
		defer c.current.Set(tasks, job)()
		job.end(tasks.Escalate(c.work(job, child, request.Prompt)))
		return nil
	})
	if err != nil {
		job.end(err)
		return nil, err
	}
	return job, nil
}

// admit counts a start, unless it would pass a limit.
func (c *Coordinator) admit(job *Job) error {
	switch {
	case job.depth > c.limits.Depth:
		return refusal("the subagent %s was not started: subagents may nest only %d deep", job.child, c.limits.Depth).Past("max-subagent-depth")
	case len(c.jobs) == maxStarts:
		return refusal("the subagent %s was not started: a run may start only %d", job.child, maxStarts)
	case job.thread.busy:
		return refusal("the subagent %s is still at work on that conversation", job.child)
	case c.active(job) > c.limits.Active:
		return refusal("the subagent %s was not started: only %d may be at work at once, so wait for one first", job.child, c.limits.Active).
			Past("max-subagents")
	}
	for _, q := range job.quotas {
		if *q.started >= q.limit {
			return refusal("the subagent %s was not started: max_agents is %d, and that many have been", job.child, q.limit)
		}
	}
	for _, q := range job.quotas {
		*q.started++
	}
	job.thread.busy = true
	c.jobs = append(c.jobs, job)
	job.id = job.child + "-" + strconv.Itoa(len(c.jobs))
	return nil
}

// active counts the jobs that would be at work with next among them. A child lends its place to
// its own children, or nesting alone would use up the places.
func (c *Coordinator) active(next *Job) int {
	lenders := map[*Job]bool{next.parent: true}
	for _, job := range c.jobs {
		if job.live() {
			lenders[job.parent] = true
		}
	}
	n := 1
	for _, job := range c.jobs {
		if job.live() && !lenders[job] {
			n++
		}
	}
	return n
}

// errLate is not a fault of reason DeadlineExceeded, since that would end the run.
var errLate = errors.New("late")

// work is the body of a job's task.
func (c *Coordinator) work(job *Job, child *agent.Subagent, prompt func() (agent.Prompt, error)) error {
	p, err := prompt()
	if err != nil {
		return err
	}
	if job.form != nil {
		p.Output = job.form.output(&job.result)
	}
	job.status = running
	err = c.runtime.Within(c.limits.Time, fmt.Errorf("%w: %w", errLate, stopped()), func() error {
		text, err := child.Call(&job.thread.Conversation, p)
		if job.form == nil {
			job.result.Summary = text
		}
		return err
	})
	if errors.Is(err, errLate) {
		job.status = timedOut
		return fault.New(fault.Program, "it took longer than the %v that a subagent may", c.limits.Time).
			Raising("TimeoutError", "OSError").Past("max-subagent-time")
	}
	return err
}

// stopped is what the code of a job gets, wherever it waits, once the job is cancelled or late.
func stopped() error { return fault.New(fault.Cancelled, "the subagent was stopped") }
