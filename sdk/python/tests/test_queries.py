import asyncio
import contextvars
import inspect
import io
import json
import pickle
import signal
import threading

import pydantic
import pytest
from harness import PATIENCE, answers, calls, replies

import kedid as kedi


@kedi.query
def greet(name: str, /, times: int = 1, *, note: str = None) -> str:  # noqa: RUF013
    """kedi
    = <greeting>, <name> x<times>
    """


def test_options_are_layered(client):
    @kedi.query(env={"greeting": "Mine"})
    def own() -> str:
        """kedi
        = <greeting> <kept>
        """

    kedi.configure(client=client, env={"greeting": "Hello", "kept": [1, 2]})
    assert greet("Ada") == "Hello, Ada x1"
    with kedi.context(env={"greeting": "Hi"}):
        assert greet("Ada", times=2) == "Hi, Ada x2"
        assert own() == "Mine [1,2]"
    assert greet("Ada") == "Hello, Ada x1"
    kedi.configure(client=client)
    with pytest.raises(kedi.InvalidProgramError):
        greet("Ada")


def test_a_context_belongs_to_its_task():
    @kedi.query
    async def whose() -> int:
        """kedi
        = `number`
        """

    async def one(number):
        async with kedi.context(env={"number": number}):
            await asyncio.sleep(0)
            return await whose()

    async def many():
        return await asyncio.gather(*map(one, range(30)))

    assert inspect.iscoroutinefunction(whose)
    assert asyncio.run(many()) == list(range(30))


@replies(calls("look"), answers(done=True))
def test_an_async_tool_runs_on_its_callers_loop_with_its_variables():
    request, seen = contextvars.ContextVar("request"), []

    @kedi.tool(risk="read_only")
    async def look() -> None:
        seen.append((asyncio.get_running_loop(), request.get()))

    @kedi.query(tools=[look])
    async def ask() -> bool:
        """kedi
        > use: look
        >> It is [done: bool].
        = `done`
        """

    async def main():
        request.set("r-1")
        assert await ask()
        assert seen == [(asyncio.get_running_loop(), "r-1")]

    asyncio.run(main())


def circular():
    holder = []
    holder.append(holder)
    return holder


