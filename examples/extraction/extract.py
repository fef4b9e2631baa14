"""Reads invoices from text files, and prints each as a line of JSON."""

# A query has no body.
# mypy: disable-error-code="empty-body"

import asyncio
import datetime
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

import kedid as kedi
from kedid import Constraints

AT_ONCE = 8

# The daemon enforces constraints, and gives the model a second try at an answer that breaks one.
Money = Annotated[Decimal, Constraints(ge=0, decimal_places=2)]


class Line(BaseModel):
    item: str
    quantity: Annotated[int, Constraints(ge=1)]
    unit_price: Money


@kedi.type
class Invoice(BaseModel):
    number: Annotated[str, Constraints(min_length=1, max_length=40)]
    supplier: str
    due: datetime.date | None = Field(description="Null if the invoice gives no date.")
    currency: Literal["EUR", "GBP", "USD"]
    lines: Annotated[list[Line], Constraints(min_length=1)]
    total: Money = Field(description="As it is printed. Do not work it out.")

    # A validator runs here, on the result. An invoice that fails it needs a person.
    @model_validator(mode="after")
    def adds_up(self) -> Self:
        added = sum(line.quantity * line.unit_price for line in self.lines)
        if added != self.total:
            raise ValueError(f"the lines add up to {added}, and the total is {self.total}")
        return self


@kedi.query(system="You copy facts from documents, and never guess.", ephemeral=True, timeout=120)
async def read_invoice(text: str) -> Invoice:
    """kedi
    >> The document <text> is the invoice [invoice: Invoice].
    = `invoice`
    """


async def extract(path: Path, room: asyncio.Semaphore) -> bool:
    async with room:
        try:
            invoice = await read_invoice(await asyncio.to_thread(path.read_text, "utf-8-sig"))
        except (kedi.KediExecutionError, OSError, UnicodeError) as error:
            print(f"{path}: {error}", file=sys.stderr)
            return False
    print(invoice.model_dump_json())
    return True


async def main(paths: list[str]) -> int:
    room = asyncio.Semaphore(AT_ONCE)
    return 0 if all(await asyncio.gather(*(extract(Path(path), room) for path in paths))) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])) if sys.argv[1:] else "usage: extract.py FILE...")
