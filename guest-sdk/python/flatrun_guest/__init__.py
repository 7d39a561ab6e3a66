"""Write flatrun mappers, reducers and compact strategies in Python.

A program is a function. It is told of one `Event`, asks for effects on a `Context`, and returns. To wait
for something it spawns `Work`, and names what comes next with an instance of a dataclass.
"""

from . import effect, executor
from ._cells import Assistant, Attachment, Card, Cell, Notice, ToolCall, ToolResult, User
from ._context import Context, Views
from ._continuation import Continuation
from ._events import (
    Abandoned,
    Cancelled,
    Event,
    Failed,
    Fold,
    Joined,
    Message,
    Ok,
    Seal,
    Settled,
    Signal,
)
from ._json import parse
from ._outcomes import Abort, Control, Done, Proposal
from ._seats import mapper, reducer, strategy
from ._work import First, Retry, Work

__all__ = [
    "Abandoned",
    "Abort",
    "Assistant",
    "Attachment",
    "Cancelled",
    "Card",
    "Cell",
    "Context",
    "Continuation",
    "Control",
    "Done",
    "Event",
    "Failed",
    "First",
    "Fold",
    "Joined",
    "Message",
    "Notice",
    "Ok",
    "Proposal",
    "Retry",
    "Seal",
    "Settled",
    "Signal",
    "ToolCall",
    "ToolResult",
    "User",
    "Views",
    "Work",
    "effect",
    "executor",
    "mapper",
    "parse",
    "reducer",
    "strategy",
]
