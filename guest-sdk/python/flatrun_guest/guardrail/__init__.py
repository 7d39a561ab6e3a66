"""Reducers that check what models and people are given.

`guardrail` makes one from a few plain functions. `view` and `host_signal` are for writing one by hand.
"""

from collections.abc import Callable

from .._cells import ToolCall, User
from .._context import Context
from .._events import Event
from .._functions import refuse_suspending
from .._outcomes import Proposal
from ._checks import Checks, Refuse
from ._screening import screen
from ._view import DraftSignal, ModelCall, NamedResult, ToolResultSignal, View, host_signal, view

__all__ = [
    "DraftSignal",
    "ModelCall",
    "NamedResult",
    "Refuse",
    "ToolResultSignal",
    "View",
    "guardrail",
    "host_signal",
    "view",
]


def guardrail(
    *,
    on_user_message: Callable[[Context, User], str] | None = None,
    on_model_call: Callable[[Context, ModelCall], ModelCall | None] | None = None,
    on_tool_call: Callable[[Context, ToolCall], ToolCall | None] | None = None,
    on_tool_result: Callable[[Context, NamedResult], str] | None = None,
    on_text: Callable[[Context, str], str] | None = None,
) -> Callable[[Context, Event, list[Proposal]], None]:
    """A function to export with `reducer`. Each of those that it is given may raise `Refuse`.

    One that checks text returns the text to let through. One that checks a call returns the call to make, or
    None for the call that it was given, with any changes that it made to it.
    """
    checks = Checks(on_user_message, on_model_call, on_tool_call, on_tool_result, on_text)
    for function in vars(checks).values():
        refuse_suspending(function)

    def run(cx: Context, event: Event, proposals: list[Proposal]) -> None:
        screen(checks, cx, event, proposals)

    return run
