"""The changes that a run asks for, as a reducer reads them in a proposal.

The `Context` method of the same name explains each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._cells import Cell
from ._continuation import Continuation
from ._frozen import stores_directly
from ._json import Variant
from ._work import Join, Work

__all__ = [
    "Accept",
    "Append",
    "Cancel",
    "Card",
    "Delete",
    "Effect",
    "Emit",
    "NeedContext",
    "OnBehalfOf",
    "Post",
    "Reply",
    "Set",
    "Spawn",
]


@stores_directly
@dataclass(frozen=True)
class Spawn(Variant, tag="spawn"):
    work: Sequence[Work]
    join: Join = "all"
    after: Continuation | None = None
    limit: int | None = None
    background: bool = False


@dataclass(frozen=True)
class Cancel(Variant, tag="cancel", bare="label"):
    label: str


@stores_directly
@dataclass(frozen=True)
class Set(Variant, tag="set"):
    key: str
    value: Any


@stores_directly
@dataclass(frozen=True)
class Delete(Variant, tag="delete", bare="key"):
    key: str


@stores_directly
@dataclass(frozen=True)
class Post(Variant, tag="post"):
    session: str
    topic: str
    body: Any


@stores_directly
@dataclass(frozen=True)
class Emit(Variant, tag="emit"):
    name: str
    payload: Any


@dataclass(frozen=True)
class Append(Variant, tag="append", bare="cell"):
    cell: Cell


@dataclass(frozen=True)
class NeedContext(Variant, tag="need-context"):
    keep_turns: int | None = None
    focus: str | None = None


@stores_directly
@dataclass(frozen=True)
class Reply(Variant, tag="reply", bare="value"):
    value: Any


@dataclass(frozen=True)
class Card(Variant, tag="card", bare="text"):
    text: str


@dataclass(frozen=True)
class Accept(Variant, tag="accept", bare="index"):
    index: int


@dataclass(frozen=True)
class OnBehalfOf(Variant, tag="on-behalf-of", bare="program"):
    program: str


Effect = (
    Spawn | Cancel | Set | Delete | Post | Emit | Append | NeedContext | Reply | Card | Accept | OnBehalfOf
)
