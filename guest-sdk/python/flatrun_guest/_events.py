"""What a run is told has happened."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from ._cells import Attachment, Cell
from ._continuation import Continuation
from ._frozen import stores_directly
from ._json import Misfit, read, read_each
from ._outcomes import Abort, Condition
from ._types import ANY, T

M = TypeVar("M", default=Any)
K = TypeVar("K", default=Continuation)

Delivery = Literal["steer", "interrupt_immediate", "queue"]
Reason = Literal["overflow", "need", "user"]

_RESULT = "the work's result"
_ABANDONED = "the work was abandoned when the host died"


@dataclass(frozen=True)
class _Seal:
    index: int = field(kw_only=True)
    """The item's place in its batch."""

    def value(self, kind: type[T] = ANY) -> T:
        """The result, or an Abort that says how the work ended instead."""
        if isinstance(self, Ok):
            return read(self.result, kind, _RESULT)
        raise self._abort()

    def _abort(self) -> Abort:
        match self:
            case Failed(failure, message):
                return Abort(f"the work failed ({failure}): {message}")
            case Cancelled(reason):
                return Abort(f"the work was cancelled: {reason}")
        return Abort(_ABANDONED)


@stores_directly
@dataclass(frozen=True)
class Ok(_Seal):
    """The work ended with the executor's result."""

    result: Any


@dataclass(frozen=True)
class Failed(_Seal):
    """The work failed. `kind` is an open set: `error`, `timeout`, `denied`, `not-allowed`, …"""

    kind: str
    message: str


@dataclass(frozen=True)
class Cancelled(_Seal):
    """The work was cancelled."""

    reason: str


@dataclass(frozen=True)
class Abandoned(_Seal):
    """The host died while the work ran, and it was not safe to run again."""


Seal = Ok | Failed | Cancelled | Abandoned


@dataclass(frozen=True)
class Failure:
    """Why a step has no result. `kind` is that of a `Failed` seal, or `cancelled` or `abandoned`."""

    kind: str
    message: str
    index: int
    """The item's place in its batch."""
    seals: list[Seal]
    """All those of the join, with the results of any items that ended ok."""

    @staticmethod
    def _of(seal: Seal, seals: list[Seal]) -> "Failure":
        match seal:
            case Failed(kind, message):
                return Failure(kind, message, seal.index, seals)
            case Cancelled(reason):
                return Failure("cancelled", reason, seal.index, seals)
        return Failure("abandoned", _ABANDONED, seal.index, seals)


@stores_directly
@dataclass(frozen=True)
class Message(Generic[M]):
    """A message left the inbox."""

    body: M
    topic: str
    id: str
    sender: str
    attachments: list[Attachment]
    delivery: Delivery
    opens_turn: bool
    """False when it joins a turn that is already running."""


@stores_directly
@dataclass(frozen=True)
class Joined(Generic[K]):
    """A batch met its join rule."""

    after: K
    """What `spawn` was given as `then`."""
    seals: list[Seal]
    """In item order: every item's, or only one item's for the join `each`."""
    remaining: int
    """How many of the batch's items are still open."""

    def value(self, kind: type[T] = ANY) -> T:
        """The result of the only item, or of a race's winner. It aborts if no item is ok."""
        if not self.seals:
            raise Misfit("the batch was empty")
        for seal in self.seals:
            if isinstance(seal, Ok):
                return read(seal.result, kind, _RESULT)
        raise self.seals[0]._abort()

    def values(self, kind: type[T] = ANY) -> list[T]:
        """Every item's result. It aborts at the first that is not ok."""
        results = [seal.result for seal in self.seals if isinstance(seal, Ok)]
        if results and len(results) == len(self.seals):
            return read_each(results, kind, _RESULT)
        return [seal.value(kind) for seal in self.seals]


@dataclass(frozen=True)
class Settled(Generic[K]):
    """A condition was settled."""

    after: K | None
    """What the `Control` was given as `then`."""
    restart: str
    payload: Any
    condition: Condition
    meta: Any


@stores_directly
@dataclass(frozen=True)
class Signal(Generic[M]):
    """This program emitted a signal, or another emitted one that this one hears."""

    name: str
    payload: M
    source: str


Event = Message[M] | Joined[K] | Settled[K] | Signal[Any]
"""Why a program runs. `M` is the type of its messages' bodies, and `K` the union of its continuations."""


@dataclass(frozen=True)
class Fold(Generic[K]):
    """A request for a card to stand in for older cells."""

    reason: Reason
    cells: list[Cell]
    """What the card replaces."""
    full: list[Cell]
    """The whole context, as the model sees it now."""
    focus: str | None
    tokens: int
    """The size of `cells`. The card must be smaller."""
    target_tokens: int
    """The size that the card should stay under."""
    joined: Joined[K] | None
    """The results of the work that the last run spawned."""
