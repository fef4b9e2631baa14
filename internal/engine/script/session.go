package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/task"
)

// A Session keeps the variables of code from one Run to the next.
// It belongs to one run, whose tasks must take turns with it.
type Session struct {
	engine *Engine
	tasks  *task.Scheduler
	meter  *limits.Meter
	worker *worker.Worker // nil until there is code to run
}

// NewSession returns a Session with no variables. The caller must close it.
func (e *Engine) NewSession(tasks *task.Scheduler, meter *limits.Meter) *Session {
	return &Session{engine: e, tasks: tasks, meter: meter}
}

// Close ends the worker. The Session may be used again, and then starts with no variables.
func (s *Session) Close() {
	if s.worker != nil {
		_ = s.worker.Close() // All that can fail is removing its folder, which is empty.
		s.worker = nil
	}
}

// Check runs nothing. It returns an *Error if code is not Python, leaves the subset, uses a name
// that is defined nowhere, or fails to await a Function.
func (s *Session) Check(code Code) error {
	_, err := s.execute(code, true)
	return err
}

// Run runs code in the current task, and returns once none of its calls is under way.
// Its error is an *Error, that of a Function, or one that ends the run.
func (s *Session) Run(code Code) (Result, error) { return s.execute(code, false) }

// A request is a frame to the worker: code to begin, or the ends of calls. Its twin is in main.py.
// Values travel as text inside frames, so that one that cannot be read spoils only itself.
type request struct {
	Begin   *beginning `json:"begin,omitempty"`
	Answers []answer   `json:"answers,omitempty"`
}

type beginning struct {
	Source     string              `json:"source"`
	CheckOnly  bool                `json:"check_only"`
	Builtins   []string            `json:"builtins"`
	Functions  map[string][]string `json:"functions"`
	PrintBytes int                 `json:"print_bytes"`
	ValueBytes int                 `json:"value_bytes"`
}

type answer struct {
	ID     int    `json:"id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed"`
}

// A reply is a frame from the worker, which has stopped: at the end of the code, or to wait for calls.
type reply struct {
	Output    string
	Truncated bool
	Calls     []wish
	Value     *string
	Error     *struct {
		Message, Name string
		Uncaught      bool
	}
}

type wish struct {
	ID              int
	Name, Arguments string
}

// Unavailable is the error with which a nil Engine refuses code.
func Unavailable() error {
	return fault.New(fault.PythonUnavailable, "code that a model wrote needs sandboxed Python, and there is none")
}

func (s *Session) start() (err error) {
	if s.engine == nil {
		return Unavailable()
	}
	s.worker, err = s.engine.pool.Start(s.tasks.Context(), worker.Spec{Reserved: true})
	if fault.Has(err, fault.PythonUnavailable) {
		cause, _, _ := strings.Cut(err.Error(), "; --unsafe-python") // That flag is no remedy here.
		return fault.New(fault.PythonUnavailable, "code that a model wrote runs only in the sandbox: %s", cause)
	}
	// Whether a worker can be had depends on other runs, so a replay must go the way that the run did.
	var today effect.Verdict
	if err != nil {
		today.Refusal = err.Error()
	}
	if refusal := s.tasks.Uphold(today).Refusal; refusal != "" {
		return s.crash(errors.New(refusal))
	}
	return s.tasks.Escalate(err)
}

// exchange gives the worker its turn, for no longer than patience.
func (s *Session) exchange(r request, patience time.Duration) (got reply, err error) {
	frame, err := json.Marshal(r)
	if err != nil {
		return got, err
	}
	ctx, cancel := context.WithTimeout(s.tasks.Context(), patience)
	defer cancel()
	if err = s.worker.Send(frame); err == nil {
		frame, err = s.worker.Receive(ctx)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return got, s.crash(errors.New("it ran out of time"))
	case err != nil:
		return got, s.crash(err)
	case json.Unmarshal(frame, &got) != nil:
		return got, s.crash(errProtocol)
	default:
		return got, s.meter.Work(len(frame))
	}
}

var errProtocol = errors.New("its worker broke the protocol")

// crash gives up the worker. That is the code's problem and not the run's, unless the run is ending.
func (s *Session) crash(cause error) error {
	s.Close()
	if err := s.tasks.Err(); err != nil {
		return err
	}
	return &Error{Kind: Crash, Message: fmt.Sprintf("The code was stopped, and its variables are lost: %v.", cause)}
}
