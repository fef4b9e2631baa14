"""What a client can ask of a daemon. Client and AsyncClient present each of these as a method."""

import contextlib
import datetime
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from kedid import _approval, _errors, _loops, _options, _query, _review, _signature, api
from kedid._connection import Connection, Outage, ended_early, qualify
from kedid._program import Program
from kedid._run import Run
from kedid._shared._approval import ApprovalDecision
from kedid._shared._tools import Function


async def _user(function: Callable[..., Any], *args: object) -> Any:
    """Call what may run the user's validators, off the network loop."""
    try:
        return await _loops.call(function, *args)
    except _loops.CallbackError as failed:
        error = failed.error if isinstance(failed.error, Exception) else failed
    raise error


def _program(queries: Sequence[Function]) -> api.Program:
    program = Program()
    for query in map(_query.of, queries):
        query.define(program, _options.resolve(query.options))
    return program.message()


async def _pages(
    connection: Connection, method: str, request: Any, response: type[Message], field: str
) -> AsyncGenerator[Any]:
    while True:
        page: Any = await connection.call(method, request, response)
        for item in getattr(page, field):
            yield item
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


async def compile_(connection: Connection, /, *queries: Function) -> api.CompileResponse:
    """Check queries without running them. Their mistakes are in the response."""
    request = api.CompileRequest(program=await _user(_program, queries))
    return await connection.call("ProgramService/Compile", request, api.CompileResponse)


async def create_program(
    connection: Connection, /, name: str, queries: Sequence[Function]
) -> api.StoredProgram:
    """Store queries, with their options, as the next revision of a program."""
    request = api.CreateProgramRequest(
        program_id=name.removeprefix("programs/"), program=await _user(_program, queries)
    )
    return await connection.call("ProgramService/CreateProgram", request, api.StoredProgram)


async def get_program(connection: Connection, /, name: str) -> api.StoredProgram:
    """Return the latest revision of a program, or with "name@3" an earlier one."""
    request = api.GetProgramRequest(name=qualify("programs", name))
    return await connection.call("ProgramService/GetProgram", request, api.StoredProgram)


def list_programs(connection: Connection, /) -> AsyncGenerator[api.StoredProgram]:
    """Yield the latest revision of each program."""
    method, request = "ProgramService/ListPrograms", api.ListProgramsRequest()
    return _pages(connection, method, request, api.ListProgramsResponse, "programs")


async def delete_program(connection: Connection, /, name: str) -> None:
    """Delete a program with all its revisions. Runs that have begun go on."""
    request = api.DeleteProgramRequest(name=qualify("programs", name))
    await connection.call("ProgramService/DeleteProgram", request, Empty)


async def start(connection: Connection, query: Function, /, *args: object, **kwargs: object) -> str:
    """Start a durable run, and return its name once it is stored.

    The query's own tools and hooks wait for `attach`, and its approvals for that or a reviewer.
    """
    defined = _query.of(query)
    options = _options.resolve(defined.options)
    opening, _ = await _user(lambda: defined.start(options, *args, **kwargs))
    request = api.StartRunRequest(start=opening)
    return (await connection.call("RunService/StartRun", request, api.Run, repeatable=True)).name


async def attach(connection: Connection, /, run: str, query: Function) -> Any:
    """Become the caller of a run that has begun, and return its result.

    The query supplies the tools, the hooks and the result's type. With no approver, requests are
    left to a reviewer. A call that was given to an earlier caller is not run again.
    """
    defined, program, name = _query.of(query), Program(), qualify("runs", run)
    if not name:
        raise ValueError("the run to attach to has no name")
    options = {"approver": _approval.await_reviewer} | _options.resolve(defined.options)
    await _user(defined.define, program, options)
    value = await Run(connection, program, options, name).play()
    return await _user(_query.result, name, value, defined.signature.result)


async def wait(connection: Connection, /, run: str, returns: object = Any) -> Any:
    """Wait for a run to end, answering no request, and return its result as the given type."""
    adapter = await _user(_signature.adapter, returns)
    known = await get_run(connection, run)
    # If the run has ended, its latest event says how.
    events = watch(connection, run, after=max(known.last_sequence - 1, 0))
    async with contextlib.aclosing(events):
        async for event in events:
            if event.HasField("failure"):
                raise _errors.from_failure(event.failure, known.name)
            if event.HasField("result"):
                return await _user(_query.result, known.name, event.result.value, adapter)
    raise ended_early()


