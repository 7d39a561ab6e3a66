"""Refuses the author's top level the time and secret randomness. It runs once for all runs, and has neither."""

import datetime
import inspect
import os
import random
import sys
import time
from types import CodeType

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
_urandom = os.urandom


def begin() -> None:
    global _is_running
    _is_running = True
    os.urandom = vars(random)["_urandom"] = _guarded_urandom
    sys.monitoring.use_tool_id(_TOOL, "flatrun")
    sys.monitoring.register_callback(_TOOL, sys.monitoring.events.CALL, _refuse_clock)


def end() -> None:
    global _is_running
    _is_running = False
    os.urandom = vars(random)["_urandom"] = _urandom


def watch(code: CodeType) -> None:
    """Watches the calls of one of the author's modules, and of its class bodies. Functions are left alone."""
    if _is_running and _is_authors(code) and not code.co_flags & inspect.CO_OPTIMIZED:
        sys.monitoring.set_local_events(_TOOL, code, sys.monitoring.events.CALL)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                watch(inner)


def _is_authors(code: CodeType) -> bool:
    return code.co_filename.startswith("/program/") and not code.co_filename.startswith("/program/.packages/")


def _refuse_clock(code: CodeType, offset: int, called: object, first: object) -> None:
    if inspect.isbuiltin(called) and called in _CLOCKS:
        raise RuntimeError(f"the top level has no time, as it runs only once: call `{called.__name__}` in a function")


def _guarded_urandom(size: int, /) -> bytes:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    # A package may draw for its own ends as it is imported.
    if _is_running and frame and _is_authors(frame.f_code):
        raise RuntimeError("every run would share the secret that the top level draws: draw it in a function")
    return _urandom(size)
