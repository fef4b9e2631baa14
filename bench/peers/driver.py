"""Runs the workload in the batches that bench asks for."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable, Iterator

from pydantic import BaseModel, Field


class Receipt(BaseModel):
    order: str
    cents: int = Field(ge=0)


async def order_total(order: str) -> int:
    """The total of an order, in cents."""
    return 100 * int(order.removeprefix("A-"))


async def drive(agent: Callable[[str], Awaitable[Receipt]]) -> None:
    async def work(numbers: Iterator[int], seconds: list[float]) -> None:
        for n in numbers:
            start = time.perf_counter()
            receipt = await agent(f"Find the total of order A-{n}.")
            if (receipt.order, receipt.cents) != (f"A-{n}", 100 * n):
                raise ValueError(f"run {n} gave {receipt}")
            seconds.append(time.perf_counter() - start)

    while line := await asyncio.to_thread(sys.stdin.readline):
        batch = json.loads(line)
        numbers = iter(range(1, batch["runs"] + 1))
        seconds: list[float] = []
        await asyncio.gather(*(work(numbers, seconds) for _ in range(batch["concurrency"])))
        print(json.dumps(seconds), flush=True)
