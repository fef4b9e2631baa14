package subagent

import (
	"encoding/json"
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Job is one task of a subagent. Programs and models know it as a run of that subagent.
type Job struct {
	tasks     *task.Scheduler
	id, child string
	parent    *Job
	depth     int
	quotas    []quota
	// inWorkflow is set if a workflow started the job or one of its ancestors.
	inWorkflow bool
	thread     *thread
	form       *form

	task   *task.Task
	status status
	result Result
	err    *fault.Error
}

// A Result is what a job gave, under the JSON names that a model sees.
type Result struct {
	ID       string          `json:"run_id"`
	Subagent string          `json:"subagent"`
	Summary  string          `json:"task_summary"`
	JSON     json.RawMessage `json:"final_result"`
	// Output is JSON as a value of the run's back end, unless a model chose its schema.
	Output value.Value `json:"-"`
}

type status string

const (
	pending   status = "pending"
	running   status = "running"
	completed status = "completed"
	failed    status = "failed"
	cancelled status = "cancelled"
	timedOut  status = "timed_out"
)

func (j *Job) live() bool { return j.status == pending || j.status == running }

func (j *Job) end(err error) {
	j.thread.busy = false
	if err == nil {
		j.status, j.result.ID, j.result.Subagent = completed, j.id, j.child
		j.thread.latest = j
		j.thread.turns++
		return
	}
	switch j.err = fault.From(err); {
	case j.status == timedOut:
	case j.err.Reason == fault.Cancelled:
		j.status = cancelled
	default:
		j.status = failed
	}
}

// Wait blocks until j has ended, and returns its result or its failure. It may be called again.
func (j *Job) Wait() (Result, error) {
	if err := j.join(); err != nil {
		return Result{}, err
	}
	if j.status != completed {
		return Result{}, j.failure()
	}
	return j.result, nil
}

// join blocks until j has ended. It fails only if the current task must stop.
func (j *Job) join() error {
	if err := j.task.Wait(); err != nil {
		return err
	}
	return j.tasks.Err()
}

// Cancel stops j, and all that it has started, unless it has ended.
func (j *Job) Cancel() {
	if j.live() {
		j.task.Cancel(stopped())
	}
}

// Stop cancels jobs, and blocks until they have ended.
func Stop(jobs ...*Job) {
	for _, job := range jobs {
		job.Cancel()
	}
	for _, job := range jobs {
		_ = job.join() // Whoever stops a job has no use for its outcome.
	}
}

// failure returns the error of a job that did not complete, as the parent's own: a child's limit
// or cancellation does not end the run, and its exception is not one that a retry should match.
func (j *Job) failure() *fault.Error {
	if j.status == cancelled {
		return fault.New(fault.Program, "the subagent %s was cancelled", j.child).Raising("RuntimeError")
	}
	f := fault.New(j.err.Reason, "the subagent %s failed: %s", j.child, j.err.Message).Raising("RuntimeError")
	f.Pos, f.Stack, f.Limit = j.err.Pos, j.err.Stack, j.err.Limit
	return f
}

// excuse says why a job did not complete, for the parent's model. It leaves out the messages of
// exceptions and providers, which may hold what only the child was meant to see.
func (j *Job) excuse() string {
	cause := strings.ToLower(strings.ReplaceAll(string(j.err.Reason), "_", " "))
	switch {
	case j.status == cancelled:
		return "The subagent " + j.child + " was cancelled."
	case j.err.Limit != "":
		cause = j.err.Message
	case len(j.err.Classes) > 0:
		cause = j.err.Classes[0]
	}
	return "The subagent " + j.child + " failed: " + cause + "."
}
