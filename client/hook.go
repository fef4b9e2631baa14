package client

import (
	"context"
	"fmt"
	"time"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// Hooks are functions that a model call waits for, and that source cannot switch off.
// They may be called concurrently. An error fails the call.
type Hooks struct {
	// UserPromptSubmit may edit or deny a prompt before it is sent.
	UserPromptSubmit func(context.Context, *HookRequest) (Decision, error)
	// PreToolUse may edit or deny a tool call. To allow it is not to approve it: that comes next.
	PreToolUse func(context.Context, *HookRequest) (Decision, error)

	PostToolUse           func(context.Context, *HookRequest) error
	PostToolUseFailure    func(context.Context, *HookRequest) error
	PostToolResultFailure func(context.Context, *HookRequest) error

	// Timeout bounds each of them. Zero is five minutes.
	Timeout time.Duration
}

// A HookRequest holds the prompt as Content, or the Tool with its Arguments and Result as JSON.
type HookRequest = kediv1.HookRequest

type hook = func(context.Context, *HookRequest) (Decision, error)

// observing makes a hook of a function that decides nothing.
func observing(f func(context.Context, *HookRequest) error) hook {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, request *HookRequest) (Decision, error) { return Allow(), f(ctx, request) }
}

func (r *run) callHook(ctx context.Context, request *HookRequest) *kediv1.RunRequest {
	decision, err := guard(func() (*kediv1.HookDecision, error) { return r.hookDecision(ctx, request) })
	if err != nil {
		decision = &kediv1.HookDecision{Action: kediv1.HookDecision_ACTION_FAIL, Reason: r.report(err)}
	}
	decision.Id = request.Id
	return &kediv1.RunRequest{Kind: &kediv1.RunRequest_HookDecision{HookDecision: decision}}
}

func (r *run) hookDecision(ctx context.Context, request *HookRequest) (*kediv1.HookDecision, error) {
	f, ok := r.hooks[request.Hook]
	if !ok {
		return nil, fmt.Errorf("the client has no hook %s", request.Hook)
	}
	decision, err := f(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case decision.allow:
		return &kediv1.HookDecision{Action: kediv1.HookDecision_ACTION_CONTINUE}, nil
	case !decision.edited:
		return &kediv1.HookDecision{Action: kediv1.HookDecision_ACTION_DENY, Reason: prose(decision.reason)}, nil
	case request.Point == kediv1.HookPoint_HOOK_POINT_USER_PROMPT_SUBMIT:
		content, ok := decision.edit.(string)
		if !ok {
			return nil, fmt.Errorf("the edit of a prompt must be a string, not %T", decision.edit)
		}
		content, err = sendable(content)
		return &kediv1.HookDecision{Action: kediv1.HookDecision_ACTION_EDIT, Content: content}, err
	default:
		arguments, err := encode(decision.edit)
		return &kediv1.HookDecision{Action: kediv1.HookDecision_ACTION_EDIT, Arguments: arguments}, err
	}
}
