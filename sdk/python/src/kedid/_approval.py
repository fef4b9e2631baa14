"""Putting a risky call to the handlers that may decide it."""

import dataclasses
import enum
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from kedid import _loops, _values, api
from kedid._shared import _approval as shared
from kedid._shared._approval import ApprovalDecision


class Refusal(NamedTuple):
    """An edit that the daemon did not accept."""

    edit: str
    """The arguments, in JSON."""
    reason: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class ApprovalRequest(shared.ApprovalRequest):
    """A tool call that awaits a decision."""

    name: str
    """The name of its Approval. Empty in an ephemeral run."""
    run: str
    subject: str
    labels: Mapping[str, str]
    refusals: Sequence[Refusal]
    """The handler's earlier edits of this call. To repeat one is an error."""
    message: api.ApprovalRequest = dataclasses.field(repr=False)
    """The API's message, with the caller, the operator's rules and the time it expires."""


class _Abstention(enum.Enum):
    ABSTAIN = enum.auto()


ABSTAIN: Final = _Abstention.ABSTAIN
"""An approver's answer that leaves a request open for someone else."""

Approver = Callable[[ApprovalRequest], object]


def await_reviewer(_: object) -> _Abstention:
    """Leave every request to a reviewer."""
    return ABSTAIN


def decision_message(decision: object) -> api.ApprovalDecision:
    if not isinstance(decision, ApprovalDecision):
        raise TypeError(f"an approver returns an ApprovalDecision, not {type(decision).__name__}")
    edited = decision.arguments is not None
    return api.ApprovalDecision(
        action=f"ACTION_{decision.action.upper()}",
        arguments=_values.encode("the edit", decision.arguments) if edited else "",
        reason=_values.prose(decision.reason),
    )


async def ask(
    approver: Approver, asked: api.ApprovalRequest, refusals: Sequence[Refusal]
) -> api.ApprovalDecision | None:
    """Return an approver's decision, or None if it abstains. Its failure is a CallbackError."""
    request = ApprovalRequest(
        tool_name=asked.tool,
        arguments=json.loads(asked.arguments),
        risk=api.Risk.Name(asked.risk).removeprefix("RISK_").lower(),
        description=asked.description or None,
        reason=asked.model_reason or None,
        tool_reason_enabled=bool(asked.model_reason),
        name=asked.name,
        run=asked.run,
        subject=asked.subject,
        labels=dict(asked.labels),
        refusals=tuple(refusals),
        message=asked,
    )
    answer: Any = await _loops.call(approver, request)
    if answer is ABSTAIN:
        return None
    decision: api.ApprovalDecision = await _loops.call(decision_message, answer)
    for refusal in refusals:
        if refusal.edit == decision.arguments:
            repeated = ValueError(f"it repeated an edit that was refused: {refusal.reason}")
            raise _loops.CallbackError(repeated)
    return decision


async def ask_all(
    approvers: Sequence[Approver], asked: api.ApprovalRequest, refusals: Sequence[Refusal]
) -> api.ApprovalDecision | None:
    """Return a decision that all have seen: an edit stands only if the others allow its result."""
    decision = None
    for approver in approvers:
        decision = await ask(approver, asked, refusals)
        if decision is None or decision.action == decision.ACTION_DENY:
            return decision
        if decision.action == decision.ACTION_EDIT:
            edited = api.ApprovalRequest()
            edited.CopyFrom(asked)
            edited.arguments = decision.arguments
            for other in (other for other in approvers if other is not approver):
                verdict = await ask(other, edited, ())
                if verdict is None or verdict.action == verdict.ACTION_DENY:
                    return verdict
                if verdict.action == verdict.ACTION_EDIT:
                    return api.ApprovalDecision(
                        action="ACTION_DENY", reason="its approvers disagree"
                    )
            break
    return decision
