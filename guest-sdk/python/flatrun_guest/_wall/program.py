"""What the componentizer builds for the world `program`. Each run starts from this module's end state."""

import importlib
import random

from flatrun_program_wit.imports import snapshot
from flatrun_program_wit.imports import types as wit

from .._cells import Cell
from .._context import Context
from .._json import Misfit, loads
from .._numbers import count
from .._outcomes import Abort, Control
from .._seats import Program
from ..effect import Effect
from . import describe, lift, lower

importlib.import_module("main")
_PROGRAM = Program()


class _Host:
    def __init__(self) -> None:
        self.effects: list[wit.Effect] = []

    def get(self, key: str) -> str | None:
        return snapshot.get(lower.text(key, "key"))

    def scan(self, prefix: str, after: str | None, limit: int) -> list[tuple[str, str]]:
        page = snapshot.scan(lower.text(prefix, "prefix"), lower.optional_text(after, "after"), limit)
        return [(entry.key, entry.value) for entry in page]

    def cells(self, start: int, limit: int) -> list[Cell]:
        return list(map(lift.cell, snapshot.cells(count(start, "start", 64), count(limit, "end"))))

    def blob(self, digest: str, offset: int, length: int) -> bytes | None:
        span = count(offset, "offset", 64), count(length, "length")
        return snapshot.blob(lower.text(digest, "digest"), *span)

    def push(self, change: Effect) -> None:
        self.effects.append(lower.change(change))


class FlatrunProgramWit:
    def run(self, env: wit.Env) -> wit.Outcome:
        try:
            return _run(env)
        except Abort as abort:
            return lower.abort(str(abort))
        except Misfit as misfit:
            return lower.fault(str(misfit))
        except BaseException as error:
            return lower.fault(describe(error))


def _run(env: wit.Env) -> wit.Outcome:
    # The generator's state is the build's until it is seeded.
    random.seed(env.seed)
    host, extra = _Host(), loads(env.extra)
    views = lift.views(env.views, extra.get("cost"))
    cx = Context(env.session, extra.get("program", ""), env.now_ms, env.seed, views, env.settings, host)
    try:
        match env.call:
            case wit.Call_Mapper(event):
                _PROGRAM.run("mapper", cx, lift.event(event))
            case wit.Call_Reducer(wit.Reduction(event, proposals)):
                _PROGRAM.run("reducer", cx, lift.event(event), list(map(lift.proposal, proposals)))
            case wit.Call_Compact(fold):
                _PROGRAM.run("compact strategy", cx, lift.fold(fold))
    except Control as control:
        return wit.Outcome_Control(lower.control(control))
    return wit.Outcome_Done(host.effects)
