// Package task runs the concurrent parts of a run, one at a time.
//
// Tasks are coroutines. Control moves only when a task starts another, blocks or ends; ready tasks
// go first in, first out; and a completion is taken only when no task is ready. The order of all
// program code therefore follows from the order of completions alone, and needs no locks.
package task

import (
	"container/list"
	"context"
	"errors"
	"iter"
	"strconv"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/stack"
)

// A Scheduler runs the tasks of one run. Except for Run, its methods are for those tasks to call.
type Scheduler struct {
	ctx      context.Context //nolint:containedctx // A Scheduler lasts for one call of Run, and its tasks share the context.
	host     effect.Host
	maxTasks int
	now      time.Time

	current *Task
	ready   list.List // of *Task
	live    list.List // of *Task, oldest first
	pending map[effect.ID]*outstanding
	aborted error
	call    Local[effect.ID]
}

// An outstanding effect has been started and has not completed.
type outstanding struct {
	done       Latch
	completion effect.Completion
}

// New returns a Scheduler for a run that began at start and ends with ctx.
func New(ctx context.Context, host effect.Host, start time.Time, maxTasks int) *Scheduler {
	return &Scheduler{ctx: ctx, host: host, now: start, maxTasks: maxTasks, pending: map[effect.ID]*outstanding{}}
}

// Run runs main, and returns once every task has ended.
func (s *Scheduler) Run(main func() error) error {
	// The first task needs no coroutine, and so no stack, of its own: to wait is to run the others.
	root := &Task{s: s, id: "1"}
	root.entry, root.yield = s.live.PushBack(root), func() { s.runOthers(root) }
	defer s.unwind(root)
	s.current = root
	root.run(main)
	s.runOthers(root)
	if s.aborted != nil {
		return s.aborted
	}
	return root.err
}

// runOthers returns when it is root's turn again, or no task is left.
func (s *Scheduler) runOthers(root *Task) {
	panicked := true
	defer func() {
		if panicked {
			s.unwind(root)
		}
	}()
	for s.current = nil; s.live.Len() > 0 && s.current != root; {
		if s.ready.Len() == 0 {
			s.current = nil
			s.deliver()
		} else if s.current = s.ready.Remove(s.ready.Front()).(*Task); s.current != root {
			s.current.resume()
		}
	}
	panicked = false
}

// unwind ends the coroutines that a panic would leak, and keeps root from blocking again.
func (s *Scheduler) unwind(root *Task) {
	s.aborted = fault.New(fault.Cancelled, "the run has ended")
	for s.live.Len() > 0 {
		if s.current = s.live.Remove(s.live.Back()).(*Task); s.current != root {
			s.current.stop()
		}
	}
	s.current = root
}

func (s *Scheduler) newTask(parent *Task, fn func() error) *Task {
	parent.children++
	t := &Task{
		s: s, id: parent.id + "." + strconv.Itoa(parent.children), parent: parent,
		Pos: parent.Pos, locals: parent.locals, cancelled: parent.cancelled,
	}
	t.entry = s.live.PushBack(t)
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		stack.Small()
		t.yield = func() { yield(struct{}{}) }
		t.run(fn)
	})
	return t
}

// deliver waits for one completion and wakes its task.
func (s *Scheduler) deliver() {
	if len(s.pending) == 0 {
		s.abort(fault.New(fault.Program, "the program waits for a value that depends on itself"))
		return
	}
	completion, err := s.host.Next(s.ctx)
	if err != nil {
		s.abort(s.interruption(err))
		return
	}
	if p, ok := s.pending[completion.ID]; ok {
		delete(s.pending, completion.ID)
		s.now = completion.Time
		p.completion = completion
		p.done.Open()
	}
}

// interruption explains err by the end of the context, if that has ended.
func (s *Scheduler) interruption(err error) error {
	cause := context.Cause(s.ctx)
	if cause == nil {
		return err
	}
	if known, ok := errors.AsType[*fault.Error](cause); ok {
		own := *known // The cause may be shared between runs, and this one will give it a place.
		return &own
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		return fault.New(fault.DeadlineExceeded, "the run passed its deadline")
	}
	return fault.New(fault.Cancelled, "the run was cancelled")
}

