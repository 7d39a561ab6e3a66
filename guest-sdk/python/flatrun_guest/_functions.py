"""What the SDK asks of every function that an author gives it."""

import inspect
from collections.abc import Callable
from typing import Any

from ._misfit import Misfit

Function = Callable[..., Any]

_is_loaded = False


def end_loading() -> None:
    global _is_loaded
    _is_loaded = True


def refuse_late(function: Function) -> None:
    """One that a run defines would be gone in the next, with whatever it closed over."""
    if _is_loaded:
        raise TypeError(f"`{function.__name__}` must be defined as the program loads, and not in a run")


def refuse_suspending(function: Function) -> None:
    checks = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(check(function) for check in checks):
        raise TypeError(f"`{function.__name__}` must run to its end: it cannot be async or yield")


def call(function: Function, /, *args: object, **kwargs: object) -> None:
    """Runs a handler or a step. Nothing takes its result, so one is a mistake."""
    if (result := function(*args, **kwargs)) is not None:
        advice = (
            "raise it"
            if isinstance(result, Exception)
            else "use `cx.reply` to answer, or `cx.spawn` to start work"
        )
        raise Misfit(f"{place(function)} returned {type(result).__name__}, and must return None: {advice}")


def parameters(function: Function, second: str) -> list[inspect.Parameter]:
    """Those after the context."""
    found = list(inspect.signature(function).parameters.values())
    if len(found) < 2:
        raise TypeError(f"{place(function)} must take the context, and then {second}")
    return found[1:]


def place(function: Function) -> str:
    """For an error that is found after the function's module has run, and so has none of its frames."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    where = f" ({code.co_filename.removeprefix('/program/')}:{code.co_firstlineno})" if code else ""
    return f"`{function.__name__}`{where}"


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"
