import dataclasses
import datetime
import enum
import json
import uuid
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar

import pydantic
import pytest
from harness import answers, replies
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, RootModel
from typing_extensions import TypedDict

import kedid as kedi
from kedid import Constraints


@kedi.type
class Parcel:
    grams: Annotated[int, Constraints(gt=0)]
    fragile: bool = False

    def kilos(self):
        return self.grams / 1000


@kedi.type
class Address(BaseModel):
    """Where a parcel goes."""

    city: str = Field(min_length=1, description="In English.")
    postcode: str = Field(alias="zip", pattern=r"^\d{5}$")


@kedi.type
@pydantic.dataclasses.dataclass
class Courier:
    name: str


@kedi.type
@dataclasses.dataclass(frozen=True)
class Route:
    stop: str
    then: "Route | None" = None


@kedi.type(inject=False)
class Tariff:
    cents: int


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = 'very "fast"\n'


class Note(TypedDict):
    text: str
    author: NotRequired[str]


T = TypeVar("T")


@dataclasses.dataclass
class Box(Generic[T]):
    content: T


@kedi.type
class Unusable:  # No query names it, so it stops none.
    handle: memoryview


def echo(annotation):
    def same(value):
        """kedi
        = `value`
        """

    same.__annotations__ = {"value": annotation, "return": annotation}
    return kedi.query(same)


@replies(
    answers(
        parcel={"grams": "1500"},
        to={"city": "Lyon", "postcode": "69001"},
        by={"name": "Swift"},
        via={"stop": "Paris", "then": {"stop": "Dijon"}},
    )
)
def test_every_kind_of_record_comes_back_as_the_callers_class():
    class Shipment(TypedDict):
        parcel: Parcel
        to: Address
        by: Courier
        via: Route

    @kedi.query
    def ship(order: str) -> Shipment:
        """kedi
        >> For <order> send [parcel: Parcel] to [to: Address] by [by: Courier] via [via: Route].
        = `{"parcel": parcel, "to": to, "by": by, "via": via}`
        """

    shipment = ship("a teapot")
    assert shipment == {
        "parcel": Parcel(1500),
        "to": Address(city="Lyon", zip="69001"),
        "by": Courier("Swift"),
        "via": Route("Paris", Route("Dijon")),
    }
    assert shipment["parcel"].kilos() == 1.5


VALUES = [
    (int, -(10**40) - 1),
    (Any, {"n": [2**64 + 1, 0.1, None, "茶 🫖"]}),
    (float, 1e-7),
    (Annotated[Decimal, Constraints(ge=Decimal("0.01"), decimal_places=2)], Decimal("19.90")),
    (bytes, b"raw"),
    (uuid.UUID, uuid.UUID(int=7)),
    (datetime.datetime, datetime.datetime(2030, 1, 2, 3, 4, 5, 6, tzinfo=datetime.UTC)),
    (Annotated[datetime.date, Constraints(gt="2000-01-01")], datetime.date(2030, 1, 2)),
    (datetime.time, datetime.time(3, 4)),
    (datetime.timedelta, datetime.timedelta(days=2, seconds=1)),
    (Speed, Speed.FAST),
    (Literal["a", 1, None], 1),
    (list[Annotated[int, Constraints(le=3)]] | None, [1, 3]),
    (set[str], {"b", "a"}),
    (frozenset[int], frozenset({2, 1})),
    (tuple[str, int], ("a", 1)),
    (tuple[int, ...], (1, 2, 3)),
    (dict[int, list[Parcel]], {2: [Parcel(1, True)], 1: []}),
    (dict[datetime.date, Speed], {datetime.date(2030, 1, 2): Speed.SLOW}),
    (Parcel | Courier, Courier("Swift")),
    (Address, Address(city="Lyon", zip="69001")),
    (Note, {"text": "hi"}),
    (tuple[Box[int], Box[str]], (Box(1), Box("a"))),
    (RootModel[list[int]], RootModel[list[int]]([1])),
    (HttpUrl, HttpUrl("https://example.com/a")),
    (PurePosixPath, PurePosixPath("a/b")),
    (Annotated[str, Field(pattern=r"^\w+$", strict=True)], "été"),
]


