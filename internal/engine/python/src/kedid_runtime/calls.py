"""Runs tool bodies, risk resolvers, hooks and approval handlers for the agent loop."""

import asyncio
import dataclasses
import inspect
import json
from collections.abc import Awaitable
from types import MappingProxyType
from typing import Any

import kedi
from kedi import _hooks, _tools
from kedi._tools import Function
from kedid_runtime import writing
from kedid_runtime.failures import RefusalError
from kedid_runtime.parameters import Parameters

_MAX_RESULTS = 64
_DECISIONS: dict[str, type] = {
    "user_prompt_submit": kedi.UserPromptSubmitDecision,
    "pre_tool_use": kedi.PreToolUseDecision,
}


class Results:
    """What the latest tool calls returned, by their IDs. Kept once there is a hook to see it."""

    wanted = False
    latest: dict[str, object] = {}  # noqa: RUF012


def _finished(result: object) -> Any:
    async def wait(awaitable: Awaitable[object]) -> object:
        return await awaitable

    return asyncio.run(wait(result)) if inspect.isawaitable(result) else result


def returned(call: str, result: object) -> None:
    if Results.wanted:
        Results.latest[call] = result
        if len(Results.latest) > _MAX_RESULTS:
            del Results.latest[next(iter(Results.latest))]


def run_tool(body: Function, parameters: Parameters, arguments: str, call: str) -> str:
    result = _finished(body(**parameters.arguments(arguments)))
    returned(call, result)
    try:
        return writing.to_json(result)
    except MemoryError:
        raise
    except Exception as error:  # The body has run, and must not be taken to have failed.
        if isinstance(error, RefusalError) and error.kind != "invalid":
            raise
        raise RefusalError("result", f"the tool's result cannot be used: {error}") from None


def classify(resolver: Function, parameters: Parameters | None, arguments: str) -> str:
    given = parameters.arguments(arguments) if parameters else json.loads(arguments)
    risk = _finished(resolver(MappingProxyType(given)))
    if risk is None:
        return "read_only"  # which raises nothing
    _tools.check_risk(risk)
    return str.__str__(risk)


def run_handler(handler: Function, request: str) -> str:
    decision = _finished(handler(_build(kedi.ApprovalRequest, json.loads(request))))
    if not isinstance(decision, kedi.ApprovalDecision):
        raise _wrong_answer("an approval handler", "an ApprovalDecision", decision)
    return _written(decision)


def run_hook(handler: Function, event: str) -> str:
    fields = json.loads(event)
    point = fields["event"]
    fields["result"] = Results.latest.get(fields.get("tool_call_id"), fields.get("result"))
    fields["tool_call"] = _hooks.ToolCallOutcome(
        fields.get("attempt", 0), fields.get("failure_stage", ""), fields["result"]
    )
    decision = _finished(handler(_build(_hooks.EVENTS[point], fields)))
    if decision is None:
        return '{"action":"continue"}'
    expected = _DECISIONS.get(point)
    if expected is None or not isinstance(decision, expected):
        wanted = f"None or a {expected.__name__}" if expected else "None"
        raise _wrong_answer(f"a {point} hook", wanted, decision)
    return _written(decision)


def _build(cls: type, fields: dict[str, object]) -> object:
    return cls(**{f.name: fields[f.name] for f in dataclasses.fields(cls) if f.name in fields})


def _written(decision: object) -> str:
    return writing.to_json({name: v for name, v in vars(decision).items() if v is not None})


def _wrong_answer(who: str, wanted: str, got: object) -> Exception:
    name = "None" if got is None else type(got).__name__
    return RefusalError("program", f"{who} must return {wanted}, not {name}")
