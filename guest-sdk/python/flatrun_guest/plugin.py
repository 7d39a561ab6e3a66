"""Write flatrun plugins in Python: tools that touch whatever their table in the config grants.

What a tool prints is shown live, as its progress.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ._functions import refuse_suspending

__all__ = ["InvalidInput", "Output", "Request", "tool"]

_Tool = TypeVar("_Tool", bound=Callable[..., object])
_tools: dict[str, tuple[Callable[..., object], bool]] = {}


class InvalidInput(Exception):
    """Raise it where the same input would fail again, so that the work is not retried."""


@dataclass(frozen=True)
class Request:
    """What a tool with a second parameter is also given."""

    session: str
    idempotency_key: str
    """The same for each attempt at one piece of work."""


@dataclass(frozen=True)
class Output:
    """A result with attachments, each a media type and its bytes."""

    value: Any
    attachments: Sequence[tuple[str, bytes]] = ()


def tool(*, regeneratable: bool = False) -> Callable[[_Tool], _Tool]:
    """Exports `function(input)` under its name, described by its docstring and by `input`'s dataclass.

    One that is `regeneratable` changes nothing, so it may be run again after a crash.
    """

    def export(function: _Tool) -> _Tool:
        refuse_suspending(function)
        _tools[function.__name__] = (function, regeneratable)
        return function

    return export