@pytest.mark.parametrize(
    "value",
    [
        json,
        threading.Lock(),
        io.StringIO("a file"),
        iter([1]),
        {"deep": [object()]},
        float("nan"),
        "\ud800",
        circular(),
        pydantic.SecretStr("hunter2"),
        memoryview,
        print,
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_env_value_that_cannot_travel_is_refused_by_name(value):
    with (
        pytest.raises(TypeError, match=r"env\['greeting'\] cannot travel"),
        kedi.context(env={"greeting": value}),
    ):
        greet("Ada")


def test_env_holds_functions():
    @kedi.query(env={"double": lambda n: 2 * n})
    def twice(n: int) -> int:
        """kedi
        = `double(n=n)`
        """

    assert twice(2**70) == 2**71


def test_mistakes_are_refused_where_they_are_made():
    def plain():
        """Says nothing in Kedi."""

    with pytest.raises(ValueError, match="docstring of plain"):
        kedi.query(plain)
    with pytest.raises(TypeError, match="capabilities: put a capability in env"):
        kedi.query(capabilities=[])
    with pytest.raises(TypeError, match="no option modle"):
        kedi.configure(modle="x")
    with pytest.raises(ValueError, match="'alow'"):
        kedi.context(approval="alow")
    with pytest.raises(TypeError, match="name"):
        greet()


def test_an_error_says_what_and_where():
    @kedi.query
    def broken(topic: str):
        """kedi
        >> Sum up <topc>.
        """

    with pytest.raises(kedi.InvalidProgramError, match="topc") as caught:
        broken("tea")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert type(copy) is kedi.InvalidProgramError
    assert [(each.code, each.position.line) for each in copy.diagnostics] == [("unknown-name", 1)]


def test_an_observer_that_fails_is_not_passed_over():
    with (
        kedi.context(env={"greeting": ""}, on_event=lambda event: event.result.value and 1 / 0),
        pytest.raises(kedi.RunCancelledError, match="on_event failed") as caught,
    ):
        greet("Ada")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_bind_sends_a_file_with_its_modules(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/loud.kedi").write_text("@shout(text) -> str:\n  = <text>!\n> export: *\n")
    main = tmp_path / "main.kedi"
    main.write_bytes("\ufeff> import: lib/loud\r\n= <shout(<name>)>\r\n".encode())

    def call(name: str) -> str: ...

    once, fresh = kedi.bind(main)(call), kedi.bind(file=main, reload=True)(call)
    main.write_text("= <name>?\n")
    assert (once("Ada"), fresh("Ada")) == ("Ada!", "Ada?")
    with pytest.raises(FileNotFoundError, match=r"\*\.csv"):
        kedi.bind(main, include=["*.csv"])(call)


def test_a_stored_program_is_called_by_name(client):
    with kedi.context(env={"greeting": "Stored"}):
        assert client.create_program("greeter", [globals()["greet"]]).revision == 1

    @kedi.bind(stored="greeter")
    def greet(name: str) -> str: ...

    assert greet("Ada") == "Stored, Ada x1"
    assert "programs/greeter" in [each.name for each in client.list_programs()]
    client.delete_program("greeter")
    with pytest.raises(kedi.NotFoundError):
        greet("Ada")


@replies(answers(n=1), answers(n=2))
def test_a_conversation_goes_on_and_a_request_id_does_not(client):
    @kedi.query(conversation="count")
    def count() -> int:
        """kedi
        >> The next is [n: int].
        = `n`
        """

    with kedi.context(request_id="first-count"):
        assert (count(), count()) == (1, 1)
    assert count() == 2
    assert client.get_conversation("count").turn_count == 2
    client.delete_conversation("count")
    assert count() == 1


def test_a_run_is_started_here_and_followed_there(daemon):
    @kedi.query(labels={"test": "followed"})
    def show(n: int) -> int:
        """kedi
        > show: Counting <n>
        = `n`
        """

    async def main():
        async with kedi.AsyncClient(daemon.address) as client:
            name = await client.start(show, 2**65)
            events = [event async for event in client.watch(name)]
            assert [e.shown.text for e in events if e.HasField("shown")] == [f"Counting {2**65}"]
            assert await client.wait(name, int) == 2**65
            listed = client.list_runs(labels={"test": "followed"}, states=["succeeded"])
            assert [run.name async for run in listed] == [name]
            await client.delete_run(name)
            with pytest.raises(kedi.NotFoundError):
                await client.get_run(name)

    asyncio.run(main())


def test_lists_turn_their_pages(client):
    with kedi.context(env={"greeting": ""}, subject="many"):
        names = [client.start(greet, "Ada") for _ in range(51)]
    assert {run.name for run in client.list_runs(subject="many")} == set(names)


@pytest.mark.parametrize("detach", [False, True])
def test_a_cancelled_caller_cancels_its_run_or_leaves_it(client, detach):
    events, entered, release = [], threading.Event(), threading.Event()

    def slow() -> int:
        entered.set()
        (release if detach else kedi.current_call().over).wait(PATIENCE)
        return 1

    @kedi.query(tools=[slow], detach=detach, on_event=events.append)
    async def work() -> list[int]:
        """kedi
        = `[slow(), slow()]`
        """

    async def main():
        task = asyncio.create_task(work())
        await asyncio.to_thread(entered.wait, PATIENCE)
        task.cancel()
        release.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    if detach:
        assert client.attach(events[0].started.run, work) == [1, 1]
    else:
        with pytest.raises(kedi.RunCancelledError):
            client.wait(events[0].started.run)


@replies(calls("wait"))
def test_an_interrupt_cancels_the_run(client):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    runs = []

    @kedi.tool(risk="read_only")
    def wait():
        runs.append(kedi.current_call().run)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        kedi.current_call().over.wait(PATIENCE)

    @kedi.query(tools=[wait])
    def work():
        """kedi
        > use: wait
        >> It is [done].
        """

    with pytest.raises(KeyboardInterrupt):
        work()
    with pytest.raises(kedi.RunCancelledError):
        client.wait(runs[0])
