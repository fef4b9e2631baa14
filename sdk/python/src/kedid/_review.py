"""Deciding the approval requests of other callers' runs."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from kedid import _approval, _loops, _options, _values, api
from kedid._approval import Approver, Refusal
from kedid._connection import Connection, Outage, ended_early, log, persist
from kedid._errors import DecidedError, KediExecutionError, NotFoundError
from kedid._recent import Recent


async def get(connection: Connection, name: str) -> api.Approval:
    request = api.GetApprovalRequest(name=name)
    return await connection.call("ApprovalService/GetApproval", request, api.Approval)


async def decide(
    connection: Connection, name: str, decision: api.ApprovalDecision, decider: str
) -> api.Approval:
    request = api.DecideApprovalRequest(
        name=name,
        action=decision.action,
        arguments=decision.arguments,
        reason=decision.reason,
        decider=_values.prose(decider),
    )
    try:
        return await connection.call("ApprovalService/DecideApproval", request, api.Approval)
    except DecidedError as late:
        # The status has no room for the arguments, so the whole record is better if it can be had.
        with contextlib.suppress(KediExecutionError):
            late.approval = await get(connection, name)
        raise


class Review:
    def __init__(
        self, connection: Connection, start: api.ReviewStart, approver: Approver, decider: str
    ) -> None:
        self._connection, self._start = connection, start
        self._approver, self._decider = approver, decider
        # The approvals that have been put to the approver, and are not known to be closed.
        self._open: dict[str, asyncio.Task[None]] = {}
        # An approval reads as edited until its run has judged the edit, so while a decision is on
        # its way only the answer to it says whether the question is over.
        self._deciding: set[str] = set()
        self._decided: Recent[str] = Recent()
        self._tasks = _loops.Tasks()
        self._outage = Outage()

    async def serve(self, ready: Callable[[], None]) -> None:
        """Review until cancelled. An approver's error ends it, and leaves the request pending."""
        _options.enter_callback(handler=True)
        self._failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._tasks.start(self._guard(persist(lambda: self._attend(ready), self._outage)))
        try:
            await self._failed
        finally:
            self._tasks.cancel()

    async def _guard(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            if not self._failed.done():
                raised = error.error if isinstance(error, _loops.CallbackError) else error
                self._failed.set_exception(raised if isinstance(raised, Exception) else error)

    async def _attend(self, ready: Callable[[], None]) -> None:
        opening, method = api.ReviewRequest(start=self._start), "ApprovalService/Review"
        missing = set(self._open)
        async with self._connection.stream(
            method, opening, api.ReviewResponse, self._outage
        ) as stream:
            while (message := await stream.read()) is not None:
                self._outage.end()
                match message.WhichOneof("kind"):
                    case "pending":
                        name = message.pending.name
                        missing.discard(name)
                        if name not in self._open and name not in self._decided:
                            self._open[name] = self._tasks.start(
                                self._guard(self._settle(message.pending))
                            )
                    case "closed":
                        self._close(message.closed.name)
                    case "caught_up":
                        for name in missing:  # They were closed between streams.
                            self._close(name)
                        ready()
        raise ended_early()

    def _close(self, name: str) -> None:
        if name in self._open and name not in self._deciding:
            self._open.pop(name).cancel()

    async def _settle(self, approval: api.Approval) -> None:
        """Ask the approver until its decision counts, or no longer can."""
        name, refusals = approval.name, list[Refusal]()
        while decision := await _approval.ask(self._approver, approval.request, refusals):
            self._deciding.add(name)
            try:
                await self._deliver(name, decision)
            except (DecidedError, NotFoundError):
                pass
            except KediExecutionError as error:
                if error.reason == "INVALID_EDIT":
                    refusals.append(Refusal(decision.arguments, error.failure.message))
                    continue
                if error.reason != "PERMISSION_DENIED":
                    raise
                log.warning("%s is left to someone else: %s", name, error)
                return
            finally:
                self._deciding.discard(name)
            self._decided.add(name)
            self._open.pop(name)
            return

    async def _deliver(self, name: str, decision: api.ApprovalDecision) -> None:
        """May repeat a decision, as only the first counts."""
        await persist(lambda: decide(self._connection, name, decision, self._decider), Outage())
