"""The exceptions by which the daemon's failures reach the caller."""

from collections.abc import Sequence
from typing import ClassVar

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]

from kedid import api


class KediExecutionError(Exception):
    """A program that was refused, a run that failed, or a daemon that was out of reach.

    Its `__cause__` is the exception of the tool, hook or approver that ended the run, if one did.
    """

    reasons: ClassVar[tuple[str, ...]] = ()

    def __init__(self, failure: api.Failure, run: str = "") -> None:
        super().__init__(failure)
        self.failure = failure
        """The API's message, with the position, stack, limit and usage."""
        self.run = run
        """The name of the run, if one had begun."""

    @property
    def reason(self) -> str:
        """The kind of failure, such as "INVALID_PROGRAM"."""
        return self.failure.reason

    @property
    def diagnostics(self) -> Sequence[api.Diagnostic]:
        return self.failure.diagnostics

    def __str__(self) -> str:
        at, message = self.failure.position, self.failure.message
        error = api.Diagnostic.SEVERITY_ERROR
        if mistakes := [each.rendered for each in self.diagnostics if each.severity == error]:
            return "\n".join(mistakes)
        if at.line:
            return f"{at.file}:{at.line}:{max(at.column, 1)}: {message}"
        return f"{at.file}: {message}" if at.file else message


class InvalidProgramError(KediExecutionError):
    """The program has mistakes, which `diagnostics` lists."""

    reasons = ("INVALID_PROGRAM",)


class InvalidArgumentsError(KediExecutionError):
    """The arguments do not fit the query, or an edit does not fit the tool."""

    reasons = ("INVALID_ARGUMENTS", "INVALID_EDIT")


class InvalidResultError(KediExecutionError):
    """A value breaks its type, or a validator refuses the result."""

    reasons = ("INVALID_REPLY", "INVALID_VALUE")


class ModelError(KediExecutionError):
    """The model is unknown or away, or gave no answer."""

    reasons = (
        "UNKNOWN_MODEL",
        "MODEL_FAILED",
        "MODEL_REFUSED",
        "MODEL_TRUNCATED",
        "MODEL_UNAVAILABLE",
    )


class ToolFailedError(KediExecutionError):
    """A tool raised what the model cannot mend, or returned what it should not."""

    reasons = ("TOOL_FAILED", "INVALID_TOOL_RESULT")


class OutcomeUnknownError(KediExecutionError):
    """A risky call was sent and never answered, so it may or may not have run."""

    reasons = ("OUTCOME_UNKNOWN",)


class DeniedError(KediExecutionError):
    """A prompt, or a direct call from program code, was not allowed."""

    reasons = ("DENIED",)


class AccessError(KediExecutionError):
    """The credentials are missing or wrong, or do not permit this."""

    reasons = ("UNAUTHENTICATED", "PERMISSION_DENIED", "CREDENTIALS_EXPIRED")


class LimitError(KediExecutionError):
    """A limit or a quota was passed. `failure.limit` names it."""

    reasons = ("LIMIT_EXCEEDED", "QUOTA_EXCEEDED", "OVERLOADED")


class NotFoundError(KediExecutionError):
    """There is no such run, program, query, approval or conversation."""

    reasons = ("NOT_FOUND", "UNKNOWN_QUERY")


class DecidedError(KediExecutionError):
    """A decision came too late."""

    reasons = ("ALREADY_DECIDED",)
    approval: api.Approval
    """What was decided, by whom, when and why."""


class RunCancelledError(KediExecutionError):
    """Someone cancelled the run, or its approver failed."""

    reasons = ("CANCELLED",)


class RunTimeoutError(KediExecutionError):
    """The run passed its `timeout`."""

    reasons = ("DEADLINE_EXCEEDED",)


class UnavailableError(KediExecutionError):
    """The daemon or its store is out of reach."""

    reasons = ("UNAVAILABLE", "DAEMON_STOPPING", "STORE_UNAVAILABLE", "STREAM_AGED")


STATUS_LOST = "the stream ended while it was being written to"

_BY_REASON = {reason: cls for cls in KediExecutionError.__subclasses__() for reason in cls.reasons}


def from_failure(failure: api.Failure, run: str = "") -> KediExecutionError:
    return _BY_REASON.get(failure.reason, KediExecutionError)(failure, run)


def local(code: grpc.StatusCode, message: str, reason: str = "") -> KediExecutionError:
    """Return a failure that the daemon did not give. Its reason is by default its code."""
    return from_failure(
        api.Failure(code=code.value[0], reason=reason or code.name, message=message)
    )


def from_status(status: grpc.aio.AioRpcError) -> KediExecutionError:
    if status.details() == "Internal error from Core":
        # This is what grpcio gives in place of the status, if a write crosses the stream's end.
        return local(grpc.StatusCode.UNAVAILABLE, STATUS_LOST)
    failure = api.Failure(
        code=status.code().value[0], reason=status.code().name, message=status.details()
    )
    info, approval = error_details_pb2.ErrorInfo(), api.Approval()
    trailers = dict(iter(status.trailing_metadata() or ()))
    encoded = trailers.get("grpc-status-details-bin")
    for detail in status_pb2.Status.FromString(encoded).details if encoded else ():
        if detail.Unpack(info):
            failure.reason = info.reason
        _ = detail.Unpack(failure) or detail.Unpack(approval)
    error = from_failure(failure)
    if isinstance(error, DecidedError):
        error.approval = approval
    return error


def transient(error: KediExecutionError) -> bool:
    """Tell whether an error is about the way to the daemon, and not about the request."""
    failure = error.failure
    if failure.reason == "CREDENTIALS_EXPIRED" or failure.HasField("retry_delay"):
        return True
    if failure.code == grpc.StatusCode.UNAVAILABLE.value[0]:
        return failure.reason != "MODEL_UNAVAILABLE"
    # As when a proxy cuts a stream.
    return "RST_STREAM" in failure.message and failure.reason in ("INTERNAL", "CANCELLED")
