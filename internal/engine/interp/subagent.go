package interp

import (
	"cmp"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/subagent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A job is what `> task` binds. It belongs to the frame that started it, which must await it.
type job struct {
	*subagent.Job
	node    *syntax.Task
	frame   *frame
	awaited bool
}

func (*job) TypeName() string { return "task" }

// jobResult is the type of what `> await` binds.
var jobResult = types.NewRecord("SubagentResult",
	types.Field{Name: "run_id", Type: types.Str},
	types.Field{Name: "subagent", Type: types.Str},
	types.Field{Name: "task_summary", Type: types.Str},
	types.Field{Name: "output", Type: types.Any})

func (b *block) startJob(s *syntax.Task) error {
	child, err := b.state.Child(s.Child.Name, b.Meter)
	if err != nil {
		return b.place(err, s.Child.Pos)
	}
	// The child cannot read its parent's artifacts, so a large capture goes into its task whole.
	inline := *b
	inline.state.SetOptions("artifacts", agent.Options{"enabled": []byte("false")})
	d, err := inline.draft(s.Text)
	if err != nil {
		return err
	}
	request := subagent.Request{Parent: &b.state, Child: child, Prompt: d.prompt}
	if len(d.captures) > 0 {
		request.Captures = types.NewRecord("Output", d.captures...)
	}
	started, err := b.Subagents.Start(request)
	if err != nil {
		return err
	}
	j := &job{Job: started, node: s, frame: b.frame}
	b.frame.jobs = append(b.frame.jobs, j)
	b.scope.bind(s.Binder.Name, binding{value: j})
	return nil
}

// claimJob returns the job that s names, which from then on counts as awaited.
func (b *block) claimJob(s *syntax.Await) (*job, error) {
	v, err := b.lookUp(s.Task)
	if err != nil {
		return nil, err
	}
	j, ok := v.(*job)
	if !ok {
		return nil, mistake("TypeError", "only a task can be awaited, and %s is %s", s.Task.Name, value.TypeName(v))
	}
	for f := b.frame; f != nil; f = f.group {
		if f == j.frame {
			j.awaited = true
			return j, nil
		}
	}
	return nil, mistake("ValueError", "the task %s can be awaited only in the procedure or file that started it", s.Task.Name)
}

func (b *block) await(s *syntax.Await) error {
	j, err := b.claimJob(s)
	if err != nil {
		return err
	}
	return b.receive(j, s.Binder)
}

// receive waits for j, and binds its result if there is a name for it.
func (b *block) receive(j *job, binder *syntax.Ident) error {
	r, err := j.Wait()
	if err != nil || binder == nil {
		return err
	}
	record, err := b.Backend.Adopt(&value.Record{Class: jobResult, Fields: []value.Value{r.ID, r.Subagent, r.Summary, r.Output}})
	if err == nil {
		b.scope.bind(binder.Name, binding{value: record})
	}
	return err
}

// taskGroup runs each arm as its result arrives. The first to fail stops the others.
func (b *block) taskGroup(s *syntax.TaskGroup) (failure error) {
	jobs := make([]*job, len(s.Arms))
	for i, arm := range s.Arms {
		var err error
		if jobs[i], err = b.claimJob(arm); err != nil {
			return b.place(err, arm.Pos)
		}
	}
	// The arms are the children of one task, so that cancelling that reaches all of them.
	group, err := b.Tasks.Go(func() error {
		group := b.Tasks.Current()
		var arms task.Group
		for i, arm := range s.Arms {
			_, err := arms.Go(b.Tasks, func() error {
				if err := b.Tasks.Escalate(b.runArm(arm, jobs[i])); err != nil && failure == nil {
					failure = err
					group.Cancel(fault.New(fault.Cancelled, "another arm of the task group failed"))
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return arms.Wait()
	})
	if err == nil {
		err = group.Wait()
	}
	stop(jobs)
	return cmp.Or(failure, err)
}

// runArm gives an arm a frame of its own, for its definitions, its calls and its tasks.
func (b *block) runArm(arm *syntax.Await, j *job) error {
	outer, body := b.frame, b.nested()
	body.frame = &frame{procedure: outer.procedure, caller: outer.caller, from: outer.from, depth: outer.depth, scope: body.scope, group: outer}
	return b.within(body.frame, func() error {
		if err := body.receive(j, arm.Binder); err != nil {
			return body.place(err, arm.Pos)
		}
		_, err := body.run(arm.Process)
		return err
	})
}

// dismiss ends the jobs of a frame whose body has ended. One that was never awaited is a failure,
// even if it has completed: nothing has looked at its outcome.
func (in *Interpreter) dismiss(f *frame) error {
	jobs := f.jobs
	f.jobs = nil
	stop(jobs)
	for _, j := range jobs {
		if !j.awaited {
			b := &block{Interpreter: in, frame: f}
			return b.place(mistake("RuntimeError", "the task %s of the subagent %s was never awaited", j.node.Binder.Name, j.node.Child.Name), j.node.Pos)
		}
	}
	return nil
}

func stop(jobs []*job) {
	var all []*subagent.Job
	for _, j := range jobs {
		all = append(all, j.Job)
	}
	subagent.Stop(all...)
}
