package runs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

// A ToolError is a failure of a tool's body.
type ToolError struct {
	Message string
	// Class may be empty, and then Ancestors count for nothing.
	Class     string
	Ancestors []string
	// ArgumentsRefused means that the body did not run, and then the classes count for nothing.
	ArgumentsRefused bool
}

// maxAncestors lies far above any real hierarchy, and keeps matching classes cheap.
const maxAncestors = 64

// AnswerTool gives a ToolCall its result, or if failure is set, that. An attempt of zero stands for
// the one that is open. Like the other answers, it reports whether such a request was open.
func (r *Run) AnswerTool(id effect.ID, attempt int, result json.RawMessage, failure *ToolError) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, call := asked[*effect.ToolCall](r, id)
	switch {
	case p == nil || attempt != 0 && attempt != call.Attempt:
		return false
	case failure != nil:
		r.fail(p, failure.fault())
	default:
		r.complete(p, r.toolResult(call.Tool, result))
	}
	return true
}

// AnswerApproval decides an Approval. An edit that is refused leaves the request open.
func (r *Run) AnswerApproval(id effect.ID, decision approval.Decision) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, request := asked[*effect.Approval](r, id)
	if p == nil {
		return false
	}
	if decision.Edit != nil {
		if err := r.manager.checkJSON(decision.Edit); err != nil {
			r.refuseEdit(*request, err)
			return true
		}
	}
	decision.Decider = r.spec.Origin.Caller
	r.complete(p, effect.Completion{Decision: decision})
	return true
}

// refuseEdit puts a request again. The program does not see these edits, and so cannot count them.
func (r *Run) refuseEdit(request effect.Approval, cause error) {
	if !r.outbox.within(2 * fullBacklog) {
		r.Cancel(r.stalled())
		return
	}
	request.EditError = "the edit " + cause.Error()
	r.outbox.add(Approval{Approval: request, Expires: r.caller.expiries[request.ID]})
}

// AnswerHook gives a HookCall its decision, or if failure is set, fails it with that.
func (r *Run) AnswerHook(id effect.ID, decision effect.HookDecision, failure error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, call := asked[*effect.HookCall](r, id)
	if p == nil {
		return false
	}
	if result, err := r.manager.hookResult(decision, failure); err != nil {
		r.fail(p, hookFailed(call.Hook, err.Error()))
	} else {
		r.complete(p, effect.Completion{Result: result})
	}
	return true
}

func (m *Manager) hookResult(decision effect.HookDecision, failure error) (json.RawMessage, error) {
	if failure != nil {
		return nil, failure
	}
	if decision.Arguments != nil {
		if err := m.checkJSON(decision.Arguments); err != nil {
			return nil, fmt.Errorf("its edit %w", err)
		}
	}
	return json.Marshal(decision)
}

func hookFailed(hook, problem string) *fault.Error {
	return fault.New(fault.Program, "the hook %q failed: %s", hook, problem)
}

// Ignore tells the caller that one of its answers matched no open request.
func (r *Run) Ignore(answer Ignored) { r.outbox.offer(answer) }

// HangUp says that the caller will answer no more. What it has been asked, or is asked later, fails.
func (r *Run) HangUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.caller.gone = true
	for _, p := range r.caller.asked {
		r.fail(p, noAnswer(p))
	}
}

// asked returns the open request with the given ID, if it is an R.
func asked[R effect.Request](r *Run, id effect.ID) (p *pending, request R) {
	if p, open := r.caller.asked[id]; open {
		if request, ok := p.Request.(R); ok {
			return p, request
		}
	}
	return nil, request
}

func (r *Run) toolResult(tool string, result json.RawMessage) effect.Completion {
	if err := r.manager.checkJSON(result); err != nil {
		return effect.Completion{Err: invalidResult(tool, err.Error())}
	}
	return effect.Completion{Result: result}
}

func invalidResult(tool, problem string) *fault.Error {
	return fault.New(fault.InvalidResult, "the result of the tool %q %s", tool, problem)
}

// checkJSON returns an error that reads as the rest of a sentence about text.
func (m *Manager) checkJSON(text json.RawMessage) error {
	switch limit := m.config.MaxValueBytes; {
	case len(text) == 0:
		return errors.New("is empty, and must be JSON")
	case len(text) > limit:
		return fmt.Errorf("is too large, at %d bytes (max-value-bytes is %d)", len(text), limit)
	case !json.Valid(text):
		return fmt.Errorf("is not JSON: %w", json.Unmarshal(text, new(json.RawMessage)))
	default:
		return nil
	}
}

func (e *ToolError) fault() *fault.Error {
	if e.ArgumentsRefused {
		return fault.New(fault.InvalidArguments, "%s", e.Message)
	}
	if e.Class == "" {
		return fault.New(fault.ToolFailed, "%s", e.Message)
	}
	f := fault.New(fault.ToolFailed, "%s: %s", e.Class, e.Message)
	f.Classes = slices.Concat([]string{e.Class}, e.Ancestors[:min(len(e.Ancestors), maxAncestors)])
	return f
}
