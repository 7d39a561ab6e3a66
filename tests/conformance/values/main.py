"""Values on their way into JSON and back, in Python. It is a mapper and a plugin."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag, StrEnum
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Self
from uuid import UUID
from zoneinfo import ZoneInfo

from flatrun_guest import Context, Event, Joined, mapper, on_message, step
from flatrun_guest.executor import echo, http, model
from flatrun_guest.plugin import tool


class Point(NamedTuple):
    x: int
    seen: date


class Colour(Enum):
    RED = "red"


class Size(StrEnum):
    SMALL = "small"


class Access(Flag):
    READ = 1
    WRITE = 2


@dataclass
class Everything:
    aware: datetime
    naive: datetime
    day: datetime | date
    clock: time
    spans: list[timedelta]
    id: UUID
    price: Decimal
    share: Fraction
    data: bytes
    path: Path
    address: IPv4Address
    point: Point
    access: Access
    queue: deque[int]
    counts: Counter[Colour]
    by_day: dict[date, float]
    by_number: dict[float, bool]
    visits: int = field(default=0, init=False)


@dataclass
class Shape:
    pass


@dataclass
class Square(Shape):
    side: int


@dataclass
class Booking:
    at: datetime
    length: timedelta
    price: Decimal
    id: UUID
    scan: bytes
    point: Point


@on_message("round")
def round_trip(cx: Context, value: Everything) -> None:
    value.visits += 1
    cx.set("kept", value)
    cx.spawn(echo(value), then=returned(value))


@step
def returned(cx: Context, result: Everything, value: Everything) -> None:
    later = [value.aware + value.spans[0], value.price * 3, len(value.data), type(value.day).__name__]
    cx.reply({"same": result == value == cx.get("kept", Everything), "value": value, "later": later})


@on_message("zone")
def zone(cx: Context, moment: datetime) -> None:
    local = moment.astimezone(ZoneInfo("Europe/Berlin"))
    cx.set("kept", local)
    cx.spawn(echo(None), then=next_day(local))


@step
def next_day(cx: Context, _: None, local: datetime) -> None:
    cx.reply([it and [it, it + timedelta(days=1)] for it in (local, cx.get("kept", datetime))])


@on_message("lose")
def lose(cx: Context, what: str) -> None:
    lossy: dict[str, object] = {
        "nan": math.nan,
        "decimal": Decimal("Infinity"),
        "complex": complex(0, math.nan),
        "collision": {1: "a", "1": "b"},
        "mixed": {1: "a", "total": "b"},
        "none": {None: 1},
        "tuple": {(1, 2): 1},
        "function": lose,
        "generator": (it for it in "ab"),
        "clock": time(9, tzinfo=ZoneInfo("Europe/Berlin")),
    }
    cx.reply({"outer": [0, lossy[what]]})


@on_message("capture")
def capture(cx: Context, value: Any) -> None:
    cx.spawn(echo(None), then=next_day(value))


@on_message("change")
def change(cx: Context, what: str) -> None:
    changed: dict[str, object] = {
        "date": [date.min],
        "key": {1: 2},
        "subclass": Square(1),
        "tuple": (1, 2),
        "defaultdict": {"inner": defaultdict(list)},
        "enum": [Size.SMALL],
        "maxlen": deque([1], maxlen=2),
        "same": [1, 2],
    }
    value = changed[what]
    cx.spawn(echo(None), then=shaped(value) if isinstance(value, Shape) else shaped(Shape(), value))


@step
def shaped(cx: Context, _: None, shape: Shape, anything: Any = None) -> None:
    cx.reply(anything)


@dataclass
class Price:
    cents: int
    notes: list[str] = field(default_factory=list)
    doubled: int = field(init=False)

    def __post_init__(self) -> None:
        if self.cents < 0:
            raise ValueError("a price is never negative")
        self.cents *= 100
        self.notes.append("converted")
        self.doubled = self.cents * 2


@dataclass
class Name:
    text: str

    def __post_init__(self) -> None:
        self.text = self.text.lower()
        self.initial = self.text[0]


@on_message("convert")
def convert(cx: Context, price: Price) -> None:
    refund = Price(1)
    refund.cents = -5
    cx.spawn(echo(None), then=converted([price, refund], Name("Ann")))


@step
def converted(cx: Context, _: None, prices: list[Price], name: Name) -> None:
    cx.set("made", name)
    cx.set("plain", {"text": "Bob"})
    cx.reply([prices, name.initial, cx.get("made", Name), cx.get("plain", Name)])


class Cents(int):
    def __new__(cls, dollars: int) -> Self:
        return super().__new__(cls, dollars * 100)


class Tag(str):
    def __new__(cls, word: str) -> Self:
        return super().__new__(cls, f"#{word}")


class Lower(str):
    def __new__(cls, word: str) -> Self:
        return super().__new__(cls, word.lower())


class Shifted(Point):
    def __new__(cls, x: int, seen: date) -> Self:
        return super().__new__(cls, x + 1, seen)


@on_message("subclasses")
def subclasses(cx: Context, cents: Cents) -> None:
    cx.set("same", [Lower("Ann")])
    cx.set("plain", 2)
    cx.spawn(echo(None), then=subclassed(cents, [Tag("a")], Shifted(1, date.min)))


@step
def subclassed(cx: Context, _: None, cents: Cents, tags: list[Tag], point: Shifted) -> None:
    values = [cents, tags[0], point, *(cx.get("same", list[Lower]) or ()), cx.get("plain", Cents)]
    cx.reply([[type(it).__name__, it] for it in values])


@dataclass
class Charge:
    amount: Decimal


@dataclass
class Refund:
    amount: Decimal


@dataclass
class Transfer:
    amount: Decimal
    to: str


@dataclass
class Ledger:
    entries: list[Charge | Refund]


@on_message("store")
def store(cx: Context, what: str) -> None:
    renamed = Name("a")
    renamed.nickname = "b"  # type: ignore[attr-defined]
    ways: dict[str, Callable[[], object]] = {
        "kv": lambda: cx.set("k", {"inner": [Price(1)]}),
        "then": lambda: cx.spawn(echo(None), then=Price(1)),
        "echo": lambda: echo(Price(1)),
        "maxlen": lambda: cx.set("k", deque([1], maxlen=2)),
        "field": lambda: cx.set("k", Ledger([Refund(Decimal(5))])),
        "int": lambda: cx.set("k", Cents(1)),
        "str": lambda: cx.set("k", {"tags": {Tag("a")}}),
        "key": lambda: cx.set("k", {Tag("a"): 1}),
        "tuple": lambda: echo([Shifted(1, date.min)]),
        "inner": lambda: cx.spawn(echo(None), then=Square(Cents(1))),
        "text": lambda: chosen(["7"], Charge(Decimal(5))),
        "member": lambda: chosen([], Refund(Decimal(5))),
        "attribute": lambda: converted([], renamed),
    }
    ways[what]()


@on_message("choose")
def choose(cx: Context, _: None) -> None:
    cx.spawn(echo(None), then=chosen(["007", Decimal(7), Colour.RED], Transfer(Decimal(5), "ann")))


@step
def chosen(
    cx: Context, _: None, codes: list[Decimal | Colour | str], entry: Charge | Refund | Transfer
) -> None:
    cx.reply([[type(it).__name__, it] for it in (*codes, entry)])


@on_message("read")
def read(cx: Context, what: str) -> None:
    stored: dict[str, tuple[object, Any]] = {
        "wider": (Transfer(Decimal(5), "ann"), Charge | Transfer),
        "fallback": (Charge(Decimal(5)), Charge | dict[str, str]),
        "padded": ("007", Decimal | str),
        "records": (Refund(Decimal(5)), Charge | Refund),
        "strings": ("7", Decimal | str),
    }
    cx.set("k", stored[what][0])
    cx.reply(type(cx.get("k", stored[what][1])).__name__)


@dataclass
class Pages:
    inputs: list[Any]


@on_message("pages")
def pages(cx: Context, _: None) -> None:
    query, square, headers = {"pages": [0]}, Square(0), {"page": ""}
    work, requests = list[Any](), []
    for page in (1, 2):
        query["pages"][0], square.side, headers["page"] = page, page, str(page)
        work += [echo(query), echo(square)]
        requests.append(
            http("POST", "http://flatrun.invalid/", body=query, headers=MappingProxyType(headers))
        )
    work[0].input["edited"] = work[1].input.side
    cx.spawn(work, then=Pages([[it.input["body"], it.input["headers"]] for it in requests]))


@mapper
def run(cx: Context, event: Event[Any, Pages]) -> None:
    if isinstance(event, Joined):
        cx.reply([event.values(), event.after.inputs])


@on_message("cost")
def cost(cx: Context, _: object) -> None:
    cx.spawn(model(), then=priced(cx.cost is None))


@step
def priced(cx: Context, _: object, was_free: bool) -> None:
    cx.reply([was_free, cx.cost and [cx.cost.usd, cx.cost.unpriced_tokens]])


@tool()
def end(booking: Booking) -> datetime:
    """When a booking ends."""
    return booking.at + booking.length
