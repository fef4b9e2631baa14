"""Serving a hook request with the user's handler."""

import json
from typing import Any

from kedid import _loops, _values, api
from kedid._shared import _hooks as shared

_DECISIONS = {
    "user_prompt_submit": shared.UserPromptSubmitDecision,
    "pre_tool_use": shared.PreToolUseDecision,
}


async def serve(handler: shared.Handler, request: api.HookRequest) -> api.HookDecision:
    """Return a handler's decision. Its failure is a CallbackError."""
    point = api.HookPoint.Name(request.point).removeprefix("HOOK_POINT_").lower()
    answer = await _loops.call(handler, _event(point, request))
    decision: api.HookDecision = await _loops.call(_decision, point, answer)
    return decision


def _event(point: str, request: api.HookRequest) -> shared.Event:
    fields: dict[str, Any] = {
        "event": point,
        "run_id": request.call_id,
        "parent_run_id": request.parent_call_id or None,
        "sequence": request.sequence,
        "adapter_shortname": request.adapter,
        "agent_name": request.agent or None,
        "profile_name": request.profile or None,
    }
    if point == "user_prompt_submit":
        return shared.UserPromptSubmitEvent(**fields, content=request.content)
    fields |= {
        "tool_name": request.tool,
        "tool_call_id": request.tool_call_id,
        "origin": request.origin,
        "arguments": json.loads(request.arguments),
        "description": request.description or None,
        "metadata": {
            "run": request.run,
            "subject": request.subject,
            "labels": dict(request.labels),
        },
    }
    result = json.loads(request.result or "null")
    if point == "post_tool_use":
        fields["result"] = result
    elif point != "pre_tool_use":
        fields |= {
            "error_type": request.error_class,
            "error_message": request.error_message,
            "duration_seconds": request.duration.ToTimedelta().total_seconds(),
        }
    if point == "post_tool_result_failure":
        fields["tool_call"] = shared.ToolCallOutcome(request.attempt, request.failure_stage, result)
    return shared.EVENTS[point](**fields)


def _decision(point: str, answer: Any) -> api.HookDecision:
    if answer is None:
        return api.HookDecision(action="ACTION_CONTINUE")
    expected = _DECISIONS.get(point)
    if type(answer) is not expected:
        wanted = f"None or a {expected.__name__}" if expected else "None"
        raise TypeError(f"a {point} hook returns {wanted}, not {type(answer).__name__}")
    return _message(answer)


def _message(answer: Any) -> api.HookDecision:
    decision = api.HookDecision(
        action=f"ACTION_{answer.action.upper()}", reason=_values.prose(answer.reason)
    )
    if answer.action == "edit" and isinstance(answer, shared.PreToolUseDecision):
        decision.arguments = _values.encode("the edit", answer.arguments)
    elif answer.action == "edit":
        decision.content = _values.sendable(answer.content)
    return decision
