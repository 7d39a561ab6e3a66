"""One run of a program. Each starts from the state that the top level left."""

from typing import Any

from _flatrun import ask

from .._cells import Cell
from .._context import Context, Views
from .._json import Misfit, dumps, loads
from .._numbers import count
from .._outcomes import Abort, Control
from .._seats import Program
from ..effect import Effect
from . import lift, lower
from .errors import describe, whole
from .top_level import set_seed


class _Host:
    def __init__(self, env: dict[str, Any]) -> None:
        self.effects: list[str] = []
        self._env = env

    def views(self) -> Views:
        return lift.views(self._env["views"], self._env["extra"].get("cost"))

    def is_unscreened(self) -> bool:
        return bool(self._env["extra"].get("unscreened"))

    def get(self, key: str) -> str | None:
        found = ask("get", whole(lower.checked_text(key, "key")))
        return None if found is None else found.decode()

    def scan(self, prefix: str, after: str | None, limit: int) -> list[tuple[str, str]]:
        bounds = f"{lower.text(prefix, 'prefix')},{lower.optional_text(after, 'after')}"
        return [(key, value) for key, value in _ask_for_json("scan", f"[{bounds},{limit}]")]

    def cells(self, start: int, limit: int) -> list[Cell]:
        span = f"[{count(start, 'start', 64)},{count(limit, 'end')}]"
        return list(map(lift.cell, _ask_for_json("cells", span)))

    def blob(self, digest: str, offset: int, length: int) -> bytes | None:
        span = f"{count(offset, 'offset', 64)},{count(length, 'length')}"
        return ask("blob", whole(f"[{lower.text(digest, 'digest')},{span}]"))

    def push(self, change: Effect) -> None:
        self.effects.append(lower.change(change))


def _ask_for_json(name: str, argument: str) -> Any:
    return loads((ask(name, whole(argument)) or b"[]").decode())


def run(program: Program, env: str) -> str:
    try:
        return whole(_outcome(program, loads(env)))
    except Abort as abort:
        return whole(dumps({"abort": str(abort)}))
    except Misfit as misfit:
        return whole(dumps({"fault": str(misfit)}))
    except BaseException as error:
        return dumps({"fault": describe(error)})


def _outcome(program: Program, env: dict[str, Any]) -> str:
    host, seed, name = _Host(env), int(env["seed"]), env["extra"].get("program", "")
    set_seed(seed)
    cx = Context(env["session"], name, env["now_ms"], seed, env["settings"], host)
    [(seat, given)] = env["call"].items()
    try:
        if seat == "mapper":
            program.run("mapper", cx, lift.event(given))
        elif seat == "reducer":
            proposals = list(map(lift.proposal, given["proposals"]))
            program.run("reducer", cx, lift.event(given["event"]), proposals)
        else:
            program.run("compact strategy", cx, lift.fold(given))
    except Control as control:
        return lower.control(control)
    return f'{{"done":[{",".join(host.effects)}]}}'
