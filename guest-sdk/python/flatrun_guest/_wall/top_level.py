"""Keeps the top level, which runs once for all runs, from taking a value that each run should have anew."""

import _random
import datetime
import inspect
import os
import random
import sys
import time
from types import CodeType
from typing import Any

from _flatrun import before_first_call

from .errors import shown
from .frames import calling_author, is_authors, is_in_authors_top_level

_TOOL = 4
_CLOCKS = [
    time.time,
    time.time_ns,
    datetime.datetime.now,
    datetime.datetime.utcnow,
    datetime.datetime.today,
    datetime.date.today,
]

_is_running = False
_urandom, _seed, _get_variable = os.urandom, random.Random.seed, type(os.environ).__getitem__

# The generator behind the functions of `random`.
_shared: random.Random = vars(random)["_inst"]
# The generators that were given no seed, by their ids.
_unseeded: dict[int, random.Random] = {}
# What the generators follow from. A plugin has no seed.
_run_seed: int | None = None
# Where the author's code read a variable of the environment.
_variable_reads: list[str] = []


def begin() -> None:
    global _is_running
    _is_running = True
    _patch(_guarded_urandom, _noted_seed, _noted_get_variable)
    sys.monitoring.use_tool_id(_TOOL, "flatrun")
    sys.monitoring.register_callback(_TOOL, sys.monitoring.events.CALL, _refuse_clock)


def end(*, is_plugin: bool) -> None:
    global _is_running
    _is_running = False
    _patch(_urandom, _seed, _get_variable)
    # A program never has any variable, so what its top level read is true.
    if is_plugin and _variable_reads:
        raise RuntimeError(
            f"a plugin has its variables only in a call, so read them there ({_variable_reads[0]})"
        )


def seed_on_first_use() -> None:
    """Call it once the last of the author's code has run in the load, which may be an annotation."""
    for generator in [_shared, *_unseeded.values()]:
        vars(generator)["gauss_next"] = None
    before_first_call(_random.Random, _seed_generators)


def set_seed(seed: int | None) -> None:
    """Seeding is slow, so it waits until a generator is used."""
    global _run_seed
    _run_seed = seed


def _seed_generators() -> None:
    """Without this, each run would draw the same numbers from the state that the top level left."""
    for number, generator in enumerate([_shared, *_unseeded.values()]):
        _random.Random.seed(generator, None if _run_seed is None else _run_seed + (number << 64))


def watch(code: CodeType) -> None:
    """Watches the calls of one of the author's modules, and of its class bodies. Functions are left alone."""
    if _is_running and is_authors(code) and not code.co_flags & inspect.CO_OPTIMIZED:
        sys.monitoring.set_local_events(_TOOL, code, sys.monitoring.events.CALL)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                watch(inner)


def _patch(urandom: Any, seed: Any, get_variable: Any) -> None:
    os.urandom = vars(random)["_urandom"] = urandom
    setattr(random.Random, "seed", seed)  # noqa: B010
    setattr(type(os.environ), "__getitem__", get_variable)  # noqa: B010


def _refuse_clock(code: CodeType, offset: int, called: object, first: object) -> None:
    if inspect.isbuiltin(called) and called in _CLOCKS:
        raise RuntimeError(
            f"the top level has no time, as it runs only once: call `{called.__name__}` in a function"
        )


def _guarded_urandom(size: int, /) -> bytes:
    # A package may draw for its own ends as it is imported.
    if _is_running and is_in_authors_top_level():
        raise RuntimeError("every run would share the secret that the top level draws: draw it in a function")
    return _urandom(size)


def _noted_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
    _unseeded.pop(id(generator), None)
    if a is None and _is_running:
        _unseeded[id(generator)] = generator
    _seed(generator, a, version)


def _noted_get_variable(environment: Any, name: str) -> str:
    if frame := calling_author():
        _variable_reads.append(f"{shown(frame.f_code.co_filename)}:{frame.f_lineno}")
    return _get_variable(environment, name)