@pytest.mark.parametrize(("annotation", "value"), VALUES, ids=lambda each: str(each)[:30])
def test_a_value_survives_a_query_and_a_risky_tool(annotation, value):
    seen = []

    def keep(value):
        seen.append(value)
        return value

    def relay(value):
        """kedi
        = `keep(value=value)`
        """

    keep.__annotations__ = relay.__annotations__ = {"value": annotation, "return": annotation}
    result = kedi.query(tools=[keep], ephemeral=True)(relay)(value)
    assert [result, *seen] == [value, value]
    assert type(result) is type(seen[0]) is type(value)


def test_constraints_travel_as_constraints(client):
    price = Constraints(gt=0, lt=10**30, multiple_of=Decimal("0.05"), max_digits=9)
    stored = client.create_program("prices", [echo(Annotated[Decimal, price])])
    (parameter,) = client.get_program(stored.name).program.queries[0].parameters
    assert parameter.type == "Decimal"
    assert parameter.constraints == kedi.api.Constraints(
        gt='"0"', lt=f'"{10**30}"', multiple_of='"0.05"', max_digits=9
    )


def test_the_model_is_told_descriptions_and_limits(client):
    schema = json.loads(client.compile(echo(Address)).signatures[0].result_schema)
    assert schema["description"] == "Where a parcel goes."
    city = {"type": "string", "minLength": 1, "description": "In English."}
    assert city.items() <= schema["properties"]["city"].items()


@replies(answers(parcel={"grams": 0}), answers("greater than 0", parcel={"grams": 2}))
def test_a_broken_constraint_goes_back_to_the_model():
    @kedi.query
    def weigh() -> Parcel:
        """kedi
        >> The parcel is [parcel: Parcel].
        = `parcel`
        """

    assert weigh() == Parcel(2)


@replies(answers(label={"text": "up"}))
def test_a_default_that_is_made_anew_is_made_here():
    @kedi.type
    class Label(BaseModel):
        text: str
        id: uuid.UUID = Field(default_factory=uuid.uuid4)
        tags: list[str] = Field(default_factory=list)

    @kedi.query
    def label() -> Label:
        """kedi
        >> The label is [label: Label].
        = `label`
        """

    first, second = label(), label()
    assert (first.text, first.tags) == ("up", [])
    assert first.id != second.id


@replies(answers(tariff={"cents": 5}))
def test_a_type_is_injected_only_if_asked_and_only_in_its_module():
    def price() -> Any:
        """kedi
        >> The tariff is [tariff: Tariff].
        = `tariff`
        """

    def elsewhere():
        """kedi
        >> The parcel is [parcel: Parcel].
        """

    elsewhere.__module__ = "json"
    for function in (price, elsewhere):
        with pytest.raises(kedi.InvalidProgramError, match=r"Tariff|Parcel"):
            kedi.query(function)()
    assert kedi.query(env={"Tariff": Tariff})(price)() == {"cents": 5}


@replies(answers(parcel={"name": "Swift"}))
def test_env_overrides_an_injected_type():
    @kedi.query(env={"Parcel": Courier})
    def find() -> Courier:
        """kedi
        >> It is [parcel: Parcel].
        = `parcel`
        """

    assert find() == Courier("Swift")


def odd(number):
    if number % 2 == 0:
        raise ValueError("it must be odd")
    return number


def test_a_validator_refuses_a_result_or_an_argument():
    @kedi.query
    def four() -> Annotated[int, AfterValidator(odd)]:
        """kedi
        = `4`
        """

    with pytest.raises(kedi.InvalidResultError, match="it must be odd") as caught:
        four()
    assert (caught.value.reason, caught.value.run[:5]) == ("INVALID_VALUE", "runs/")
    assert isinstance(caught.value.__cause__, pydantic.ValidationError)
    with pytest.raises(kedi.InvalidArgumentsError, match=r"value: .*it must be odd"):
        echo(Annotated[int, AfterValidator(odd)])(4)


def test_a_quoted_name_is_looked_up_in_the_querys_module():
    assert echo(list["Parcel"])([{"grams": 1}]) == [Parcel(1)]


def test_a_type_that_cannot_travel_is_named():
    with pytest.raises(TypeError, match=r"query same: .*memoryview"):
        echo(Unusable)(None)
