import asyncio
import sys
import threading
from typing import Annotated

import pytest
from harness import PATIENCE, answers, calls, replies
from opentelemetry import trace
from pydantic import AfterValidator, BaseModel, PlainSerializer

import kedid as kedi


@kedi.query
def act() -> str:
    """kedi
    > use: send
    >> The outcome is [outcome].
    = `outcome`
    """


def using(function, **options):
    with kedi.context(tools=[function], **options):
        return act()


@replies(
    calls("send", to="Lyon"),
    answers("on its way to Lyon", outcome="sent"),
    answers(outcome="denied"),
)
def test_a_tool_is_mutating_and_denied_until_it_is_allowed():
    sent = []

    @kedi.tool
    def send(to: str, express: bool = False) -> dict[str, object]:
        call = kedi.current_call()
        sent.append((to, express, call.caller, call.subject))
        return {"status": f"on its way to {to}"}

    assert (using(send), sent) == ("denied", [])
    assert (using(send, approval="allow", subject="ada"), sent) == (
        "sent",
        [("Lyon", False, "anonymous", "ada")],
    )
    assert using(send, approval="allow", ceiling=kedi.Ceiling(mutating="deny")) == "denied"
    assert len(sent) == 1


@replies(calls("send"), answers(outcome="over"))
@pytest.mark.parametrize(
    ("retry_on", "attempts"), [(None, 3), ([OSError], 3), ([KeyError], 1), ([], 1)]
)
def test_only_the_daemon_retries(retry_on, attempts):
    class LineDownError(ConnectionError):
        pass

    made = []

    @kedi.tool(name="send", risk="read_only", retries=2, retry_on=retry_on)
    async def flaky():
        made.append(kedi.current_call())
        raise LineDownError

    assert using(flaky) == "over"
    assert [call.attempt for call in made] == list(range(1, attempts + 1))
    assert len({call.id for call in made}) == 1


@replies(calls("send"))
@pytest.mark.parametrize("error", [RuntimeError("on fire"), SystemExit(3), StopIteration()])
def test_an_exception_that_fails_the_run_is_its_cause(error):
    @kedi.tool(risk="read_only")
    def send():
        raise error

    with pytest.raises(kedi.ToolFailedError) as caught:
        using(send)
    assert caught.value.__cause__ is error


@replies(calls("send"))
@pytest.mark.parametrize("result", [sys.stdin, "4", "x" * (17 << 20)], ids=["file", "str", "huge"])
def test_a_bad_result_fails_the_run_and_is_not_retried(result):
    made = []

    @kedi.tool(risk="read_only", retries=2)
    def send() -> int:
        made.append(1)
        return result

    with pytest.raises(kedi.ToolFailedError, match="send") as caught:
        using(send)
    assert (caught.value.reason, made) == ("INVALID_TOOL_RESULT", [1])


@replies(calls("send"))
def test_a_risky_call_that_times_out_has_an_unknown_outcome():
    @kedi.tool(timeout=0.2, retries=2)
    async def send():
        await asyncio.Event().wait()

    with pytest.raises(kedi.OutcomeUnknownError):
        using(send, approval="allow")


def served(city):
    if city == "Atlantis":
        raise ValueError("we do not go there")
    return city.title()


City = Annotated[str, AfterValidator(served)]


class Stop(BaseModel):
    city: Annotated[City, PlainSerializer(str.lower)]  # Which would hide the change.


@replies(
    calls("send", to=[{"city": "Atlantis"}]),
    calls("send", "we do not go there", to=[{"city": "lyon"}]),
    calls("send", "would change to", to=[{"city": "Dijon"}]),
    answers(outcome="sent"),
)
@pytest.mark.parametrize(
    ("options", "reached"),
    [
        ({}, "Dijon"),
        ({"risk": "read_only"}, "Lyon"),
        ({"risk": "read_only", "always_ask": True}, "Dijon"),
    ],
)
def test_a_validator_corrects_the_model_and_cannot_change_what_was_approved(options, reached):
    sent = []

    @kedi.tool(**options)
    def send(to: list[Stop]):
        sent.append(to[0].city)

    assert using(send, approval=lambda _: kedi.ApprovalDecision.allow()) == "sent"
    assert sent == [reached]


@replies(calls("send", to="Atlantis"), answers("we do not go there", outcome="unsent"))
@pytest.mark.parametrize("shared", [False, True])
def test_arguments_that_a_validator_refuses_are_not_retried(client, shared):
    judged = []

    @kedi.tool(retries=2)
    def send(to: Annotated[str, AfterValidator(lambda city: judged.append(city) or served(city))]):
        pass

    with client.host("strict", [send]):
        tool = kedi.from_toolset("strict", "send") if shared else send
        assert (using(tool, approval="allow"), judged) == ("unsent", ["Atlantis"])


@replies(calls("send", to="Lyon"), answers(outcome="sent"))
def test_methods_and_specs_are_tools():
    sent = []

    class Depot:
        @kedi.tool(risk="read_only")
        def send(self, to: str, /):
            sent.append(to)

    schema = {"type": "object", "properties": {"to": {"type": "string"}}}
    allow = kedi.ApprovalPolicy.allow()
    using(Depot().send)
    using(kedi.ToolSpec(lambda **kw: sent.append(kw), "send", json_schema=schema, approval=allow))
    assert sent == ["Lyon", {"to": "Lyon"}]


@replies(calls("send"), answers("inner", outcome="sent"))
def test_a_tool_may_run_a_query():
    @kedi.query
    def inner() -> str:
        """kedi
        = inner
        """

    def send() -> str:
        return inner()

    assert using(send, approval="allow", request_id="outer") == "sent"


def test_a_parameter_may_not_shadow_a_tool():
    @kedi.query(tools=[kedi.tool(name="send")(lambda: None)])
    def shadow(send: str):
        """kedi
        = <send>
        """

    with pytest.raises(kedi.KediExecutionError, match="send"):
        shadow("x")


@replies(calls("send"), answers(outcome="sent"))
@pytest.mark.parametrize("is_hosted", [False, True])
def test_a_tool_runs_in_its_callers_trace(client, is_hosted):
    seen = []

    @kedi.tool(risk="read_only")
    def send():
        seen.append(trace.get_current_span().get_span_context().trace_id)

    span = trace.NonRecordingSpan(trace.SpanContext(0xABC, 0xDEF, False, trace.TraceFlags(1)))
    with client.host("traced", [send]), trace.use_span(span):
        using(kedi.from_toolset("traced", "send") if is_hosted else send)
    assert seen == [0xABC]


@replies(calls("send"), answers("finished", outcome="sent"))
def test_a_host_that_stops_finishes_its_calls(client):
    entered, release = threading.Event(), threading.Event()

    def send() -> str:
        entered.set()
        release.wait(PATIENCE)
        return "finished"

    with client.host("depot", [send], capacity=2) as host:
        (toolset,) = (each for each in client.list_toolsets() if each.name == "toolsets/depot")
        assert toolset.hosts[0].capacity == 2
        with kedi.context(tools=[kedi.from_toolset("depot", "send")], approval="allow"):
            run = client.start(act)
        assert entered.wait(PATIENCE)
        host.stop()
        release.set()
    assert client.wait(run) == "sent"


def test_a_host_that_is_refused_says_why(client):
    with pytest.raises(kedi.KediExecutionError, match="toolset"), client.host("a b", [served]):
        pass
