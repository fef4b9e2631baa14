"""The Python client's driver for sdk/scenarios, whose README says what it does."""

import asyncio
import signal
import sys
import threading
from typing import Annotated

import kedid as kedi


@kedi.type
class Outcome:
    cents: Annotated[int, kedi.Constraints(ge=0)]
    reply: str


answers = asyncio.Queue()


def say(*words):
    print(*words, flush=True)


def listen(loop):
    for line in sys.stdin.buffer.raw:
        loop.call_soon_threadsafe(answers.put_nowait, line.decode())


async def ask(*words):
    say(*words)
    verb, _, rest = (await answers.get()).strip().partition(" ")
    return verb, rest


@kedi.tool
async def refund(order: str, cents: Annotated[int, kedi.Constraints(ge=1)]) -> int:
    """Refund part of an order."""
    verb, message = await ask("call", order, cents, kedi.current_call().subject)
    if verb != "return":
        raise (ValueError if verb == "fail" else RuntimeError)(message)
    return cents


async def approve(request):
    order, cents = request.arguments["order"], request.arguments["cents"]
    verb, rest = await ask("ask", request.tool_name, order, cents)
    if verb == "edit":
        return kedi.ApprovalDecision.edit({"order": order, "cents": int(rest)})
    return kedi.ApprovalDecision(verb, reason=rest)


@kedi.query(subject="ada")
async def settle(ticket: str, limit: int) -> Outcome:
    """kedi
    > use: refund
    >> Settle <ticket>, up to <limit> cents. The outcome is [outcome: Outcome].
    = `outcome`
    """


@kedi.query
async def broken():
    """kedi
    >> Sum up <topc>.
    """


async def drive(command, *arguments):
    client = kedi.AsyncClient()
    if command in ("host", "review"):
        service = client.host("shop", [refund]) if command == "host" else client.review(approve)
        async with service:
            if command == "host":
                say("ready")
            await service.wait()
    elif command == "broken":
        await broken()
    else:
        own = command == "run"
        tool = refund if own else kedi.from_toolset("shop", "refund")
        with kedi.context(client=client, tools=[tool], approval=approve if own else "ask"):
            outcome = await settle(arguments[0], int(arguments[1]))
        say("result", outcome.cents, outcome.reply)


async def main(command, *arguments):
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    threading.Thread(target=listen, args=[loop], daemon=True).start()
    try:
        await drive(command, *arguments)
    except kedi.KediExecutionError as error:
        say("error", error.reason, *(each.code for each in error.diagnostics[:1]))
    except asyncio.CancelledError:
        if command not in ("host", "review"):
            say("error CANCELLED")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
