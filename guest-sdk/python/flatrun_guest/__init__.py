"""Write flatrun mappers, reducers and compact strategies in Python.

A program is a set of functions. A handler takes a message, asks for effects on a `Context`, and returns.
To wait for something it spawns `Work`, and names the step that takes the result.
"""

from . import effect, executor
from ._cells import Assistant, Attachment, Card, Cell, Notice, ToolCall, ToolResult, User
from ._context import Context, Cost, Views
from ._continuation import Continuation
from ._events import (
    Abandoned,
    Cancelled,
    Event,
    Failed,
    Failure,
    Fold,
    Joined,
    Message,
    Ok,
    Seal,
    Settled,
    Signal,
)
from ._handlers import on_message, on_signal
from ._json import parse
from ._next import Next, NextAll
from ._outcomes import Abort, Answer, Control, Done, Proposal
from ._seats import mapper, reducer, strategy
from ._steps import Step, step
from ._work import First, Race, Retry, Work

__all__ = [
    "Abandoned",
    "Abort",
    "Answer",
    "Assistant",
    "Attachment",
    "Cancelled",
    "Card",
    "Cell",
    "Context",
    "Continuation",
    "Control",
    "Cost",
    "Done",
    "Event",
    "Failed",
    "Failure",
    "First",
    "Fold",
    "Joined",
    "Message",
    "Next",
    "NextAll",
    "Notice",
    "Ok",
    "Proposal",
    "Race",
    "Retry",
    "Seal",
    "Settled",
    "Signal",
    "Step",
    "ToolCall",
    "ToolResult",
    "User",
    "Views",
    "Work",
    "effect",
    "executor",
    "mapper",
    "on_message",
    "on_signal",
    "parse",
    "reducer",
    "step",
    "strategy",
]
