"""Reads server-sent events. httpx's own lines will not do, since it also ends a line at U+2028."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    name: str
    data: bytes
    id: str | None


class Parser:
    """For one connection. An event that is cut off is never given, and neither is its id."""

    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._fields: list[tuple[bytes, bytes]] = []

    def feed(self, chunk: bytes) -> list[Event]:
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial.clear()
        self._partial.append(rest)
        events = []
        for line in lines:
            line = line.removesuffix(b"\r")
            name, _, value = line.partition(b":")
            if name:
                self._fields.append((name, value.removeprefix(b" ")))
            elif not line and self._fields:
                events.append(self._take())
        return events

    def _take(self) -> Event:
        fields, self._fields = self._fields, []
        last = dict(fields)
        data = b"\n".join(value for name, value in fields if name == b"data")
        return Event(last.get(b"event", b"message").decode(), data, last.get(b"id", b"").decode() or None)
