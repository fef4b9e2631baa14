package task

import (
	"container/list"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A Task is one line of execution in a run.
type Task struct {
	// Pos is the statement that the task is at. Its effects and fatal errors are placed there.
	Pos diag.Pos

	s             *Scheduler
	id            string // its place in the run: "1.2" is the second task that the first one started
	parent        *Task
	children, ids int
	locals        *binding
	entry         *list.Element // in the list of live tasks

	resume  func() (struct{}, bool)
	stop    func()
	yield   func()
	blocked bool

	cancelled error
	done      Latch
	err       error
}

// Done reports whether t has ended.
func (t *Task) Done() bool { return t.done.open }

// Wait blocks until t has ended, and returns its error. A task that is cancelled along with t
// still waits for t to unwind, so that nothing outlives the work that it was part of.
func (t *Task) Wait() error {
	t.done.outlast(t.s, func() bool { return t.cancelled != nil || t.s.current.cancelled == nil })
	if err := t.done.Wait(t.s); err != nil {
		return err
	}
	return t.err
}

// Cancel makes t, and every task that it started, fail with cause wherever they block.
func (t *Task) Cancel(cause error) {
	for e := t.s.live.Front(); e != nil; e = e.Next() {
		if other := e.Value.(*Task); other.cancelled == nil && other.within(t) {
			other.cancelled = cause
			other.wake()
		}
	}
}

func (t *Task) run(fn func() error) {
	t.err = t.s.Escalate(fn())
	t.s.live.Remove(t.entry)
	t.done.Open()
}

func (t *Task) within(ancestor *Task) bool {
	for ; t != nil; t = t.parent {
		if t == ancestor {
			return true
		}
	}
	return false
}

func (t *Task) block() {
	t.blocked = true
	t.yield()
}

func (t *Task) wake() {
	if t.blocked {
		t.blocked = false
		t.s.ready.PushBack(t)
	}
}

// A Group is tasks that are waited for together. The zero value is empty.
type Group struct{ tasks []*Task }

// Go starts fn as a task of g.
func (g *Group) Go(s *Scheduler, fn func() error) (*Task, error) {
	t, err := s.Go(fn)
	if err == nil {
		g.tasks = append(g.tasks, t)
	}
	return t, err
}

// Wait blocks until all of g has ended, and returns the failure of the task that started first.
func (g *Group) Wait() error {
	var first error
	for len(g.tasks) > 0 { // A task may add others while this waits.
		t := g.tasks[0]
		g.tasks = g.tasks[1:]
		if err := t.Wait(); first == nil {
			first = err
		}
	}
	return first
}

// A Local is a variable that each task has its own value of, starting from its parent's.
type Local[T any] struct{ _ byte } // Not empty, so that each has an address of its own.

type binding struct {
	key, value any
	outer      *binding
}

// Get returns the current task's value.
func (l *Local[T]) Get(s *Scheduler) (value T) {
	for b := s.current.locals; b != nil; b = b.outer {
		if b.key == l {
			return b.value.(T)
		}
	}
	return value
}

// Set changes the current task's value until restore is called.
func (l *Local[T]) Set(s *Scheduler, value T) (restore func()) {
	t := s.current
	outer := t.locals
	t.locals = &binding{l, value, outer}
	return func() { t.locals = outer }
}
