"""Keeps a running total for each session."""

from dataclasses import dataclass

from flatrun_guest import Context, on_message


@dataclass
class Add:
    add: int


@on_message
def add(cx: Context, body: Add) -> None:
    total = (cx.get("total", int) or 0) + body.add
    cx.set("total", total)
    cx.reply(total)
