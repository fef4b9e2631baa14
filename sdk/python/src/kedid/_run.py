"""The caller's side of a run, over all its streams."""

import asyncio
import contextlib
import dataclasses
import uuid
from collections.abc import Awaitable, Callable

import grpc

from kedid import _approval, _errors, _hooks, _loops, _options, _tools, _values, api
from kedid._approval import Refusal
from kedid._connection import CONFIRMATION, Connection, Outage, Stream, ended_early, log
from kedid._errors import KediExecutionError
from kedid._options import Layer
from kedid._program import Program

_Key = tuple[str, int]  # An attempt at a tool call, or with 0 a hook's or an approval's request.
_GRACE = 1.0  # How long a caller that detaches listens for a call that was on its way.
_REQUESTS = ("tool_call", "approval_request", "hook_request")
_CANCEL = api.RunRequest(cancel=api.Cancel())


@dataclasses.dataclass
class _Request:
    """Something that the daemon has asked of this process.

    A new stream asks again for what is still open, so an answer goes once to each stream that asks.
    """

    stream: Stream[api.Event]
    task: asyncio.Task[None]
    is_approval: bool
    answer: api.RunRequest | None = None


class Run:
    def __init__(
        self, connection: Connection, program: Program, options: Layer, opening: api.Start | str
    ) -> None:
        self._connection, self._program, self._options = connection, program, options
        self._start = opening if isinstance(opening, api.Start) else api.Start()
        self.name = opening if isinstance(opening, str) else ""
        # The process is new for each Run, as it vouches for what is in _called.
        self._start.process_id = uuid.uuid4().hex
        self._called: set[_Key] = set()
        self._requests: dict[_Key, _Request] = {}
        self._edits: dict[str, list[Refusal]] = {}  # By request. The last has no reason yet.
        self._tasks = _loops.Tasks()
        self._outage = Outage()
        self._stream: Stream[api.Event] | None = None
        self._sequence = 0
        self._cancelled = self._leaving = self._ended = False
        # What only this side knows of why the run may fail.
        self._reported: list[tuple[str, BaseException]] = []
        self._unsent: BaseException | None = None
        self._aborted: KediExecutionError | None = None

    async def play(self) -> str:
        """Return the run's value. Cancelling this cancels the run, or detaches from it."""
        _options.enter_callback(handler=False)
        self._follower = asyncio.create_task(self._follow())
        try:
            value = await asyncio.shield(self._follower)
            if self._aborted:  # The run had ended before the cancel could reach it.
                raise self._aborted
            return value
        except KediExecutionError as error:
            explained = self._explain(error)
            raise explained from explained.__cause__
        except asyncio.CancelledError:
            if self._outage.reached:
                await (self._detach() if self._options.get("detach") else self._cancel())
            raise
        finally:
            self._tasks.cancel()
            _ = self._follower.cancel() or self._follower.cancelled() or self._follower.exception()

    async def _follow(self) -> str:
        while True:
            try:
                return await self._attend()
            except KediExecutionError as error:
                if self._ended or not self._resumable(error):
                    raise
                await self._outage.pause(error)

    def _resumable(self, error: KediExecutionError) -> bool:
        if self._start.ephemeral:
            refused = error.failure.HasField("retry_delay") and not self.name
            return refused and self._outage.worth_waiting(error)
        if not self.name:
            return self._outage.worth_waiting(error)
        return self._outage.reached and _errors.transient(error)

    async def _attend(self) -> str:
        opening = api.RunRequest(start=self._start)  # Its request ID makes it safe to repeat.
        if self.name:
            opening.attach.run, opening.attach.after_sequence = self.name, self._sequence
            opening.attach.process_id = self._start.process_id
            opening.attach.text_deltas = self._options.get("text_deltas", False)
            opening.attach.quiet = "on_event" not in self._options
        method = "RunService/Run"
        async with self._connection.stream(method, opening, api.Event, self._outage) as stream:
            self._stream = stream
            if self._cancelled:
                stream.send(_CANCEL)
            try:
                return await self._read(stream)
            finally:
                self._stream = None

    async def _read(self, stream: Stream[api.Event]) -> str:
        while (event := await stream.read()) is not None:
            if 0 < event.sequence <= self._sequence:
                continue
            kind = event.WhichOneof("kind")
            if kind == "failure" and not self.name:
                refusal = _errors.from_failure(event.failure)
                if self._resumable(refusal):
                    raise refusal  # The run has not begun, and another attempt may be taken.
            self._outage.end()
            if event.sequence or kind not in _REQUESTS:  # With no number, a request is a repeat.
                await self._observe(event)
            self._sequence = max(self._sequence, event.sequence)
            if kind in ("result", "failure"):
                with contextlib.suppress(KediExecutionError):
                    await stream.read()  # Reading the status lets both sides see the call end well.
                if kind == "failure":
                    self._ended = True
                    raise _errors.from_failure(event.failure)
                return event.result.value
            if not event.observe_only:
                self._receive(stream, event)
        raise ended_early()

    async def _observe(self, event: api.Event) -> None:
        if "on_event" in self._options and not self._aborted:
            try:
                await _loops.call(self._options["on_event"], event)
            except _loops.CallbackError as failed:
                self._abort("on_event", failed)

    def _receive(self, stream: Stream[api.Event], event: api.Event) -> None:
        match event.WhichOneof("kind"):
            case "started":
                self.name = event.started.run
            case "tool_call":
                call = event.tool_call
                self._serve(stream, (call.id, call.attempt), lambda: self._call_tool(call))
            case "hook_request":
                hook = event.hook_request
                self._serve(stream, (hook.id, 0), lambda: self._call_hook(hook))
            case "approval_request" if not self._leaving:
                asked = event.approval_request
                # An edit that comes back on its own stream was refused. On a later one it may
                # have been lost.
                known = self._requests.get((asked.id, 0))
                if known and known.stream is stream and known.answer and asked.edit_error:
                    self._close((asked.id, 0))
                self._serve(stream, (asked.id, 0), lambda: self._approve(asked), is_approval=True)
            case "answer_ignored" if event.answer_ignored.HasField("refusal"):
                why = event.answer_ignored.refusal.message
                log.warning("an approval of %s is left to someone else: %s", self.name, why)
            case "withdrawn":
                self._close((event.withdrawn.id, event.withdrawn.attempt))
            case "tool_outcome":
                for key in [
                    key for key in self._requests if key[0] == event.tool_outcome.tool_call_id
                ]:
                    if key in self._called:
                        self._close(key)

    def _serve(
        self,
        stream: Stream[api.Event],
        key: _Key,
        handle: Callable[[], Awaitable[api.RunRequest | None]],
        *,
        is_approval: bool = False,
    ) -> None:
        async def answer() -> None:
            _options.enter_callback(handler=not key[1])
            request.answer = await handle()
            if request.answer:
                request.stream.send(request.answer)

        if known := self._requests.get(key):
            if known.stream is not stream and known.answer:
                stream.send(known.answer)
            known.stream = stream
        elif not self._cancelled and key not in self._called:
            if key[1]:
                self._called.add(key)
            request = self._requests[key] = _Request(
                stream, self._tasks.start(answer()), is_approval
            )

    def _close(self, key: _Key) -> None:
        if request := self._requests.pop(key, None):
            request.task.cancel()

    async def _call_tool(self, call: api.ToolCall) -> api.RunRequest:
        result, error = await _tools.attempt(self._program.tools, call)
        if error and result.HasField("error"):
            self._reported.append((result.error.message, error))
        elif error:
            self._unsent = error
        return api.RunRequest(tool_result=result)

    async def _call_hook(self, request: api.HookRequest) -> api.RunRequest:
        decision = api.HookDecision(
            action="ACTION_FAIL", reason=f"the client has no hook {request.hook}"
        )
        try:
            if handler := self._program.hooks.get(request.hook):
                decision = await _hooks.serve(handler, request)
        except _loops.CallbackError as failed:
            decision.reason = _values.prose(str(failed))
            self._reported.append((decision.reason, failed.error))
        decision.id = request.id
        return api.RunRequest(hook_decision=decision)

    async def _approve(self, request: api.ApprovalRequest) -> api.RunRequest | None:
        approvers = self._program.approvers(request, self._options)
        refusals = self._edits.pop(request.id, []) if request.edit_error else []
        if refusals:
            refusals[-1] = refusals[-1]._replace(reason=request.edit_error)
        try:
            decision = await _approval.ask_all(approvers, request, refusals)
        except _loops.CallbackError as failed:
            self._abort(f"the approver of {request.tool}", failed)
            return None
        if decision is None:
            if approvers and request.name:
                return None
            decision = api.ApprovalDecision(action="ACTION_DENY", reason="there is nobody to ask")
        elif decision.action == decision.ACTION_EDIT:
            self._edits[request.id] = [*refusals, Refusal(decision.arguments, "")]
        decision.id = request.id
        return api.RunRequest(approval_decision=decision)

    def _abort(self, culprit: str, failed: _loops.CallbackError) -> None:
        message = f"{culprit} failed: {_values.prose(str(failed))}"
        self._aborted = _errors.local(grpc.StatusCode.CANCELLED, message)
        self._aborted.__cause__ = failed.error
        self._send_cancel()

    def _send_cancel(self) -> None:
        self._cancelled = True
        self._tasks.cancel()
        if self._stream:
            self._stream.send(_CANCEL)

    async def _cancel(self) -> None:
        self._send_cancel()
        await asyncio.wait([self._follower], timeout=CONFIRMATION)
        if not self._follower.done():
            log.warning("the daemon has not confirmed that %s is cancelled", self.name or "the run")

    async def _detach(self) -> None:
        """Leave once the tools and hooks that are at work have answered, but wait for no person."""
        self._leaving = True
        for key in [key for key, request in self._requests.items() if request.is_approval]:
            self._close(key)
        while not self._follower.done() and not self._outage.long:
            stream, served = self._stream, len(self._called)
            if stream is None or self._tasks.running:
                await asyncio.wait([self._follower, *self._tasks.running], timeout=0.05)
                continue
            await asyncio.wait([self._follower], timeout=_GRACE / 4)  # A new stream asks again.
            if self._tasks.running:
                continue
            stream.half_close()  # The daemon then gives this process no more calls.
            await asyncio.wait([self._follower], timeout=_GRACE)
            if self._follower.done() or (self._stream is stream and len(self._called) == served):
                return
            self._follower.cancel()
            await asyncio.wait([self._follower])
            self._follower = asyncio.create_task(self._follow())

    def _explain(self, error: KediExecutionError) -> KediExecutionError:
        if self._aborted:
            self._aborted.failure.usage.CopyFrom(error.failure.usage)
            error = self._aborted
        elif self._unsent and error.reason == "INVALID_TOOL_RESULT":
            error.failure.message, error.__cause__ = _values.prose(str(self._unsent)), self._unsent
        else:
            for message, cause in self._reported:
                if error.failure.message.endswith(message):
                    error.__cause__ = cause
        error.run = self.name
        return error
