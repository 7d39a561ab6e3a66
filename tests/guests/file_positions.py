"""A plugin that mixes reads, writes and seeks on one open file."""

from dataclasses import dataclass
from pathlib import Path

from flatrun_guest.plugin import tool


@dataclass
class Place:
    folder: str


@tool()
def positions(given: Place) -> dict[str, list[int | str]]:
    """Gives what each series of calls reads."""
    log, record = Path(given.folder, "log"), Path(given.folder, "record")
    seen: dict[str, list[int | str]] = {}
    with log.open("a+") as text:
        text.write("hello")
        text.seek(0)
        seen["appended"] = [text.tell(), text.read()]
    with log.open("a+") as text:
        text.seek(0)
        before = text.read()
        text.write(" again")
        text.seek(0)
        seen["reopened"] = [before, text.read()]
    with log.open("a+b", buffering=0) as raw:
        raw.seek(0)
        start = raw.read(2)
        raw.write(b"!")
        seen["unbuffered_append"] = [start.decode(), raw.read(2).decode(), str(raw.tell())]
    with record.open("w+b", buffering=0) as raw:
        raw.write(b"abcdef")
        raw.seek(0)
        start = raw.read(2)
        raw.write(b"X")
        middle = raw.read(1)
        raw.write(b"Y")
    seen["unbuffered_update"] = [start.decode(), middle.decode(), record.read_text()]
    return seen