async def watch(
    connection: Connection, /, run: str, *, after: int = 0
) -> AsyncGenerator[api.Event]:
    """Yield a run's events after a sequence, up to its last. It resumes with no gap or repeat."""
    request = api.WatchRunRequest(name=qualify("runs", run), after_sequence=after, text_deltas=True)
    outage = Outage()
    while True:
        try:
            async with connection.stream(
                "RunService/WatchRun", request, api.Event, outage
            ) as stream:
                stream.half_close()
                while (event := await stream.read()) is not None:
                    outage.end()
                    request.after_sequence = max(request.after_sequence, event.sequence)
                    yield event
                    if event.WhichOneof("kind") in ("result", "failure"):
                        break
                return
        except _errors.KediExecutionError as error:
            if not (outage.reached and _errors.transient(error)):
                raise
            await outage.pause(error)


async def get_run(connection: Connection, /, run: str) -> api.Run:
    """Return a run, with what it waits for."""
    request = api.GetRunRequest(name=qualify("runs", run))
    return await connection.call("RunService/GetRun", request, api.Run)


def list_runs(
    connection: Connection,
    /,
    *,
    states: Sequence[str] = (),
    subject: str = "",
    labels: Mapping[str, str] | None = None,
) -> AsyncGenerator[api.Run]:
    """Yield runs, newest first and without their values. A state is a word such as "parked"."""
    request = api.ListRunsRequest(
        states=[f"STATE_{state.upper()}" for state in states], subject=subject, labels=labels
    )
    return _pages(connection, "RunService/ListRuns", request, api.ListRunsResponse, "runs")


async def cancel_run(connection: Connection, /, run: str, reason: str = "") -> api.Run:
    """End a run, and return it. One that has ended stays as it is."""
    request = api.CancelRunRequest(name=qualify("runs", run), reason=reason)
    return await connection.call("RunService/CancelRun", request, api.Run)


async def retry_run(connection: Connection, /, run: str) -> api.Run:
    """Resume a run that has stalled, repeating nothing."""
    request = api.RetryRunRequest(name=qualify("runs", run))
    return await connection.call("RunService/RetryRun", request, api.Run)


async def delete_run(connection: Connection, /, run: str) -> None:
    """Delete a run that has ended, with its events and approvals."""
    request = api.DeleteRunRequest(name=qualify("runs", run))
    await connection.call("RunService/DeleteRun", request, Empty)


async def get_conversation(connection: Connection, /, name: str) -> api.Conversation:
    """Return a conversation with its turns."""
    request = api.GetConversationRequest(name=qualify("conversations", name))
    return await connection.call("RunService/GetConversation", request, api.Conversation)


async def delete_conversation(connection: Connection, /, name: str) -> None:
    """Delete a conversation that has no open turn."""
    request = api.DeleteConversationRequest(name=qualify("conversations", name))
    await connection.call("RunService/DeleteConversation", request, Empty)


def list_toolsets(connection: Connection, /) -> AsyncGenerator[api.Toolset]:
    """Yield the toolsets that have been registered, with their hosts."""
    method, request = "ToolService/ListToolsets", api.ListToolsetsRequest()
    return _pages(connection, method, request, api.ListToolsetsResponse, "toolsets")


async def get_approval(connection: Connection, /, name: str) -> api.Approval:
    """Return the record of an approval request."""
    return await _review.get(connection, qualify("runs", name))


def list_approvals(
    connection: Connection,
    /,
    *,
    run: str = "",
    subject: str = "",
    labels: Mapping[str, str] | None = None,
    closed: bool = False,
    since: datetime.datetime | None = None,
    before: datetime.datetime | None = None,
) -> AsyncGenerator[api.Approval]:
    """Yield pending approvals, oldest first, and with `closed` the others too.

    With that, `since` and `before` keep to those that were closed in that time.
    """
    request = api.ListApprovalsRequest(
        run=qualify("runs", run),
        subject=subject,
        labels=labels,
        show_closed=closed,
        closed_since=since and since.astimezone(),
        closed_before=before and before.astimezone(),
    )
    method = "ApprovalService/ListApprovals"
    return _pages(connection, method, request, api.ListApprovalsResponse, "approvals")


async def decide(
    connection: Connection, /, name: str, decision: ApprovalDecision, *, decider: str = ""
) -> api.Approval:
    """Decide an approval, and return its record. With credentials, they name the decider."""
    message = await _user(_approval.decision_message, decision)
    return await _review.decide(connection, qualify("runs", name), message, decider)
