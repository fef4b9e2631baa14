"""The shop's service. It hosts its tools for every run, and keeps its orders to itself."""

import dataclasses
import signal
import threading
from typing import Annotated

import kedid as kedi


@dataclasses.dataclass
class Order:
    item: str
    cents: int
    refunded: int = 0


orders = {"A-17": Order("teapot", 4500)}
receipts: dict[str, str] = {}  # By the ID of the call.
lock = threading.Lock()  # Calls run at once, each in a thread.


@kedi.tool(risk="read_only")
def lookup_order(order: str) -> Order:
    """Say what an order was for, what it cost, and how many cents have been refunded."""
    if order not in orders:
        raise LookupError(f"there is no order {order}")  # The model is told, and may try again.
    return orders[order]


# No program can lift always_ask. The receipts make it true that a repeated call does no harm.
@kedi.tool(always_ask=True, idempotent=True)
def refund(order: str, cents: Annotated[int, kedi.Constraints(ge=1)]) -> str:
    """Pay back all or part of an order."""
    call = kedi.current_call()
    with lock:
        if call.id not in receipts:
            found = lookup_order(order)
            if cents > (left := found.cents - found.refunded):
                raise ValueError(f"only {left} cents are left to refund")
            found.refunded += cents
            receipts[call.id] = f"refunded {cents} cents of {order} for {call.subject}"
            print(receipts[call.id], flush=True)
        return receipts[call.id]


def main() -> None:
    host = kedi.Client().host("shop", [lookup_order, refund])
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: host.stop())
    with host:
        print("hosting toolsets/shop", flush=True)
        host.wait()


if __name__ == "__main__":
    main()
