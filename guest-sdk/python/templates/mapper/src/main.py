"""Keeps a running total for each session."""

from dataclasses import dataclass

from flatrun_guest import Context, Event, Message, mapper


@dataclass
class Add:
    add: int


@mapper
def run(cx: Context, event: Event[Add]) -> None:
    if isinstance(event, Message):
        total = (cx.get("total", int) or 0) + event.body.add
        cx.set("total", total)
        cx.reply(total)
