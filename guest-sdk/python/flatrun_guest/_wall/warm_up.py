"""Runs the SDK on a small program of its own, as the interpreter boots.

CPython specialises bytecode and fills its caches as code runs. A run keeps nothing, so without this each one
would do that work again.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .. import Context, Event, Joined, Message, mapper, on_message, step
from .._decode import Source, decoder
from .._json import dumps, loads
from .._seats import Program, forget_functions
from ..executor import Received, echo, http, inbox, race, timer
from . import program

# Enough for every instruction to be specialised, and for a class to settle on the size of its instances.
_ROUNDS = 32


@dataclass
class _Order:
    id: int
    items: list[str]
    note: str | None = None


@dataclass
class _Placed:
    count: int


def run() -> None:
    _prepare_common_types()
    _define()
    sample = Program()
    order = {"id": 1, "items": ["tea"]}
    received = {"body": order, "topic": "t", "id": "m", "sender": "s"}
    calls = [
        _message("order", order),
        _message("other", {"count": 1}),
        _joined("ordered", {"count": 1, "note": "n"}, [received]),
        _joined("counted", {"order": order, "at": "2027-01-01T00:00:00+00:00"}, [1, 2]),
        _joined("_Placed", {"count": 1}, [1, 2]),
    ]
    views = {"turn": 1}
    shared = {"session": "s", "now_ms": 1, "seed": "1", "settings": {}, "views": views, "extra": {}}
    for env in [dumps({**shared, "call": {"mapper": call}}) for call in calls] * _ROUNDS:
        outcome = program.run(sample, env)
        assert "done" in loads(outcome), outcome
    forget_functions()


def _prepare_common_types() -> None:
    """Those that a program may name only inside a function, as in `cx.get(key, list[str])`."""
    it: Any
    for it in (Any, bool, int, float, str):
        for kind in (it, list[it], dict[str, it], list, dict):
            decoder(kind)
            decoder(kind, Source.KEPT)


def _define() -> None:
    @on_message("order")
    def take(cx: Context, order: _Order) -> None:
        cx.set("order", order)
        cx.set("count", cx.views.turn)
        cx.spawn(race(inbox("t"), timer(ms=1)), then=ordered(cx.get("count", int) or 0, note="n"))
        cx.reply(cx.get("order", _Order))

    @step
    def ordered(cx: Context, winner: Received[_Order] | int, count: int, note: str) -> None:
        at = datetime.fromisoformat("2027-01-01T00:00:00+00:00")
        cx.spawn([echo(count), echo(1)], then=counted(_Order(count, [note]), at))
        cx.spawn(echo({"note": note}))
        cx.spawn(http("GET", note))

    @step.all
    def counted(cx: Context, counts: list[int], order: _Order, at: datetime) -> None:
        cx.delete("order")
        cx.emit("counted", {"counts": counts})
        cx.reply(order.note)

    @mapper
    def rest(cx: Context, event: Event[dict[str, int], _Placed]) -> None:
        if isinstance(event, Message):
            cx.spawn([echo(1), echo("a")], then=_Placed(event.body["count"]))
        elif isinstance(event, Joined):
            cx.reply([event.value(int), event.values(int)])


def _message(topic: str, body: object) -> object:
    return {"message": {"body": body, "topic": topic, "id": "m", "sender": "s", "delivery": "queue"}}


def _joined(label: str, captured: object, results: list[Any]) -> object:
    seals = [{"index": index, "seal": {"ok": result}} for index, result in enumerate(results)]
    return {"joined": {"after": {"label": label, "captured": captured}, "seals": seals, "remaining": 0}}
