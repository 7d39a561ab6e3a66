"""Values on their way into JSON and back, in Python. It is a mapper and a plugin."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from flatrun_guest import Context, on_message, step
from flatrun_guest.executor import echo, model
from flatrun_guest.plugin import tool


class Point(NamedTuple):
    x: int
    seen: date


class Colour(Enum):
    RED = "red"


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
    changed: dict[str, object] = {"date": [date.min], "key": {1: 2}, "subclass": Square(1), "same": (1, 2)}
    value = changed[what]
    cx.spawn(echo(None), then=shaped(value) if isinstance(value, Shape) else shaped(Shape(), value))


@step
def shaped(cx: Context, _: None, shape: Shape, anything: Any = None) -> None:
    cx.reply(anything)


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