// Go starts fn as a task, and returns when that first blocks: so tasks start in program order.
func (s *Scheduler) Go(fn func() error) (*Task, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	if s.live.Len() >= s.maxTasks {
		return nil, fault.Limit("max-tasks", s.maxTasks, "the run has too many things under way at once")
	}
	parent := s.current
	child := s.newTask(parent, fn)
	s.ready.PushFront(parent)
	s.ready.PushFront(child)
	parent.yield()
	return child, nil
}

// Within makes the effects of the current task, and of those that it starts, part of a call, until leave is called.
func (s *Scheduler) Within(call effect.ID) (leave func()) { return s.call.Set(s, call) }

// Do carries out an effect, and blocks until it completes. It returns the completion's Err too.
func (s *Scheduler) Do(request effect.Request) (effect.Completion, error) {
	if err := s.Err(); err != nil {
		return effect.Completion{}, err
	}
	id, p := s.NewID(), new(outstanding)
	s.pending[id] = p
	s.host.Start(effect.Effect{ID: id, Call: s.call.Get(s), Pos: s.current.Pos, Request: request})
	if call, ok := request.(*effect.ToolCall); ok && call.Risk != approval.ReadOnly {
		s.seeThrough(call, p)
	}
	if err := p.done.Wait(s); err != nil {
		s.Abandon(id)
		return effect.Completion{}, err
	}
	return p.completion, p.completion.Err
}

// seeThrough waits for a risky call even if the task is cancelled. The run goes on after a
// subagent is stopped, and must not do so without knowing what that subagent has done.
func (s *Scheduler) seeThrough(call *effect.ToolCall, p *outstanding) {
	p.done.outlast(s, func() bool { return true })
	err := p.completion.Err
	if s.current.cancelled != nil && s.aborted == nil && (errors.Is(err, effect.ErrTimeout) || fault.Has(err, fault.OutcomeUnknown)) {
		unknown := fault.New(fault.OutcomeUnknown, "the call %s of the tool %q got no answer, and may or may not have taken effect", call.ID, call.Tool)
		unknown.Pos = s.current.Pos
		s.abort(unknown)
	}
}

// Abandon tells the host that an effect, or what it opened, is no longer wanted.
func (s *Scheduler) Abandon(id effect.ID) {
	delete(s.pending, id)
	s.host.Abandon(id)
}

// NewID returns an ID made from the current task's place in the run.
func (s *Scheduler) NewID() effect.ID {
	s.current.ids++
	return effect.ID(s.current.id + "-" + strconv.Itoa(s.current.ids))
}

// Emit reports an event.
func (s *Scheduler) Emit(event effect.Event) { s.host.Emit(event) }

// Uphold returns the verdict that stands, given today's.
func (s *Scheduler) Uphold(today effect.Verdict) effect.Verdict { return s.host.Uphold(today) }

// Context ends with the run. It is for waiting on a Python worker, which is no effect.
func (s *Scheduler) Context() context.Context { return s.ctx }

// Now is the run's clock: the time of the last completion.
func (s *Scheduler) Now() time.Time { return s.now }

// Current returns the task that is running.
func (s *Scheduler) Current() *Task { return s.current }

// Err returns why the current task must stop, or nil. Once it has, the task can no longer block.
func (s *Scheduler) Err() error {
	if err := s.ctx.Err(); err != nil && s.aborted == nil {
		s.abort(s.interruption(err))
	}
	if s.aborted != nil {
		return s.aborted
	}
	return s.current.cancelled
}

// Escalate ends the whole run if err is fatal, so that no handler can swallow it. It returns err.
func (s *Scheduler) Escalate(err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Fatal() && s.Err() == nil {
		if f.Pos.File == "" {
			f.Pos = s.current.Pos
		}
		s.abort(f)
	}
	return err
}

func (s *Scheduler) abort(err error) {
	s.aborted = err
	// Youngest first, so that the task nearest to the cause is the one that gives err its place.
	for e := s.live.Back(); e != nil; e = e.Prev() {
		e.Value.(*Task).wake()
	}
}
