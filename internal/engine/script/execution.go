package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/value"
)

// An execution is one run of code. It believes nothing that the worker says.
type execution struct {
	*Session
	functions []Function
	// left is what remains of the limits.
	left      Limits
	output    strings.Builder
	truncated bool

	calls           int
	queued, running []*call
	// answers are those that the worker has yet to hear of, and changed opens when a call ends.
	answers []answer
	changed task.Latch
	failure error
}

type call struct {
	Call
	id        int
	function  *Function
	task      *task.Task
	withdrawn bool
}

func (s *Session) execute(code Code, checkOnly bool) (Result, error) {
	if err := cmp.Or(s.tasks.Err(), s.meter.Step()); err != nil {
		return Result{}, err
	}
	if s.worker == nil {
		if err := s.start(); err != nil {
			return Result{}, err
		}
	}
	x := &execution{Session: s, functions: code.Functions, left: code.Limits.orDefault()}
	begin := &beginning{
		Source: code.Source, CheckOnly: checkOnly, Builtins: builtins, Functions: map[string][]string{},
		PrintBytes: x.left.PrintBytes, ValueBytes: s.meter.ValueBytes,
	}
	for _, f := range code.Functions {
		begin.Functions[f.Name] = f.Positional
	}
	if checkOnly {
		x.functions = nil
	}
	result, err := x.drive(request{Begin: begin})
	if late := x.finish(); late != nil {
		result, err = nil, late
	}
	return Result{Value: result, Output: x.output.String(), Truncated: x.truncated}, err
}

// drive takes turns with the worker until the code ends.
func (x *execution) drive(next request) (json.RawMessage, error) {
	for {
		start := time.Now()
		got, err := x.exchange(next, x.left.Compute)
		if err != nil {
			return nil, err
		}
		x.left.Compute -= time.Since(start)
		if x.left.PrintBytes -= len(got.Output); x.left.PrintBytes < 0 {
			return nil, x.crash(errProtocol)
		}
		x.output.WriteString(got.Output)
		x.truncated = x.truncated || got.Truncated

		if got.Error != nil || got.Value != nil {
			return x.outcome(got)
		}
		if err := x.accept(got.Calls); err != nil {
			return nil, err
		}
		if err := x.await(); err != nil {
			return nil, err
		}
		next, x.answers = request{Answers: x.answers}, nil
	}
}

func (x *execution) outcome(got reply) (json.RawMessage, error) {
	if got.Error == nil {
		return x.data("result", *got.Value)
	}
	err := &Error{Message: fmt.Sprintf("%.2000s", got.Error.Message), Name: fmt.Sprintf("%.200s", got.Error.Name)}
	if got.Error.Uncaught {
		err.Kind = Uncaught
	}
	return nil, err
}

// data checks a value that the code gave.
func (x *execution) data(what, text string) (json.RawMessage, error) {
	if len(text) > x.meter.ValueBytes {
		return nil, x.crash(errProtocol)
	}
	data := json.RawMessage(text)
	if _, err := value.Parse(data, x.meter.Nesting); err != nil {
		return nil, &Error{Message: fmt.Sprintf("ValueError: the %s cannot leave the code: %v", what, err)}
	}
	return data, nil
}

// accept queues the calls that the code has made: all of them, or none.
func (x *execution) accept(wishes []wish) error {
	if x.calls += len(wishes); x.calls > x.left.Calls {
		return &Error{Kind: TooManyCalls, Message: fmt.Sprintf("The code was stopped: it may make at most %d calls.", x.left.Calls)}
	}
	for _, w := range wishes {
		i := slices.IndexFunc(x.functions, func(f Function) bool { return f.Name == w.Name })
		if i < 0 { // A variable can hold a function from earlier code.
			return &Error{Message: fmt.Sprintf("NameError: %.100q can no longer be called", w.Name)}
		}
		if !strings.HasPrefix(w.Arguments, "{") {
			return x.crash(errProtocol)
		}
		arguments, err := x.data("arguments of "+w.Name, w.Arguments)
		if err = cmp.Or(err, x.meter.Step()); err != nil {
			return err
		}
		c := &call{Call: Call{Arguments: arguments}, id: w.ID, function: &x.functions[i]}
		x.queued = append(x.queued, c)
	}
	return nil
}

// await keeps as many calls under way as may be, until there is something to tell the worker.
func (x *execution) await() error {
	for {
		for x.failure == nil && len(x.queued) > 0 && x.mayStart(x.queued[0]) {
			c := x.queued[0]
			x.queued, x.running = x.queued[1:], append(x.running, c)
			var err error
			if c.task, err = x.tasks.Go(func() error { return x.perform(c) }); err != nil {
				x.running = x.running[:len(x.running)-1]
				return err
			}
		}
		switch {
		case x.failure != nil || len(x.answers) > 0:
			return x.failure
		case len(x.running) == 0:
			return x.crash(errProtocol) // It waits, and for nothing.
		}
		x.changed = task.Latch{}
		if err := x.changed.Wait(x.tasks); err != nil {
			return err
		}
	}
}

func (x *execution) mayStart(c *call) bool {
	return len(x.running) == 0 ||
		len(x.running) < x.left.Concurrent && !c.function.Sequential && !x.running[0].function.Sequential
}

// perform is the task of one call.
func (x *execution) perform(c *call) error {
	result, err := c.function.Call(&c.Call)
	x.running = slices.DeleteFunc(x.running, func(other *call) bool { return other == c })
	x.changed.Open()
	if exception, ok := errors.AsType[Exception](err); ok {
		x.answers = append(x.answers, answer{ID: c.id, Text: string(exception), Failed: true})
		return nil
	}
	if err == nil {
		x.answers = append(x.answers, answer{ID: c.id, Text: string(result)})
	} else if !c.withdrawn && (x.failure == nil || isFault(err) && !isFault(x.failure)) {
		x.failure = err
	}
	return err
}

// isFault tells a failure of the program from one that only the model need hear of, and must not hide it.
func isFault(err error) bool {
	_, ok := errors.AsType[*fault.Error](err)
	return ok
}

// finish withdraws the calls that the code has left behind, and waits for those that are committed.
// It returns the failure of any call.
func (x *execution) finish() error {
	left := slices.Clone(x.running)
	for _, c := range left {
		if c.Committed == nil || !c.Committed() {
			c.withdrawn = true
			c.task.Cancel(fault.New(fault.Cancelled, "the code that made this call has ended"))
		}
	}
	for _, c := range left {
		_ = c.task.Wait() // perform has kept what matters.
	}
	return cmp.Or(x.tasks.Err(), x.failure)
}
